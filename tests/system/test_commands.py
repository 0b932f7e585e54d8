"""The commands that work on a running installation."""

import json

import psycopg
import pytest
import redis
import requests

from tests.support import signing
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER, unique

TENANT = ["--name", "Şirket", "--currency", "try", "--owner-email", "owner@example.com"]


def test_env_gives_addresses_that_clients_can_use(installation):
    urls = installation.json("env")

    with psycopg.connect(urls["DATABASE_URL"]) as database:
        durable = "SELECT current_setting('fsync'), current_setting('synchronous_commit')"
        assert database.execute(durable).fetchone() == ("on", "on")
        assert database.execute("SELECT lower('ÇŁ')").fetchone() == ("çł",)
    assert redis.Redis.from_url(urls["REDIS_URL"]).ping()


def test_a_new_tenant_works_at_once_and_only_once(installation):
    slug = f"t{unique()}"

    made = installation.json("tenant", "create", slug, *TENANT)

    assert made["url"] == f"http://{slug}.localhost:{installation.port}"
    assert made["owner_setup_url"].startswith(f"{made['url']}/console/setup/")
    headers = {"Authorization": f"Bearer {made['api_key']}"}
    assert requests.get(f"{installation.url}/api/v1/products", headers=headers).json()["data"] == []
    again = installation.run("tenant", "create", slug, *TENANT)
    assert (again.returncode, again.stderr) == (
        1,
        f"Error: slug: there is already a tenant '{slug}'\n",
    )


def test_a_bad_tenant_is_refused_by_field(installation):
    done = installation.run(
        "tenant", "create", "My Shop", "--name=A", "--currency=XYZ", "--owner-email=x"
    )

    assert done.returncode == 1
    assert all(f"{field}: " in done.stderr for field in ("slug", "currency", "owner-email"))


def test_the_drill_replays_the_newest_debit_and_proves_one_row_and_one_line(shop, installation):
    shop.settled(shop.buy("tx-1"))
    sale = shop.settled(shop.buy("tx-2"))
    shop.top_up("50")
    shop.place(pay_with="wallet")
    shop.post("/connections/pay/rotate", grace_seconds=0)

    report = installation.json("drill", "--tenant", shop.slug)

    expected = {
        "event_id": sale["id"],
        "ledger_ids": sale["ledger_ids"],
        "debits": 1,
        "inbox_lines": 1,
    }
    expected |= {"ok": True, "verdict": "duplicate", "signed_anew": True}
    assert {name: report[name] for name in expected} == expected
    assert shop.event(sale["id"]) == sale | {"attempts": 2}


def test_the_drill_prints_the_event_id_beside_the_ledger_id(shop, installation, twilio_api):
    url = twilio_api.attach(shop)["url"]
    customer = shop.post("/customers", email="anna@example.com")["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="sms", customer=customer)
    shop.post("/rates", direction="in", prefix="+", price="1")
    fields = {"MessageSid": "SM1", "From": THEIR_NUMBER, "To": OUR_NUMBER}
    shop.hook(signing.by_twilio(f"{url}/?a=%20", fields), "sms", suffix="/?a=%20")
    [ledger_id] = shop.settled("twilio:SM1")["ledger_ids"]

    done = installation.run("drill", "--tenant", shop.slug, "--event", "twilio:SM1")

    assert (done.returncode, f"twilio:SM1  {ledger_id}" in done.stdout) == (0, True)


def test_a_drill_of_telnyx_uses_its_own_signature_however_old(shop, installation, telnyx_api):
    telnyx_api.attach(shop)
    now = telnyx_api.inbound(THEIR_NUMBER, OUR_NUMBER, "hi")
    shop.hook(now, "sms")
    event_id = shop.settled(f"telnyx:{telnyx_api.received[0].message_id}")["id"]
    yesterday = json.dumps(signing.by_telnyx(now["data"], age=86400)["headers"])
    shop.sql(
        "UPDATE attempts SET headers = %s, received_at = now() - interval '1 day' WHERE {mine}",
        yesterday,
    )
    drill = ("drill", "--tenant", shop.slug, "--event", event_id)

    done = installation.run(*drill)
    assert (done.returncode, "not over HTTP" in done.stdout) == (0, True)

    another = {"public_key": signing.public_key_base64(signing.OTHER_TELNYX_KEY)}
    shop.post("/connections/sms/rotate", settings=another, grace_seconds=0)
    assert "no longer accepted" in installation.json(*drill, expect=1)["error"]


def test_a_drill_with_nothing_to_replay_fails_and_says_so(shop, installation):
    report = installation.json("drill", "--tenant", shop.slug, expect=1)

    assert (report["ok"], "nothing to replay" in report["error"]) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "environment", "complaint"),
    [
        (["audit", "--tenant=nobody"], {}, "no tenant 'nobody'"),
        (["audit", "--tenant=\udcff"], {}, "is not UTF-8"),
        (["audit"], {"PAIDONCE_DATA_DIR": "elsewhere"}, "No `paidonce up` is running"),
        (["audit"], {"PAIDONCE_SECRET_KEY": "short"}, "PAIDONCE_SECRET_KEY: "),
        (["worker"], {"PAIDONCE_SECRET_KEY": "a wrong key of sufficient length!"}, "not the one"),
        (["audit"], {"DATABASE_URL": "sqlite:///x"}, "DATABASE_URL: must start with postgresql://"),
        (["audit"], {"DATABASE_URL": "postgresql://u:hunter2%zz@/x"}, "DATABASE_URL: cannot be"),
        (["worker"], {"REDIS_URL": "redis://127.0.0.1:abc"}, "REDIS_URL: has a port"),
        (["audit"], {"PAIDONCE_BASE_URL": "shop.example.com"}, "PAIDONCE_BASE_URL: must be"),
        (["audit"], {"PAIDONCE_GATE_URL": "web:8000"}, "PAIDONCE_GATE_URL: must be"),
    ],
)
def test_a_command_that_cannot_run_says_why(installation, arguments, environment, complaint):
    done = installation.run(*arguments, **environment)

    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert complaint in done.stderr
    assert "hunter2" not in done.stderr
