"""Checks counterexamples with Python's jsonschema.

Reads one JSON object a line, with the texts "writer", "reader" and "record".
Prints one line for each that is false, and then how many were read.
"""

import importlib
import json
import sys
from decimal import Decimal
from typing import Any

jsonschema = importlib.import_module("jsonschema")


def load(text: str) -> Any:
    """Parses JSON with exact fractions, which multipleOf needs."""
    return json.loads(text, parse_float=Decimal)


def is_valid(schema_text: str, record: str) -> bool:
    """Validates a record, by draft 7 unless the schema names another."""
    schema = load(schema_text)
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
    formats = draft.FORMAT_CHECKER if draft is jsonschema.Draft7Validator else None
    return bool(draft(schema, format_checker=formats).is_valid(load(record)))


def main() -> None:
    """Reports every record that the writer refuses or the reader accepts."""
    cases = [json.loads(line) for line in sys.stdin.buffer]
    for case in cases:
        if not is_valid(case["writer"], case["record"]):
            print(case["name"], "is refused by the writer:", case["record"])
        if is_valid(case["reader"], case["record"]):
            print(case["name"], "is accepted by the reader:", case["record"])
    print("checked", len(cases))


if __name__ == "__main__":
    main()
