"""Reads an SMS that is a command, whatever its case, accents and punctuation."""

import re

from services.common.formats import folded


def normalise(text: str) -> str:
    """Return the text's words, folded and without punctuation, as keywords are compared."""
    return " ".join(re.findall(r"[^\W_]+", folded(text)))


def _normalised_set(*words: str) -> frozenset[str]:
    return frozenset(map(normalise, words))


# Not NO, NIE, HAYIR or YES, which are ordinary answers in a conversation.
STOP = (
    _normalised_set("STOP", "STOPALL", "STOP ALL", "UNSUBSCRIBE", "CANCEL", "END", "QUIT")
    | _normalised_set("REVOKE", "OPTOUT", "OPT OUT")
    | _normalised_set("DUR", "İPTAL", "RET", "RED", "İSTEMİYORUM")
    | _normalised_set("KONIEC", "WYPISZ", "WYPISZ MNIE", "REZYGNUJĘ", "REZYGNACJA")
)
START = _normalised_set("START", "UNSTOP", "BAŞLA", "BAŞLAT", "WZNÓW", "ZAPISZ", "ZAPISZ MNIE")

_ONLY_ALONE = _normalised_set("CANCEL", "END", "RED", "KONIEC")
"""Words that count only alone. In a sentence they are likelier to mean an order or a colour."""
_SENTENCES = _normalised_set(
    "I want to unsubscribe", "I want to opt out", "I want to stop", "stop it"
)
_COURTESIES = (
    _normalised_set(
        "please", "pls", "plz", "thanks", "thank you", "no thanks", "thx", "hi", "hello", "now"
    )
    | _normalised_set(
        "thank you very much", "thanks a lot", "thank u", "just", "kindly", "immediately"
    )
    | _normalised_set("lütfen", "teşekkürler", "teşekkür ederim", "sağol", "merhaba", "artık")
    | _normalised_set("çok teşekkürler", "çok teşekkür ederim", "iyi günler")
    | _normalised_set("proszę", "dziękuję", "dzięki", "dzień dobry", "pozdrawiam")
    | _normalised_set("bardzo dziękuję", "dziękuję bardzo", "natychmiast")
)
_REASONS = _normalised_set(
    "do not text me", "don't text me", "dont text me", "again", "no more", "not interested"
) | _normalised_set("wrong number", "yanlış numara", "zły numer")
_WHAT_IS_TO_STOP = (
    _normalised_set(
        "sms", "texts", "texting", "messages", "messaging", "all messages", "all texts", "sending"
    )
    | _normalised_set("spam", "spamming", "contacting")
    | _normalised_set(
        "me", "to me", "these", "your", "from this list", "from the list", "from your list"
    )
    | _normalised_set("mesaj", "mesajları", "mesaj almak", "sms almak", "abonelik")
    | _normalised_set("smsy", "wiadomości", "z sms", "z wiadomości", "z listy")
)


def _any_of(phrases: frozenset[str]) -> str:
    return "|".join(sorted(phrases, key=len, reverse=True))


_PADDING = re.compile(rf"\b({_any_of(_COURTESIES | _REASONS | _WHAT_IS_TO_STOP)})\b")
_PLAIN_STOP = re.compile(rf"({_any_of(STOP - _ONLY_ALONE | _SENTENCES)})( \1| stop| unsubscribe)*")


def is_stop(text: str) -> bool:
    """Return whether a message is plainly a STOP: the word, with nothing that changes its sense.

    “Stop texting me, thanks” is one, and “Please don't stop” is not.
    """
    said = normalise(text)
    return said in STOP or bool(_PLAIN_STOP.fullmatch(" ".join(_PADDING.sub("", said).split())))
