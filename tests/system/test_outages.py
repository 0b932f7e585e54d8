"""The product copes with a database that is running but unusable."""

import requests

from tests.support.deployment.crowds import one_web_process, served_by
from tests.support.installation import is_ready
from tests.support.shop import ANNA, Shop
from tests.support.visitors import stranger
from tests.support.waiting import at_once, eventually


def test_a_hook_that_meets_a_full_disk_makes_the_server_unready_for_a_while(installation, shop):
    with one_web_process(installation) as server:
        shop = served_by(server, shop)
        with shop.sabotaged("events", "RAISE disk_full"):
            assert shop.hook(shop.success("tx-1", email=ANNA)).status_code == 503
            assert requests.get(f"{server.url}/readyz").status_code == 503

        eventually(lambda: is_ready(server.url))


def test_a_disk_that_takes_no_file_and_a_stalled_database_are_told(own_installation):
    own_installation.up("--no-workers")
    shop = Shop(own_installation)
    [(cluster,)] = own_installation.sql("SHOW data_directory")
    scratch = own_installation.data_dir.joinpath(cluster, "base", "pgsql_tmp")

    scratch.rename(scratch.with_name("moved"))
    scratch.touch()
    eventually(lambda: not is_ready(own_installation.url))
    scratch.unlink()
    eventually(lambda: is_ready(own_installation.url))

    assert stranger(shop).get("/").status == 200
    postgresql = own_installation.processes("postgres")
    try:
        for process in postgresql:
            process.suspend()
        answers = at_once(
            [lambda: shop.request("GET", "/products"), lambda: stranger(shop).get("/").response] * 4
        )
    finally:
        for process in postgresql:
            process.resume()

    assert {(answer.status_code, "Retry-After" in answer.headers) for answer in answers} == {
        (503, True)
    }
    eventually(lambda: shop.request("GET", "/products").ok)


def test_a_slow_statement_of_a_healthy_database_is_waited_for(shop):
    with shop.sabotaged("products", "PERFORM pg_sleep(3)"):
        assert shop.post("/products", sku="slow", name="Slow", price="1.00")["sku"] == "slow"
