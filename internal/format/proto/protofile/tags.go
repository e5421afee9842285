package protofile

import (
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/internal/format/tagging"
	"github.com/kanon/kanon/schemas"
)

const metaFile = "confluent/meta.proto"

// Tags lists the file's messages and fields that have tags in Confluent's options.
func (f *File) Tags() ([]schemas.EntityTags, error) {
	var list tagging.List
	f.Walk(func(m *Message) {
		list.Add(schemas.RecordEntity, m.Meta().Tags, m.LocalName())
		for field := range m.AllFields() {
			list.Add(schemas.FieldEntity, field.Meta().Tags, m.LocalName(), field.Name)
		}
	})
	return list.Result()
}

// EditTags returns the root file's canonical text with tags added and then others removed.
func (s *Set) EditTags(add, remove []schemas.EntityTags) (string, error) {
	file, err := Parse(s.Root.Text, schemalimit.New(schemas.ParseOptions{Lenient: true, Limits: s.Limits}))
	if err != nil {
		return "", err
	}
	messages := map[string]*Message{}
	file.Walk(func(m *Message) { messages[m.LocalName()] = m })
	holder := func(options *[]option, name string) *tagging.Holder {
		return &tagging.Holder{Tags: readMeta(*options, name).Tags, Set: func(tags []string) {
			*options = withTags(*options, name, tags)
			// Confluent adds no import, but a file with an edition has to compile.
			if file.Edition != "" && !slices.Contains(file.AllImports(), metaFile) {
				file.Imports = append(file.Imports, metaFile)
			}
		}}
	}
	find := func(entity schemas.Entity) *tagging.Holder {
		path := strings.TrimPrefix(entity.Path, ".")
		if m := messages[path]; m != nil && entity.Type == schemas.RecordEntity {
			return holder(&m.options, metaOptions["MessageOptions"])
		}
		if field := fieldAt(messages, path); field != nil && entity.Type == schemas.FieldEntity {
			return holder(&field.options, metaOptions["FieldOptions"])
		}
		return nil
	}
	if err := tagging.Edit(find, add, remove); err != nil {
		return "", err
	}
	return file.Canonical(), nil
}

// fieldAt finds "Message.field" or "Message.oneof.field", or returns nil.
func fieldAt(messages map[string]*Message, path string) *Field {
	cutLast := func(path string) (before, last string) {
		dot := strings.LastIndexByte(path, '.')
		return path[:max(dot, 0)], path[dot+1:]
	}
	owner, name := cutLast(path)
	oneof := ""
	if messages[owner] == nil {
		owner, oneof = cutLast(owner)
	}
	if m := messages[owner]; m != nil {
		for field := range m.AllFields() {
			if field.Name == name && (oneof == "" || field.Oneof != nil && field.Oneof.Name == oneof) {
				return field
			}
		}
	}
	return nil
}

// withTags gathers every option of that name into one, with these tags in place of
// its own. An option that is left empty is dropped.
func withTags(options []option, name string, tags []string) []option {
	var kept, entries []option
	for _, o := range options {
		if strings.TrimPrefix(o.name, ".") == name {
			entries = append(entries, pathAsMap(o.value).entries...)
		} else {
			kept = append(kept, o)
		}
	}
	entries = slices.DeleteFunc(entries, func(entry option) bool { return entry.name == "tags" })
	if len(tags) > 0 {
		items := mapped(tags, func(tag string) value { return value{kind: stringValue, text: tag} })
		entries = append(entries, option{name: "tags", value: value{kind: listValue, items: items}})
	}
	if len(entries) == 0 {
		return kept
	}
	return append(kept, option{name: name, custom: true, value: value{kind: mapValue, entries: entries}})
}
