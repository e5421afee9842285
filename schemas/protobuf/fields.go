package protobuf

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/fieldlist"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// maxShownName bounds a name that is repeated in many rows.
const maxShownName = 256

// bytesPerField estimates the fields of a message from its text, without counting them at each use.
const bytesPerField = 16

// Fields gives every top-level message's fields the depth 0, since a record can
// be any of them. Where there are several, paths start with the message's name.
func (s *schema) Fields() []schemas.Field {
	messages := s.set.Effective().Messages
	l := fieldLister{set: s.set}
	for _, m := range messages {
		prefix := ""
		if len(messages) > 1 {
			prefix = m.Name[:min(len(m.Name), maxShownName)] + "."
		}
		l.message(m, prefix, 0)
	}
	return l.Fields
}

type fieldLister struct {
	set *protofile.Set
	fieldlist.List[*protofile.Message]
}

func (l *fieldLister) message(m *protofile.Message, prefix string, depth int) {
	fields := m.FieldsAndGroups()
	slices.SortFunc(fields, func(a, b *protofile.Field) int { return a.Start - b.Start })
	for _, f := range fields {
		typeText, inner := l.describe(m, f)
		path := prefix + f.Name
		l.Add(schemas.Field{
			Name: f.Name, Path: path, Depth: depth, Type: typeText,
			Required: f.IsRequired(), Default: defaultJSON(f), Doc: f.Doc(),
		})
		l.Within(m, func() {
			if inner != nil && !l.IsOpen(inner) && !l.set.IsBuiltIn(inner.File) && l.Admit(inner, (inner.End-inner.Start)/bytesPerField, path) {
				l.message(inner, path+".", depth+1)
			}
		})
	}
}

// describe returns a field's type as text, and the message that it holds, if any.
func (l *fieldLister) describe(m *protofile.Message, f *protofile.Field) (string, *protofile.Message) {
	shown, inner := *f, f.Group()
	if inner == nil {
		inner = l.set.Resolve(m.FullName, f.Type).Message
	}
	if inner != nil && inner.IsMapEntry() {
		key, value := inner.MapEntry()
		shown, inner = protofile.Field{Key: key.Type, Type: value.Type}, l.set.Resolve(inner.FullName, value.Type).Message
	}
	shown.Type = strings.TrimPrefix(shown.Type, ".")
	switch text := shown.TypeText(); {
	case f.Oneof != nil:
		return text + " in oneof " + f.Oneof.Name[:min(len(f.Oneof.Name), maxShownName)], inner
	case shown.Label == protofile.Repeated || shown.Label == protofile.Optional && m.File.IsProto3():
		return shown.Label + " " + text, inner
	default:
		return text, inner
	}
}

func defaultJSON(f *protofile.Field) string {
	switch {
	case f.Default == nil:
		return ""
	case f.Type != "string" && f.Type != "bytes" && json.Valid([]byte(*f.Default)):
		return *f.Default
	}
	return string(jsontree.AppendString(nil, *f.Default))
}
