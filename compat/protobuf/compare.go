package protobuf

import (
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/format/proto/protofile"
)

// differ finds what Confluent refuses. It compares syntax trees: messages by
// name, and fields by number.
type differ struct {
	pair
	changes []change
	// imported holds the changes in each pair of messages that a field led to.
	// A pair that is still being compared has none.
	imported map[[2]*protofile.Message][]change
}

func (p pair) refusals() []change {
	d := differ{pair: p, imported: map[[2]*protofile.Message][]change{}}
	writer, reader := p.writer.Root, p.reader.Root
	if writer.Package != reader.Package {
		d.changes = append(d.changes, change{rule: packageChanged, path: pathOf("")})
	}
	d.scopes(writer.Messages, reader.Messages, declaration{file: reader})
	return d.changes
}

func (d *differ) add(rule string, c change, inner ...string) {
	if len(d.changes) < maxChanges {
		c.rule, c.path = rule, pathOf(c.written.message.LocalName(), inner...)
		d.changes = append(d.changes, c)
	}
}

func (d *differ) scopes(written, read []*protofile.Message, readerParent declaration) {
	if len(written) == 0 {
		return
	}
	writers, readers := byName(written), byName(read)
	for _, w := range written {
		switch r := readers[w.Name]; {
		case writers[w.Name] != w:
		case r != nil && w.File == d.writer.Root && r.File == d.reader.Root:
			d.messages(w, r, place{writerRoot: w.FullName, readerRoot: r.FullName})
		case r != nil:
			d.importedMessages(w, r, place{writerRoot: w.FullName, readerRoot: r.FullName})
		case !w.IsMapEntry():
			d.add(messageRemoved, change{written: declaration{message: w, file: w.File}, read: readerParent})
		}
	}
}

func byName(messages []*protofile.Message) map[string]*protofile.Message {
	index := make(map[string]*protofile.Message, len(messages))
	for _, m := range messages {
		index[m.Name] = m
	}
	return index
}

func byNumber(m *protofile.Message) map[int32]*protofile.Field {
	index := make(map[int32]*protofile.Field, len(m.Fields))
	for f := range m.AllFields() {
		index[f.Number] = f
	}
	return index
}

func (d *differ) messages(w, r *protofile.Message, at place) {
	writers, readers := byNumber(w), byNumber(r)
	base := change{place: at, written: declaration{message: w, file: w.File}, read: declaration{message: r, file: r.File}}
	for _, oneof := range r.Oneofs {
		d.oneof(base, oneof, writers)
	}
	kept := keptOneofs(w, r, readers)
	numbers := slices.AppendSeq(slices.Collect(maps.Keys(writers)), maps.Keys(readers))
	slices.Sort(numbers)
	for i, number := range slices.Compact(numbers) {
		c := base
		wf, rf := writers[number], readers[number]
		c.numbers, c.written.field, c.read.field = numbers[i:i+1], wf, rf
		switch {
		case wf != nil && rf != nil:
			if rule := d.types(&c, fieldType(d.writer, w, wf), fieldType(d.reader, r, rf), at.under(number)); rule != "" {
				d.add(rule, c, oneofName(rf), itoa(number))
			}
		case wf == nil && rf.IsRequired():
			d.add(requiredAdded, c, itoa(number))
		case wf == nil:
		case wf.IsRequired():
			d.add(requiredRemoved, c, itoa(number))
		case kept[oneofName(wf)]:
			d.add(oneofFieldRemoved, c, oneofName(wf), itoa(number))
		}
	}
	d.scopes(w.Messages, r.Messages, base.read)
}

func oneofName(f *protofile.Field) string {
	if f.Oneof == nil {
		return ""
	}
	return f.Oneof.Name
}

// keptOneofs names the oneofs of which the reader has the name or a member.
func keptOneofs(w, r *protofile.Message, readers map[int32]*protofile.Field) map[string]bool {
	kept := map[string]bool{}
	for _, oneof := range r.Oneofs {
		kept[oneof.Name] = true
	}
	for f := range w.AllFields() {
		if f.Oneof != nil && readers[f.Number] != nil {
			kept[f.Oneof.Name] = true
		}
	}
	return kept
}

