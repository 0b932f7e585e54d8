"""Reads what an installation reports: its Prometheus metrics, its log and an event's page."""

import json
from urllib.parse import quote

import requests
from prometheus_client.parser import text_string_to_metric_families

METRICS_TOKEN = "sample-metrics-token"


class Scrape:
    def __init__(self, url):
        bearer = {"Authorization": f"Bearer {METRICS_TOKEN}"}
        response = requests.get(f"{url}/metrics", headers=bearer, timeout=60)
        assert response.status_code == 200, response.text
        self.text = response.text
        self.samples = [
            sample
            for family in text_string_to_metric_families(self.text)
            for sample in family.samples
        ]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels. None if there is no such series."""
        values = [
            sample.value
            for sample in self.samples
            if sample.name == f"paidonce_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


def log_lines(installation, **wanted):
    whole = installation.log.rpartition("\n")[0]
    lines = (json.loads(line) for line in whole.splitlines() if line.startswith("{"))
    return [line for line in lines if wanted.items() <= line.items()]


def event_page(visitor, event_id):
    return visitor.get(f"/console/events/{quote(event_id)}")
