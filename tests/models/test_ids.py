from types import SimpleNamespace

from models import base


def test_ids_of_one_minute_share_four_digits_and_no_more(monkeypatch):
    def digits_at(second):
        monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=lambda: second))
        return base.new_id("ord").removeprefix("ord_")

    together = [digits_at(second) for second in range(60)]
    apart = [digits_at(60 * minute) for minute in range(60)]

    assert {len(public_id) for public_id in together + apart} == {24}
    differ = [len({public_id[:count] for public_id in together}) > 1 for count in (4, 5)]
    assert differ == [False, True]
    assert len({public_id[:4] for public_id in apart}) > 50
