"""Reads each line's data with fastavro, and prints a list of errors, "" for none."""

import io
import json
import sys

import fastavro


def read(question: dict[str, list[str]], datum: str) -> str:
    try:
        writer = fastavro.parse_schema(json.loads(question["writer"][-1]))
        reader = fastavro.parse_schema(json.loads(question["reader"][-1]))
        fastavro.schemaless_reader(io.BytesIO(bytes.fromhex(datum)), writer, reader)
    except fastavro.read.SchemaResolutionError as error:
        return repr(error)
    return ""


for line in sys.stdin:
    question = json.loads(line)
    print(json.dumps([read(question, datum) for datum in question.get("data", [])]))
