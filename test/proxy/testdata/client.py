"""Produce and consume through the proxy with nlp-kafka-rest-api, a public client of Confluent's."""

import json
import sys

from kafka_rest import Consumer, Producer  # type: ignore[import-untyped]


def main() -> None:
    url = sys.argv[1]
    # This client reads the answers to a topic's requests from "<topic>-response".
    producer = Producer(kafka_rest_api_url=url, topic_id="jobs-response")
    producer.produce([{"n": 1}, {"n": 2}], "count", keys=["a", "b"])
    with Consumer(kafka_rest_api_url=url, topic_id="jobs") as consumer:
        reads = consumer.consume_all(["a", "b"], interval_sec=0)
    print(json.dumps([record for read in reads for record in read], separators=(",", ":")))


main()
