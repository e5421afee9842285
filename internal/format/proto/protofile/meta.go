package protofile

import (
	"strings"

	"github.com/kanon/kanon/internal/format/datum"
)

// Meta is what Confluent's options say about a field or a message.
type Meta struct {
	Tags  []string
	Rules []datum.Check
}

// Meta reads the field's confluent.field_meta options.
func (f *Field) Meta() Meta { return readMeta(f.options, "confluent.field_meta") }

// Meta reads the message's confluent.message_meta options.
func (m *Message) Meta() Meta { return readMeta(m.options, "confluent.message_meta") }

func readMeta(options []option, name string) (meta Meta) {
	for _, o := range options {
		if strings.TrimPrefix(o.name, ".") != name {
			continue
		}
		content := pathAsMap(o.value)
		for _, tag := range content.all("tags") {
			meta.Tags = append(meta.Tags, tag.text)
		}
		for _, rule := range content.all("rules") {
			meta.Rules = append(meta.Rules, datum.Check{Name: rule.textOf("name"), Doc: rule.textOf("doc"), Expr: rule.textOf("expr")})
		}
	}
	return meta
}

// all returns the values that a message literal gives one key.
func (v value) all(key string) []value {
	for _, entry := range v.entries {
		if entry.name == key {
			return entry.value.asList()
		}
	}
	return nil
}

func (v value) textOf(key string) string {
	for _, item := range v.all(key) {
		return item.text
	}
	return ""
}
