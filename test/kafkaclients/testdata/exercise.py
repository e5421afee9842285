"""The client exercise of clients_test.go, on librdkafka."""

import sys

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic


def main(broker: str, topic: str, padding: str, *codecs: str) -> None:
    seed = {"bootstrap.servers": broker}
    admin = AdminClient({**seed})
    admin.create_topics([NewTopic(topic, 3)])[topic].result()
    for codec in codecs:
        producer = Producer({**seed, "compression.type": codec, "enable.idempotence": True})
        for partition in range(3):
            producer.produce(topic, padding, codec, partition, headers=[("from", topic)])
        producer.flush()

    producer = Producer({**seed, "transactional.id": topic})
    producer.init_transactions()
    for key, end in ("aborted", producer.abort_transaction), ("committed", producer.commit_transaction):
        producer.begin_transaction()
        producer.produce(topic, padding, key, 0, headers=[("from", topic)])
        producer.flush()
        end()

    consumer = Consumer(
        {
            **seed,
            "group.id": topic,
            "auto.offset.reset": "earliest",
            "partition.assignment.strategy": "cooperative-sticky",
        }
    )
    consumer.subscribe([topic])
    for message in consumer.consume(3 * len(codecs) + 1, timeout=120):
        if error := message.error():
            raise KafkaException(error)
        print((message.key() or b"").decode())
    consumer.commit(asynchronous=False)
    consumer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
