"""Reads an SMS that is a command, whatever its case, accents and punctuation."""

import re

from services.common.formats import folded


def of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", folded(text)))


def _all(*words: str) -> frozenset[str]:
    return frozenset(map(of, words))


# Not NO, NIE, HAYIR or YES, which are ordinary answers in a conversation.
STOP = (
    _all("STOP", "STOPALL", "STOP ALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT")
    | _all("REVOKE", "OPTOUT", "OPT OUT")
    | _all("DUR", "İPTAL", "RET", "RED", "İSTEMİYORUM")
    | _all("KONIEC", "WYPISZ", "WYPISZ MNIE", "REZYGNUJĘ", "REZYGNACJA")
)
START = _all("START", "UNSTOP", "BAŞLA", "BAŞLAT", "WZNÓW", "ZAPISZ", "ZAPISZ MNIE")

_ONLY_ALONE = _all("CANCEL", "END", "RED", "KONIEC")
"""Beside any other word, these are more likely to be about an order, a colour or the chat."""
_SENTENCES = _all("I want to unsubscribe", "I want to opt out", "I want to stop", "stop it")
_COURTESIES = (
    _all("please", "pls", "plz", "thanks", "thank you", "no thanks", "thx", "hi", "hello", "now")
    | _all("thank you very much", "thanks a lot", "thank u", "just", "kindly", "immediately")
    | _all("lütfen", "teşekkürler", "teşekkür ederim", "sağol", "merhaba", "artık")
    | _all("çok teşekkürler", "çok teşekkür ederim", "iyi günler")
    | _all("proszę", "dziękuję", "dzięki", "dzień dobry", "pozdrawiam")
    | _all("bardzo dziękuję", "dziękuję bardzo", "natychmiast")
)
_REASONS = _all(
    "do not text me", "don't text me", "dont text me", "again", "no more", "not interested"
) | _all("wrong number", "yanlış numara", "zły numer")
_WHAT_IS_TO_STOP = (
    _all("sms", "texts", "texting", "messages", "messaging", "all messages", "all texts", "sending")
    | _all("spam", "spamming", "contacting")
    | _all("me", "to me", "these", "your", "from this list", "from the list", "from your list")
    | _all("mesaj", "mesajları", "mesaj almak", "sms almak", "abonelik")
    | _all("smsy", "wiadomości", "z sms", "z wiadomości", "z listy")
)


def _any_of(phrases: frozenset[str]) -> str:
    return "|".join(sorted(phrases, key=len, reverse=True))


_PADDING = re.compile(rf"\b({_any_of(_COURTESIES | _REASONS | _WHAT_IS_TO_STOP)})\b")
_PLAIN_STOP = re.compile(rf"({_any_of(STOP - _ONLY_ALONE | _SENTENCES)})( \1| stop| unsubscribe)*")


def is_stop(text: str) -> bool:
    """Return whether a message is plainly a STOP: the word, with nothing that changes its sense.

    “Stop texting me, thanks” is one, and “Please don't stop” is not.
    """
    said = of(text)
    return said in STOP or bool(_PLAIN_STOP.fullmatch(" ".join(_PADDING.sub("", said).split())))
