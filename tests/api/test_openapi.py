"""The OpenAPI file has what a client generator needs."""

import re

import pytest
import requests

from blueprints.api.openapi import Problem


@pytest.fixture(scope="module")
def document(installation):
    return requests.get(f"{installation.url}/api/v1/openapi.json", timeout=60).json()


def test_no_two_schemas_have_one_title(document):
    """A generator names its classes by title, and drops a schema whose name is taken."""
    schemas = document["components"]["schemas"]

    assert list(schemas) == [re.sub(r"\W", "_", schema["title"]) for schema in schemas.values()]


def test_every_answer_has_a_type_that_a_generator_can_read(document):
    """It leaves out any other, with a warning."""
    known = re.compile(r"text/.+|application/(.+\+)?json|application/octet-stream")
    calls = [call for path in document["paths"].values() for call in path.values()]

    for call in calls:
        for answer in call["responses"].values():
            assert any(map(known.fullmatch, answer["content"])), call["operationId"]


def test_every_error_of_every_call_is_a_problem(document, shop):
    problem = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    calls = [call for path in document["paths"].values() for call in path.values()]

    for call in calls:
        errors = {
            status: response["content"]
            for status, response in call["responses"].items()
            if status > "4"
        }
        assert {"401", "429", "500", "503"} <= errors.keys(), call["operationId"]
        assert all(content == problem for content in errors.values()), call["operationId"]
    refused = Problem.model_validate(shop.try_order(quantity=0).json())
    assert [error.field for error in refused.errors] == ["quantity"]
