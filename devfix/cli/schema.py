"""`devfix schema`."""

import json

from devfix.cli.output import emit


def schema() -> None:
    """Print the JSON Schema of [tool.devfix]."""
    from devfix.config import KEYS, RULE_NAMES
    from devfix.plan.catalog import rules

    names = [rule.name for rule in rules()]
    # An editor offers the first form. The second is for several names in one string.
    rule = {
        "anyOf": [
            {"enum": names},
            {"type": "string", "pattern": f"^[\\s,]*(({'|'.join(names)})([\\s,]+|$))*$"},
        ]
    }
    properties = {
        key: {"description": meaning, **kind.schema, **({"items": rule} if kind is RULE_NAMES else {})}
        for key, (kind, meaning) in KEYS.items()
    }
    document = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": "urn:devfix:configuration",
        "title": "The [tool.devfix] table of pyproject.toml",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
    }
    emit(json.dumps(document, indent=2) + "\n")
