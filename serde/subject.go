package serde

import "github.com/kanon/kanon/internal/client/records"

// SubjectStrategy names the subject of a topic's keys or values. The record
// name is an Avro or Protobuf full name or a JSON Schema title, and empty if the
// schema has none. The answer is cached, so it must depend on nothing else.
type SubjectStrategy func(topic, record string, key bool) (string, error)

// TopicName is the default strategy: "<topic>-key" or "<topic>-value".
func TopicName(topic, record string, key bool) (string, error) {
	return records.TopicName(topic, record, key)
}

// RecordName uses the record name alone, for keys and values alike.
func RecordName(topic, record string, key bool) (string, error) {
	return records.RecordName(topic, record, key)
}

// TopicRecordName uses "<topic>-<record name>", for keys and values alike.
func TopicRecordName(topic, record string, key bool) (string, error) {
	return records.TopicRecordName(topic, record, key)
}
