"""Writes one record in each format with confluent-kafka, and reads Kanon's.

The request comes on standard input and the replies go to standard output.
"""

import base64
import json
import sys
from importlib import import_module
from typing import Any


def load(module: str) -> Any:
    """Imports a module of the peer, which type checks do not have at hand."""
    return import_module(module)


def main() -> None:
    request = json.load(sys.stdin)
    record, schemas = request["record"], request["schemas"]
    registry = "confluent_kafka.schema_registry"
    client = load(registry).SchemaRegistryClient({"url": request["url"]})
    serialization = load("confluent_kafka.serialization")

    def cross(name: str, write: Any, read: Any, value: Any) -> dict[str, Any]:
        def context(topic: str) -> Any:
            field = serialization.MessageField.VALUE
            return serialization.SerializationContext(topic, field)

        theirs = base64.b64decode(request["frames"][name])
        return {
            "frame": base64.b64encode(write(value, context(name))).decode(),
            "read": read(theirs, context("kanon-" + name)),
        }

    files = load("google.protobuf.descriptor_pb2").FileDescriptorSet()
    files.ParseFromString(base64.b64decode(request["descriptors"]))
    messages = load("google.protobuf.message_factory").GetMessages(files.file)
    trip, text = messages["crossing.Trip"], load("google.protobuf.json_format")
    avro, proto = load(registry + ".avro"), load(registry + ".protobuf")
    json_schema = load(registry + ".json_schema")
    replies = {
        "avro": cross(
            "avro",
            avro.AvroSerializer(client, schemas["avro"]),
            avro.AvroDeserializer(client),
            record,
        ),
        "protobuf": cross(
            "protobuf",
            proto.ProtobufSerializer(trip, client),
            proto.ProtobufDeserializer(trip, schema_registry_client=client),
            text.ParseDict(record, trip()),
        ),
        "json": cross(
            "json",
            json_schema.JSONSerializer(schemas["json"], client),
            json_schema.JSONDeserializer(None, schema_registry_client=client),
            record,
        ),
    }
    replies["protobuf"]["read"] = text.MessageToDict(replies["protobuf"]["read"])
    json.dump(replies, sys.stdout)


if __name__ == "__main__":
    main()
