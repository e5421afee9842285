// @ts-check
// The client exercise of clients_test.go, on KafkaJS.
"use strict";

const { Kafka, CompressionTypes, logLevel } = require("kafkajs");

async function main() {
  const [broker, topic, value, ...codecs] = process.argv.slice(2);
  const kafka = new Kafka({ brokers: [broker], logLevel: logLevel.NOTHING });
  const headers = { from: topic };
  const admin = kafka.admin();
  await admin.createTopics({ topics: [{ topic, numPartitions: 3 }] });

  const producer = kafka.producer();
  await producer.connect();
  for (const key of codecs) {
    const compression = key === "gzip" ? CompressionTypes.GZIP : CompressionTypes.None;
    await producer.send({ topic, compression, messages: [0, 1, 2].map((partition) => ({ key, value, partition, headers })) });
  }

  const transactional = kafka.producer({ transactionalId: topic, idempotent: true, maxInFlightRequests: 1 });
  await transactional.connect();
  for (const key of ["aborted", "committed"]) {
    const transaction = await transactional.transaction();
    await transaction.send({ topic, messages: [{ key, value, partition: 0, headers }] });
    await (key === "aborted" ? transaction.abort() : transaction.commit());
  }

  const consumer = kafka.consumer({ groupId: topic, maxWaitTimeInMs: 100 });
  await consumer.subscribe({ topic, fromBeginning: true });
  let missing = 3 * codecs.length + 1;
  await new Promise((resolve) =>
    consumer.run({
      eachMessage: async ({ message }) => {
        console.log(String(message.key));
        if (--missing === 0) resolve(undefined);
      },
    }),
  );
  await Promise.all([admin, producer, transactional, consumer].map((client) => client.disconnect()));
}

main();
