"""Validates a caller's input against a model, with a refusal that names each bad field."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from providers.fields import field_errors
from services.common.refusals import InvalidFields

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], given: object, *, prefix: str = "") -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        named = [(prefix + (name or "body"), why) for name, why in field_errors(error)]
        raise InvalidFields(named) from None
