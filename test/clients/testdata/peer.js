// @ts-check
// Writes one record in each format with @confluentinc/schemaregistry, and reads
// Kanon's. The request comes on standard input and the replies go to standard output.
"use strict";

const fs = require("node:fs");
const proto = require("@bufbuild/protobuf");
const { FileDescriptorSetSchema } = require("@bufbuild/protobuf/wkt");
const confluent = require("@confluentinc/schemaregistry");

async function main() {
  const request = JSON.parse(fs.readFileSync(0, "utf8"));
  const client = new confluent.SchemaRegistryClient({ baseURLs: [request.url] });
  const side = confluent.SerdeType.VALUE;
  // This client registers nothing unless it is told to.
  const writing = { autoRegisterSchemas: true };

  /**
   * @param {string} name
   * @param {confluent.Serializer} serializer
   * @param {confluent.Deserializer} deserializer
   * @param {unknown} value
   */
  async function cross(name, serializer, deserializer, value) {
    return {
      frame: (await serializer.serialize(name, value)).toString("base64"),
      read: await deserializer.deserialize(`kanon-${name}`, Buffer.from(request.frames[name], "base64")),
    };
  }

  const files = proto.createFileRegistry(proto.fromBinary(FileDescriptorSetSchema, Buffer.from(request.descriptors, "base64")));
  const trip = files.getMessage("crossing.Trip");
  if (trip === undefined) {
    throw new Error("the descriptors lack crossing.Trip");
  }
  const replies = {
    avro: await cross("avro", new confluent.AvroSerializer(client, side, writing),
      new confluent.AvroDeserializer(client, side, {}), request.record),
    protobuf: await cross("protobuf", new confluent.ProtobufSerializer(client, side, { ...writing, registry: proto.createMutableRegistry(trip) }),
      new confluent.ProtobufDeserializer(client, side, {}), proto.fromJson(trip, request.record)),
    json: await cross("json", new confluent.JsonSerializer(client, side, writing),
      new confluent.JsonDeserializer(client, side, {}), request.record),
  };
  replies.protobuf.read = proto.toJson(trip, replies.protobuf.read);
  process.stdout.write(JSON.stringify(replies));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
