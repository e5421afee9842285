"""Encrypts one record for each topic with confluent-kafka, and decrypts Kanon's.

The request comes on standard input and the replies go to standard output.
"""

import base64
import json
import sys
from importlib import import_module
from typing import Any


def load(module: str) -> Any:
    """Imports a module of the peer, which type checks do not have at hand."""
    return import_module("confluent_kafka." + module)


def main() -> None:
    request = json.load(sys.stdin)
    encryption = "schema_registry.rules.encryption."
    executors = load(encryption + "encrypt_executor")
    executors.FieldEncryptionExecutor.register()
    executors.EncryptionExecutor.register()
    load(encryption + "localkms.local_driver").LocalKmsDriver.register()
    load(encryption + "hcvault.hcvault_driver").HcVaultKmsDriver.register()

    client = load("schema_registry").SchemaRegistryClient({"url": request["url"]})
    avro, serialization = load("schema_registry.avro"), load("serialization")
    latest = {"auto.register.schemas": False, "use.latest.version": True}
    settings = request["settings"]
    write = avro.AvroSerializer(client, conf=latest, rule_conf=settings)
    read = avro.AvroDeserializer(client, rule_conf=settings)

    replies = {}
    for topic, theirs in request["frames"].items():
        field = serialization.MessageField.VALUE
        context = serialization.SerializationContext(topic, field)
        # The serializer encrypts the fields of the value that it is given.
        frame = write(dict(request["record"]), context)
        replies[topic] = {
            "frame": base64.b64encode(frame).decode(),
            "read": read(base64.b64decode(theirs) if theirs else frame, context),
        }
    json.dump(replies, sys.stdout)


if __name__ == "__main__":
    main()
