from concurrent.futures import ThreadPoolExecutor

import requests

from blueprints.bulkhead import THREADS
from tests.support.installation import free_port
from tests.support.shop import ANNA, verdict
from tests.support.waiting import eventually


def test_slow_api_calls_cannot_take_all_the_gates_threads_or_connections(shop, installation):
    port = free_port()
    server = installation.serve("web", "--processes=1", port=port)
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {shop.api_key}"}

    with ThreadPoolExecutor(THREADS + 10) as callers, installation.connect() as blocker:
        blocker.execute("LOCK incidents")
        calls = [
            callers.submit(requests.get, f"{url}/api/v1/incidents", headers=headers)
            for _ in range(THREADS + 10)
        ]
        eventually(lambda: any(call.done() for call in calls))

        answer = verdict(shop.hook(shop.success("tx-1", email=ANNA), url=url))

        refused = [call.result() for call in calls if call.done()]
        assert (answer, len(refused) < len(calls)) == ((200, "accepted"), True)
        assert refused[0].json()["detail"].startswith("The server is busy")
    assert requests.get(f"{url}/api/v1/incidents", headers=headers).status_code == 200
    server.terminate()
