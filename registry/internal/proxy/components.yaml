parameters:
  timeout: {name: timeout, in: query, schema: &integer {type: integer}, description: 'Milliseconds to wait at most. It can only shorten the instance''s own limit.'}
  max_bytes: {name: max_bytes, in: query, schema: *integer, description: 'The keys and values stay below this many bytes, but one record always fits.'}
  includeAuthorizedOperations: {name: includeAuthorizedOperations, in: query, schema: &boolean {type: boolean}, description: 'Fill in authorized_operations.'}
  format: {name: format, in: query, schema: {type: string, enum: [auto, string, binary, json, avro, protobuf, jsonschema], default: auto}}
  from: {name: from, in: query, schema: &string {type: string}, description: '"latest" (the default), "earliest", or a time in RFC 3339.'}
  filter: {name: filter, in: query, schema: *string, description: 'A CEL expression on the value, as for kanon consume.'}
  lastEventId: {name: lastEventId, in: query, schema: *string, description: 'Stands in for the Last-Event-ID header.'}

schemas:
  Data: {description: A key or value in its format., nullable: true}
  Headers:
    type: array
    items: {type: object, properties: {key: *string, value: &base64 {type: string, format: byte, nullable: true}}}
  ProduceRequest:
    type: object
    required: [records]
    properties:
      key_schema: *string
      key_schema_id: *integer
      value_schema: *string
      value_schema_id: *integer
      records:
        type: array
        items:
          type: object
          properties:
            key: &data {$ref: '#/components/schemas/Data'}
            value: *data
            partition: *integer
            timestamp: &millis {type: integer, description: Milliseconds since 1970.}
            headers: &headers {$ref: '#/components/schemas/Headers'}
  ProduceReport:
    type: object
    properties:
      key_schema_id: &maybeInteger {type: integer, nullable: true}
      value_schema_id: *maybeInteger
      offsets:
        type: array
        items: {type: object, properties: {partition: *maybeInteger, offset: *maybeInteger, error_code: *maybeInteger, error: &maybeString {type: string, nullable: true}}}
  Record:
    type: object
    properties:
      topic: *string
      key: *data
      key_format: {type: string, description: Present if the key is not in the format that was asked for.}
      value: *data
      partition: *integer
      offset: *integer
      timestamp: *millis
      headers: *headers
  InstanceRequest:
    type: object
    properties:
      name: *string
      format: {type: string, enum: [binary, json, avro, protobuf, jsonschema], default: binary}
      auto.offset.reset: {type: string, enum: [latest, earliest, none], default: latest}
      auto.commit.enable: {type: boolean, default: true}
      consumer.request.timeout.ms: *integer
      fetch.min.bytes: *integer
  Instance: {type: object, properties: {instance_id: *string, base_uri: *string}}
  Subscription: {type: object, properties: {topics: {type: array, items: *string}, topic_pattern: *string}}
  Partitions:
    type: object
    properties:
      partitions: {type: array, items: {type: object, required: [topic, partition], properties: {topic: *string, partition: *integer}}}
  Offsets:
    type: object
    properties:
      offsets: &offsets
        type: array
        items: {type: object, required: [topic, partition, offset], properties: {topic: *string, partition: *integer, offset: *integer, metadata: *string}}
  Positions:
    type: object
    properties:
      offsets: *offsets
      timestamps:
        type: array
        items: {type: object, required: [topic, partition, timestamp], properties: {topic: *string, partition: *integer, timestamp: &time {type: string, format: date-time}}}
  PartitionReplicas:
    type: object
    properties:
      partition: *integer
      leader: *integer
      replicas: {type: array, items: {type: object, properties: {broker: *integer, leader: *boolean, in_sync: *boolean}}}

  Entity:
    type: object
    description: A resource of v3. Its kind says which further fields it has.
    required: [kind, metadata, cluster_id]
    properties:
      kind: *string
      cluster_id: *string
      metadata: {type: object, properties: {self: *string, resource_name: *string}}
  EntityList:
    type: object
    properties:
      kind: *string
      metadata: {type: object, properties: {self: *string, next: *maybeString}}
      data: {type: array, items: {$ref: '#/components/schemas/Entity'}}
  NewTopic:
    type: object
    required: [topic_name]
    properties:
      topic_name: *string
      partitions_count: *integer
      replication_factor: *integer
      replicas_assignments: {type: object, additionalProperties: {type: array, items: *integer}}
      configs: {type: array, items: {type: object, properties: {name: *string, value: *maybeString}}}
      validate_only: *boolean
  PartitionCount: {type: object, required: [partitions_count], properties: {partitions_count: *integer}}
  ConfigValue: {type: object, properties: {value: *maybeString}}
  ConfigChanges:
    type: object
    properties:
      data: {type: array, items: {type: object, properties: {name: *string, value: *maybeString, operation: {type: string, enum: [SET, DELETE]}}}}
      validate_only: *boolean
  Part:
    type: object
    required: [data]
    properties:
      data: *data
      type: &type {type: string, enum: [BINARY, JSON, STRING, AVRO, PROTOBUF, JSONSCHEMA]}
      schema: *string
      schema_id: *integer
      schema_version: *integer
      subject: *string
      subject_name_strategy: {type: string, enum: [TOPIC_NAME, RECORD_NAME, TOPIC_RECORD_NAME]}
  Entry:
    type: object
    properties:
      id: {type: string, description: Needed in a batch and not allowed outside one.}
      partition_id: *integer
      timestamp: *time
      headers: {type: array, items: {type: object, properties: {name: *string, value: *base64}}}
      key: &part {$ref: '#/components/schemas/Part'}
      value: *part
  Report:
    type: object
    description: The outcome of one record. A failure has only error_code and message, and in a batch its id.
    properties:
      id: *string
      error_code: *integer
      message: *string
      cluster_id: *string
      topic_name: *string
      partition_id: *integer
      offset: *integer
      timestamp: *time
      key: &partReport {type: object, properties: {type: *type, size: *integer, subject: *string, schema_id: *integer, schema_version: *integer}}
      value: *partReport
  Batch: {type: object, required: [entries], properties: {entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}}}
  BatchReport:
    type: object
    properties:
      successes: &reports {type: array, items: {$ref: '#/components/schemas/Report'}}
      failures: *reports
