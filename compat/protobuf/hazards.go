package protobuf

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/internal/format/proto/protorecord"
)

// hazardBudget is the most fields and constants that one search looks at.
const hazardBudget = 2_000_000

// hazardSearch pairs messages as a reader would, by following field numbers.
type hazardSearch struct {
	pair
	writerTypes, readerTypes *protofile.Runtime
	// refused holds the paths that Confluent's rules have already spoken of.
	refused map[string]bool
	changes []change
	queue   []messagePair
	met     map[[2]protoreflect.Descriptor]bool
	work    int
}

type messagePair struct {
	w, r protoreflect.MessageDescriptor
	place
	// outer is the map field, if these are its entries.
	outer *change
}

func (p pair) hazards(refusals []change) ([]change, error) {
	if len(refusals) >= maxChanges {
		return nil, nil // Beyond the last finding, a refusal could not be told from a hazard.
	}
	h := hazardSearch{pair: p, refused: map[string]bool{}, met: map[[2]protoreflect.Descriptor]bool{}}
	old, proposed := p.sets()
	if err := proposed.CheckUsable(); err != nil {
		return []change{{rule: schemaUnusable, path: pathOf(""), detail: err.Error()}}, nil
	}
	if _, err := old.Runtime(); err != nil {
		return nil, nil // no program reads or writes with it, so nothing can break
	}
	h.writerTypes, _ = p.writer.Runtime()
	h.readerTypes, _ = p.reader.Runtime()
	for _, c := range refusals {
		h.refused[c.path] = true
	}
	p.writer.Effective().Walk(func(m *protofile.Message) {
		w, r := h.writerTypes.Find(m.FullName), h.readerTypes.Find(p.readerName(m))
		if w != nil && r != nil && !w.IsMapEntry() {
			h.enqueue(messagePair{w: w, r: r, place: place{writerRoot: m.FullName, readerRoot: string(r.FullName())}})
		}
	})
	for i := 0; i < len(h.queue) && len(h.changes) < maxChanges; i++ {
		h.messages(h.queue[i])
		if h.work > hazardBudget {
			return nil, fmt.Errorf("%w: more than %d fields to pair", compat.ErrTooComplex, hazardBudget)
		}
	}
	return h.changes, nil
}

// readerName is the full name that a writer's message has for the reader.
func (p pair) readerName(m *protofile.Message) string {
	return strings.TrimPrefix(p.reader.Effective().Package+"."+m.LocalName(), ".")
}

func (h *hazardSearch) firstMeeting(w, r protoreflect.Descriptor) bool {
	key := [2]protoreflect.Descriptor{w, r}
	first := !h.met[key]
	h.met[key] = true
	return first
}

func (h *hazardSearch) enqueue(m messagePair) {
	if h.firstMeeting(m.w, m.r) {
		h.queue = append(h.queue, m)
	}
}

func (h *hazardSearch) add(rule string, c change, detail string, args ...any) {
	if len(h.changes) < maxChanges && !h.refused[c.path] {
		c.rule, c.detail = rule, fmt.Sprintf(detail, args...)
		h.changes = append(h.changes, c)
	}
}

func localName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), string(d.ParentFile().Package())+".")
}