// oneof refuses a reader's oneof whose members the writer can set together.
func (d *differ) oneof(c change, oneof *protofile.Oneof, writers map[int32]*protofile.Field) {
	plain, origins := 0, map[string]bool{}
	for _, f := range oneof.Fields {
		if wf := writers[f.Number]; wf != nil && (wf.Oneof == nil || !origins[wf.Oneof.Name]) {
			c.numbers, origins[oneofName(wf)] = append(c.numbers, f.Number), true
			if wf.Oneof == nil {
				plain++
			}
		}
	}
	c.read.oneof = oneof
	if plain > 1 {
		d.add(movedToOneof, c, oneof.Name)
	} else if len(c.numbers) > 1 {
		d.add(movedToExistingOne, c, oneof.Name)
	}
}

// typed is a field's type with its name resolved.
type typed struct {
	protofile.Type
	// For a map, key is set and name is the value's type.
	label, key, name string
	// delimited marks a message that a feature has encoded as a group.
	delimited bool
}

func fieldType(set *protofile.Set, m *protofile.Message, f *protofile.Field) typed {
	t := typed{label: f.Label, key: f.Key, name: f.Type}
	t.Type = set.Resolve(m.FullName, t.name)
	if t.key == "" && t.Message != nil && t.Message.IsMapEntry() {
		key, value := t.Message.MapEntry()
		t.key, t.name = key.Type, value.TypeText()
		t.Type = set.Resolve(m.FullName, t.name)
	}
	t.delimited = t.Message != nil && m.IsDelimited(f)
	return t
}

// scalarGroups puts together the scalars that share an encoding.
var scalarGroups = map[string]string{
	"int32": "varint", "int64": "varint", "uint32": "varint", "uint64": "varint", "bool": "varint",
	"sint32": "zigzag", "sint64": "zigzag",
	"string": "bytes", "bytes": "bytes",
	"fixed32": "fixed32", "sfixed32": "fixed32",
	"fixed64": "fixed64", "sfixed64": "fixed64",
	"float": "float", "double": "double",
}

// group is "" for a message or an unknown type.
func (t typed) group() string {
	if t.Enum != nil {
		return scalarGroups["int32"]
	}
	return scalarGroups[t.name]
}

// types returns the rule that a field's change of type breaks, or "".
func (d *differ) types(c *change, w, r typed, inside place) string {
	switch {
	case w.key != "" && r.key != "":
		if scalarGroups[w.key] != scalarGroups[r.key] {
			d.add(scalarKindChanged, *c, oneofName(c.read.field), itoa(c.read.field.Number))
		}
		const valueNumber = 2
		return d.types(c, typed{Type: w.Type, name: w.name}, typed{Type: r.Type, name: r.name}, inside.under(valueNumber))
	case w.key != "" || r.key != "" || (w.group() == "") != (r.group() == "") || w.delimited != r.delimited:
		return kindChanged
	case w.group() != r.group():
		return scalarKindChanged
	case w.group() != "":
		if w.label != "" && r.label != "" && w.label != r.label && w.group() != "bytes" {
			return labelChanged
		}
	case w.Message == nil || r.Message == nil:
		if w.name != r.name {
			return namedTypeChanged
		}
	case w.Message.LocalName() != r.Message.LocalName():
		return namedTypeChanged
	case !d.sameSource(w.Message.File, r.Message.File):
		c.causes = d.importedMessages(w.Message, r.Message, inside)
		if len(c.causes) > 0 {
			return namedTypeChanged
		}
	}
	return ""
}

// sameSource reports whether two types need no comparison of their own: both
// are in the root files, or in one built-in file or registered version.
func (d *differ) sameSource(w, r *protofile.File) bool {
	if w == r || w == d.writer.Root && r == d.reader.Root {
		return true
	}
	a, _ := d.writer.Origin(w)
	b, _ := d.reader.Origin(r)
	return a.Direct && b.Direct && a.Version > 0 && a.Subject == b.Subject && a.Version == b.Version && w.Text == r.Text
}

func (d *differ) importedMessages(w, r *protofile.Message, at place) []change {
	key := [2]*protofile.Message{w, r}
	if _, met := d.imported[key]; !met {
		d.imported[key] = nil
		start := len(d.changes)
		d.messages(w, r, at)
		d.imported[key] = d.changes[start:]
	}
	return d.imported[key]
}
