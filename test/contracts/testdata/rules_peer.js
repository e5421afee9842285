// @ts-check
// Writes and reads records under rules with @confluentinc/schemaregistry. The request
// comes on standard input and the replies go to standard output.
"use strict";

const fs = require("node:fs");
const proto = require("@bufbuild/protobuf");
const { FileDescriptorProtoSchema } = require("@bufbuild/protobuf/wkt");
const confluent = require("@confluentinc/schemaregistry");

/**
 * @typedef {object} Task
 * @property {"AVRO" | "JSON" | "PROTOBUF"} format
 * @property {string} topic
 * @property {string} kanonTopic
 * @property {number} write
 * @property {number} read
 * @property {proto.JsonValue} input
 * @property {proto.JsonValue} refused
 * @property {string} frame
 */

/** @param {string} descriptor */
function orderType(descriptor) {
  const file = proto.fromBinary(FileDescriptorProtoSchema, Buffer.from(descriptor, "base64"));
  const order = proto.createFileRegistry(file, () => undefined).getMessage("shop.Order");
  if (order === undefined) {
    throw new Error("the descriptor lacks shop.Order");
  }
  return order;
}

/**
 * @param {confluent.Client} client
 * @param {proto.DescMessage[]} orders
 * @param {Task} task
 */
async function run(client, orders, task) {
  const side = confluent.SerdeType.VALUE;
  const written = orders[task.write - 1];
  const protobuf = task.format === "PROTOBUF";
  const writing = { useLatestWithMetadata: { major: String(task.write) } };
  const reading = { useLatestWithMetadata: { major: String(task.read) } };
  const Deserializer = { AVRO: confluent.AvroDeserializer, JSON: confluent.JsonDeserializer, PROTOBUF: confluent.ProtobufDeserializer }[task.format];
  const serializer = {
    AVRO: () => new confluent.AvroSerializer(client, side, writing),
    JSON: () => new confluent.JsonSerializer(client, side, writing),
    PROTOBUF: () => new confluent.ProtobufSerializer(client, side, { ...writing, registry: proto.createMutableRegistry(written) }),
  }[task.format]();
  const deserializer = new Deserializer(client, side, reading);

  /** @param {proto.JsonValue} record */
  const write = async (record) => (await serializer.serialize(task.topic, protobuf ? proto.fromJson(written, record) : record)).toString("base64");
  const read = async () => {
    const value = await deserializer.deserialize(task.kanonTopic, Buffer.from(task.frame, "base64"));
    return protobuf ? proto.toJson(orders[task.read - 1], value) : value;
  };
  return {
    ...(await write(task.input).then((frame) => ({ frame }), (error) => ({ writeError: String(error) }))),
    ...(task.refused === null ? {} : await write(task.refused).then(() => ({}), (error) => ({ refusal: String(error) }))),
    ...(await read().then((value) => ({ read: value }), (error) => ({ readError: String(error) }))),
  };
}

async function main() {
  const request = JSON.parse(fs.readFileSync(0, "utf8"));
  confluent.CelExecutor.register();
  confluent.CelFieldExecutor.register();
  confluent.JsonataExecutor.register();
  confluent.LocalKmsDriver.register();
  confluent.FieldEncryptionExecutor.register();
  confluent.EncryptionExecutor.register();
  const client = new confluent.SchemaRegistryClient({ baseURLs: [request.url] });
  const orders = request.descriptors.map(orderType);
  const replies = [];
  for (const task of request.tasks) {
    replies.push(await run(client, orders, task));
  }
  process.stdout.write(JSON.stringify(replies));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
