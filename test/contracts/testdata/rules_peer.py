"""Writes and reads records under rules with confluent-kafka.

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


def peer(module: str) -> Any:
    return load("confluent_kafka.schema_registry" + module)


def register_executors() -> None:
    peer(".rules.cel.cel_executor").CelExecutor.register()
    peer(".rules.cel.cel_field_executor").CelFieldExecutor.register()
    peer(".rules.jsonata.jsonata_executor").JsonataExecutor.register()
    peer(".rules.encryption.localkms.local_driver").LocalKmsDriver.register()
    encryption = peer(".rules.encryption.encrypt_executor")
    encryption.FieldEncryptionExecutor.register()
    encryption.EncryptionExecutor.register()


def order_class(descriptor: str) -> Any:
    pool = load("google.protobuf.descriptor_pool").DescriptorPool()
    pool.AddSerializedFile(base64.b64decode(descriptor))
    order = pool.FindMessageTypeByName("shop.Order")
    return load("google.protobuf.message_factory").GetMessageClass(order)


def context(topic: str) -> Any:
    serialization = load("confluent_kafka.serialization")
    return serialization.SerializationContext(topic, serialization.MessageField.VALUE)


def describe(error: BaseException) -> str:
    return f"{error!r}, caused by {error.__cause__!r}"


def run(client: Any, orders: list[Any], task: dict[str, Any]) -> dict[str, Any]:
    writing = {
        "auto.register.schemas": False,
        "use.latest.with.metadata": {"major": str(task["write"])},
    }
    reading = {"use.latest.with.metadata": {"major": str(task["read"])}}
    text = load("google.protobuf.json_format")
    protobuf = task["format"] == "PROTOBUF"
    written, read = orders[task["write"] - 1], orders[task["read"] - 1]
    if protobuf:
        serializer = peer(".protobuf").ProtobufSerializer(written, client, writing)
        deserializer = peer(".protobuf").ProtobufDeserializer(read, reading, client)
    elif task["format"] == "AVRO":
        serializer = peer(".avro").AvroSerializer(client, conf=writing)
        deserializer = peer(".avro").AvroDeserializer(client, conf=reading)
    else:
        module = peer(".json_schema")
        serializer = module.JSONSerializer(None, client, conf=writing)
        deserializer = module.JSONDeserializer(None, None, client, conf=reading)

    def write(record: Any) -> str:
        value = text.ParseDict(record, written()) if protobuf else record
        return base64.b64encode(serializer(value, context(task["topic"]))).decode()

    def read_frame(frame: str) -> Any:
        value = deserializer(base64.b64decode(frame), context(task["kanonTopic"]))
        return text.MessageToDict(value) if protobuf else value

    reply: dict[str, Any] = {}
    for work, given, result, failure in (
        (write, task["input"], "frame", "writeError"),
        (write, task["refused"], "unrefused", "refusal"),
        (read_frame, task["frame"], "read", "readError"),
    ):
        try:
            reply[result] = given and work(given)
        except Exception as error:  # noqa: BLE001
            reply[failure] = describe(error)
    return reply


def main() -> None:
    request = json.load(sys.stdin)
    register_executors()
    client = peer("").SchemaRegistryClient({"url": request["url"]})
    orders = [order_class(descriptor) for descriptor in request["descriptors"]]
    json.dump([run(client, orders, task) for task in request["tasks"]], sys.stdout)


if __name__ == "__main__":
    main()
