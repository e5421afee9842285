package records

import (
	"errors"

	"github.com/kanon/kanon/internal/base/subjectname"
)

func (c Config) context() string { return subjectname.CleanContext(c.Context) }

// Qualify returns a subject with the context that it lies in.
func (c Config) Qualify(subject string) string { return subjectname.In(c.context(), subject) }

// Hint says where to look for an ID that belongs to a subject. Inside a context
// it names no subject, since that subject would then have to hold the ID.
func (c Config) Hint(subject string) string {
	switch context := subjectname.Context(subject); {
	case context != subjectname.DefaultContext || c.Leaves(subject):
		return c.Whole(context)
	case c.Context != "":
		return ""
	default:
		return subject
	}
}

// Leaves reports whether a subject names a context other than this one.
func (c Config) Leaves(subject string) bool {
	return subjectname.Context(c.Qualify(subject)) != c.context()
}

// Whole returns the hint that stands for all subjects of a context.
func (c Config) Whole(context string) string { return c.Spell(subjectname.Join(context, "")) }

// Spell is the inverse of Qualify.
func (c Config) Spell(qualified string) string { return subjectname.Spell(c.context(), qualified) }

// Side returns "key" or "value".
func Side(key bool) string {
	if key {
		return "key"
	}
	return "value"
}

var (
	errNoTopic      = errors.New("the subject strategy needs a topic, and none was given")
	errNoRecordName = errors.New("the subject strategy needs a record name: give a schema that has one, which in JSON Schema is its title")
)

// TopicName is the default strategy: "<topic>-key" or "<topic>-value".
func TopicName(topic, _ string, key bool) (string, error) {
	if topic == "" {
		return "", errNoTopic
	}
	return topic + "-" + Side(key), nil
}

// RecordName uses the record name alone, for keys and values alike.
func RecordName(_, record string, _ bool) (string, error) {
	if record == "" {
		return "", errNoRecordName
	}
	return record, nil
}

// TopicRecordName uses "<topic>-<record name>", for keys and values alike.
func TopicRecordName(topic, record string, _ bool) (string, error) {
	if topic == "" {
		return "", errNoTopic
	}
	if record == "" {
		return "", errNoRecordName
	}
	return topic + "-" + record, nil
}

// TopicNameStrategy is the name of the default strategy.
const TopicNameStrategy = "TopicNameStrategy"

// Strategies holds the strategies under the names of Confluent's classes.
var Strategies = map[string]func(topic, record string, key bool) (string, error){
	TopicNameStrategy:         TopicName,
	"RecordNameStrategy":      RecordName,
	"TopicRecordNameStrategy": TopicRecordName,
}
