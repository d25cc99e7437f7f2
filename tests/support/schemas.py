"""Check real output against the JSON Schemas that the docs publish."""

import functools
import json

from jsonschema import Draft202012Validator

from .programs import ROOT


@functools.cache
def _validator(name):
    schema = json.loads((ROOT / "docs" / "schemas" / f"{name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def validate(name, value):
    """Raise unless the value fits docs/schemas/NAME.schema.json."""
    _validator(name).validate(value)
