"""Defines the web server and the workers as parts for the supervisor to run."""

from collections.abc import Sequence
from functools import partial

from flask import Flask

from app import create_app
from cli.running import web
from cli.running.supervisor import Part
from services.common.job_queue import QueueName
from settings import Settings
from workers.runner import work

# `settle` has workers of its own, so nothing that calls the outside can hold it up.
# So have `stock` and `audit`, whose work may take minutes. The rare full drill shares one.
WORKER_QUEUES: list[Sequence[QueueName]] = [
    ["settle"],
    ["settle"],
    ["dispatch", "sweep"],
    ["stock", "drill"],
    ["audit"],
]


def web_server(
    settings: Settings, address: str, port: int, processes: int, app: Flask | None = None
) -> Part:
    return Part("web", partial(web.serve, settings, address, port, processes, app))


def workers(settings: Settings, app: Flask | None = None) -> list[Part]:
    app = app or create_app(settings)  # Built before the forks, which saves 12 MB a worker.
    return [Part(f"worker {queues[0]}", partial(work, app, queues)) for queues in WORKER_QUEUES]
