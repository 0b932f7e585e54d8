from types import SimpleNamespace

from models import base


def test_ids_of_one_minute_share_four_digits_and_no_more(monkeypatch):
    def digits_at(second):
        monkeypatch.setattr(base, "time", SimpleNamespace(monotonic=lambda: second))
        return base.new_id("ord").removeprefix("ord_")

    together = [digits_at(second) for second in range(60)]
    apart = [digits_at(60 * minute) for minute in range(60)]

    assert {len(it) for it in together + apart} == {24}
    assert [len({it[:count] for it in together}) > 1 for count in (4, 5)] == [False, True]
    assert len({it[:4] for it in apart}) > 50
