import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support import buying
from tests.support.hosting import complaint, hosted
from tests.support.installation import free_port, is_ready
from tests.support.shop import Shop, unique, verdict
from tests.support.visitors import customer
from tests.support.waiting import eventually

OLD, NEW = "the old key, of sufficient length", "the new key, of sufficient length"


@contextmanager
def under_load(shop, urls):
    """Payments keep coming, at whichever addresses the list holds. None may be refused."""
    done, answers = threading.Event(), Counter()

    def ring():
        while not done.wait(0.1):
            for url in list(urls):
                answers[
                    verdict(shop.hook(shop.success(unique(), "1", email="a@example.com"), url=url))
                ] += 1

    with ThreadPoolExecutor() as threads:
        ringing = threads.submit(ring)
        try:
            yield
        finally:
            done.set()
        ringing.result()
    assert list(answers) == [(200, "accepted")]
    assert len(shop.all("/events")) >= min(answers.total(), 1000)


def test_one_command_rotates_the_data_folders_key_and_nobody_notices(own_installation):
    own_installation.up()
    shop, key_file = Shop(own_installation), own_installation.data_dir / "secret.key"
    shop.top_up("50")
    cart, old_key = buying.fill_cart(customer(shop)), key_file.read_text().strip()

    with under_load(shop, [own_installation.url]):
        assert own_installation.run("key", "rotate").returncode == 0
        late = Shop(own_installation)

    # `paidonce up` starts a part again with the settings that it began with.
    webs = own_installation.processes("paidonce web")
    for process in webs:
        process.kill()
    eventually(lambda: is_ready(own_installation.url))
    assert late.settled(late.buy("tx-1"))["status"] == "settled"
    assert "not the one" in complaint(own_installation.run("audit", PAIDONCE_SECRET_KEY=old_key))

    own_installation.stop()
    own_installation.up()
    assert "CODE-1" in cart.submit("Pay", pay_with="wallet")
    assert shop.add_codes("CODE-1", "CODE-5") == {"added": 0, "duplicates": 2}
    assert late.all("/orders")[0]["codes"] == ["CODE-1"]
    assert key_file.stat().st_mode & 0o077 == 0


def test_several_machines_change_their_key_one_by_one(installation):
    with hosted(installation, PAIDONCE_SECRET_KEY=OLD) as site:
        site.up("--no-workers")
        shop, file, port = Shop(site), site.root / "new.key", free_port()
        [old_id] = [it["id"] for it in site.json("key", "list")]
        assert "cannot change" in complaint(site.run("key", "rotate"))
        file.write_text("short")
        assert "32 characters" in complaint(site.run("key", "add", str(file)))
        file.write_text(f"{NEW}\n")
        urls = [site.url]

        with under_load(shop, urls):
            assert f"key drop {old_id}" in site.run("key", "add", str(file)).stdout
            site.serve("web", "--processes=1", port=port, PAIDONCE_SECRET_KEY=NEW)
            urls.append(f"http://127.0.0.1:{port}")
            assert "in use here" in complaint(site.run("key", "drop", old_id))
            site.environment["PAIDONCE_SECRET_KEY"] = NEW
            assert site.run("key", "drop", old_id).returncode == 0
            late = Shop(site)
            for url in urls:
                assert (
                    verdict(late.hook(late.success(unique(), email="a@example.com"), url=url))[0]
                    == 200
                )

        assert [it["in_use_here"] for it in site.json("key", "list")] == [True]
        assert "not the one" in complaint(site.run("worker", PAIDONCE_SECRET_KEY=OLD))