func realOneof(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

// declarations returns a way to find the text of a message's fields.
func declarations(set *protofile.Set, d protoreflect.MessageDescriptor) func(protoreflect.FieldNumber) declaration {
	m := set.Lookup(string(d.FullName())).Message
	if m == nil {
		return func(protoreflect.FieldNumber) declaration { return declaration{} }
	}
	fields := byNumber(m)
	return func(number protoreflect.FieldNumber) declaration {
		return declaration{message: m, field: fields[int32(number)], file: m.File}
	}
}

func (h *hazardSearch) messages(m messagePair) {
	written, read := declarations(h.writer, m.w), declarations(h.reader, m.r)
	about := func(f protoreflect.FieldDescriptor) change {
		c := change{place: m.place, numbers: []int32{int32(f.Number())}}
		if m.outer != nil {
			c.path, c.written, c.read = m.outer.path, m.outer.written, m.outer.read
			return c
		}
		var oneof string
		if o := realOneof(f); o != nil {
			oneof = string(o.Name())
		}
		c.path, c.written, c.read = pathOf(localName(m.w), oneof, itoa(c.numbers[0])), written(f.Number()), read(f.Number())
		return c
	}
	reserved := func(int32) bool { return false }
	if source := written(0).message; source != nil && h.Direction != compat.OldReadsNew {
		reserved = source.Reserved()
	}
	h.work += m.w.Fields().Len() + m.r.Fields().Len()
	for i := range m.r.Fields().Len() {
		r := m.r.Fields().Get(i)
		w, c := m.w.Fields().ByNumber(r.Number()), about(r)
		if r.Cardinality() == protoreflect.Required && (w == nil || w.Cardinality() != protoreflect.Required) {
			h.add(becameRequired, c, "")
		}
		if namesake := m.w.Fields().ByName(r.Name()); namesake != nil && namesake.Number() != r.Number() && sameType(namesake, r) {
			moved := about(namesake)
			moved.read = c.read
			h.add(fieldRenumbered, moved, "%s: %d and %d", r.Name(), namesake.Number(), r.Number())
		}
		if w == nil && reserved(int32(r.Number())) {
			h.add(reservedReused, c, "")
		} else if w != nil && !h.refused[c.path] {
			h.fields(c, w, r)
		}
	}
	h.oneofs(m)
}

// sameType tells a field that moved from one that was retired in favour of a
// namesake of another type, which is the recommended way to change a type.
func sameType(a, b protoreflect.FieldDescriptor) bool {
	return a.Kind() == b.Kind() && a.IsList() == b.IsList() && a.IsMap() == b.IsMap()
}

// oneofs covers what Confluent does not compare: groups, and re-exported files.
func (h *hazardSearch) oneofs(m messagePair) {
	for i := range m.r.Oneofs().Len() {
		oneof := m.r.Oneofs().Get(i)
		var first protoreflect.FieldDescriptor
		for j := range oneof.Fields().Len() {
			w := m.w.Fields().ByNumber(oneof.Fields().Get(j).Number())
			if first == nil {
				first = w
			} else if w != nil && (realOneof(w) == nil || realOneof(w) != realOneof(first)) {
				numbers := []int32{int32(first.Number()), int32(w.Number())}
				h.add(becameExclusive, change{path: pathOf(localName(m.w), string(oneof.Name())), place: m.place, numbers: numbers}, "")
				break
			}
		}
	}
}

func (h *hazardSearch) fields(c change, w, r protoreflect.FieldDescriptor) {
	before := len(h.changes)
	if w.Cardinality() == protoreflect.Repeated && r.Cardinality() != protoreflect.Repeated {
		h.add(repeatedToSingular, c, "")
	}
	switch wk, rk := w.Kind(), r.Kind(); {
	case wk == rk && w.Message() != nil:
		inner := messagePair{w: w.Message(), r: r.Message(), place: c.under(int32(w.Number()))}
		if w.IsMap() {
			inner.outer = &c
		}
		h.enqueue(inner)
		return
	case wk == protoreflect.BytesKind && rk == protoreflect.StringKind:
		h.add(bytesToString, c, "")
	case protorecord.WireType(wk) != protorecord.WireType(rk) || groupOf(wk) != groupOf(rk):
		h.add(encodingChanged, c, "%s and %s", wk, rk)
	case wk == protoreflect.EnumKind && rk == protoreflect.EnumKind:
		h.enums(c, w.Enum(), r.Enum())
	case wk != rk && groupOf(wk) != "bytes":
		if h.narrows(&c, w, r) {
			h.add(rangeNarrowed, c, "%s read as %s", typeName(w), typeName(r))
		}
	}
	if len(h.changes) == before {
		h.features(c, w, r)
	}
	canBeUnset := w.Cardinality() == protoreflect.Optional && realOneof(w) == nil && r.Cardinality() == protoreflect.Optional
	if len(h.changes) == before && canBeUnset && essence(w, w.Default()) != essence(r, r.Default()) {
		h.add(defaultChanged, c, "%s and %s", show(w, w.Default()), show(r, r.Default()))
	}
}

// features reports what a change of an edition's features does to a field. The
// changes of message_encoding and to LEGACY_REQUIRED have other rules, and a
// reader takes repeated numbers whether they are packed or not.
func (h *hazardSearch) features(c change, w, r protoreflect.FieldDescriptor) {
	if w.Syntax() != protoreflect.Editions && r.Syntax() != protoreflect.Editions || w.Kind() != r.Kind() {
		return
	}
	switch {
	case w.Kind() == protoreflect.StringKind && protorecord.ChecksUTF8(r) && !protorecord.ChecksUTF8(w):
		h.add(utf8Enforced, c, "")
	case w.Enum() != nil && r.Enum().IsClosed() && !w.Enum().IsClosed():
		unlisted := int32(1)
		for r.Enum().Values().ByNumber(protoreflect.EnumNumber(unlisted)) != nil {
			unlisted++
		}
		h.work += int(unlisted)
		c.constant = &unlisted
		h.add(enumClosed, c, "")
	case w.HasPresence() != r.HasPresence() && !w.IsList() && !r.IsList() && !r.ContainingMessage().IsMapEntry():
		h.add(presenceChanged, c, "")
	}
}

func groupOf(kind protoreflect.Kind) string {
	if kind == protoreflect.EnumKind {
		kind = protoreflect.Int32Kind
	}
	return scalarGroups[kind.String()]
}

func typeName(f protoreflect.FieldDescriptor) string {
	if f.Enum() != nil {
		return string(f.Enum().Name())
	}
	return f.Kind().String()
}

func limitsOf(kind protoreflect.Kind) (least int64, most uint64) {
	switch kind {
	case protoreflect.BoolKind:
		return 0, 1
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return 0, math.MaxUint32
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return 0, math.MaxUint64
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind:
		return math.MinInt64, math.MaxInt64
	}
	return math.MinInt32, math.MaxInt32
}

func inRange(kind protoreflect.Kind, number int64) bool {
	least, most := limitsOf(kind)
	return number >= least && (number < 0 || uint64(number) <= most)
}

// narrows reports whether the writer has an integer that the reader has not.
func (h *hazardSearch) narrows(c *change, w, r protoreflect.FieldDescriptor) bool {
	if w.Enum() != nil {
		values := w.Enum().Values()
		h.work += values.Len()
		for i := range values.Len() {
			if number := int32(values.Get(i).Number()); !inRange(r.Kind(), int64(number)) {
				c.constant = &number
				return true
			}
		}
		return false
	}
	if r.Enum() != nil && r.Enum().IsClosed() {
		values := r.Enum().Values()
		return w.Kind() != protoreflect.BoolKind || values.ByNumber(0) == nil || values.ByNumber(1) == nil
	}
	writerLeast, writerMost := limitsOf(w.Kind())
	readerLeast, readerMost := limitsOf(r.Kind())
	return writerLeast < readerLeast || writerMost > readerMost
}

// enums takes a renamed constant for the same one, unless the enum is another
// too and the two names do not even end alike.
func (h *hazardSearch) enums(field change, w, r protoreflect.EnumDescriptor) {
	if !h.firstMeeting(w, r) {
		return
	}
	h.work += w.Values().Len() + r.Values().Len()
	writerEnum, readerEnum := h.writerTypes.Enum(w), h.readerTypes.Enum(r)
	writers, readers := constantsByName(writerEnum), constantsByName(readerEnum)
	local := strings.TrimPrefix(writerEnum.FullName, writerEnum.File.Package+".")
	about := func(name string, number int32) change {
		return change{
			path: pathOf(local, itoa(number)), place: field.place, numbers: field.numbers, constant: &number,
			written: declaration{constant: writers[name], file: writerEnum.File}, read: declaration{constant: readers[name], file: readerEnum.File},
		}
	}
	for _, v := range writerEnum.Values {
		namesake, read := readers[v.Name], r.Values().ByNumber(protoreflect.EnumNumber(v.Number))
		switch {
		case namesake != nil && namesake.Number != v.Number:
			h.add(constantRenumbered, about(v.Name, v.Number), "%s: %d and %d", v.Name, v.Number, namesake.Number)
		case read == nil && r.IsClosed():
			h.add(constantUnknown, about(v.Name, v.Number), "%s", v.Name)
		case read != nil && namesake == nil && writerEnum.Name != readerEnum.Name && v.Number != 0 && field.constant == nil && lastWord(v.Name) != lastWord(string(read.Name())):
			replaced := field
			replaced.constant, field.constant = &v.Number, &v.Number
			h.add(enumReplaced, replaced, "%s read as %s", v.Name, read.Name())
		}
	}
	reserved := writerEnum.Reserved()
	for _, v := range readerEnum.Values {
		if h.Direction != compat.OldReadsNew && reserved(v.Number) && w.Values().ByNumber(protoreflect.EnumNumber(v.Number)) == nil {
			h.add(reservedReused, about(v.Name, v.Number), "")
		}
	}
}

func lastWord(name string) string { return name[strings.LastIndexByte(name, '_')+1:] }

func constantsByName(e *protofile.Enum) map[string]*protofile.EnumValue {
	index := map[string]*protofile.EnumValue{}
	for _, v := range e.Values {
		index[v.Name] = cmp.Or(index[v.Name], v)
	}
	return index
}
