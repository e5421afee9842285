package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// judge compares one record as the writer and the reader decoded it. Its
// methods say how the two differ, or give nil.
type judge struct {
	// dropped counts a field that the reader does not have.
	dropped bool
	// renamed counts a field or a constant that the reader knows by another name.
	renamed bool
	// defaults counts an unset field whose default differs.
	defaults bool
}

// misreading is a sentence about a field, whose path grows as it is passed up.
type misreading struct {
	path          []string
	before, after string
}

// found takes a format in which FIELD stands for the path, ahead of any verb.
func found(format string, args ...any) *misreading {
	before, after, _ := strings.Cut(format, "FIELD")
	return &misreading{before: before, after: fmt.Sprintf(after, args...)}
}

func (m *misreading) in(name protoreflect.Name) *misreading {
	if m != nil {
		m.path = slices.Insert(m.path, 0, string(name))
	}
	return m
}

func (m *misreading) String() string { return m.before + strings.Join(m.path, ".") + m.after }

func (j judge) messages(w, r protoreflect.Message) *misreading {
	writers := w.Descriptor().Fields()
	for i := range writers.Len() {
		if f := j.field(w, r, writers.Get(i).Number()); f != nil {
			return f
		}
	}
	required := r.Descriptor().RequiredNumbers()
	for i := range required.Len() {
		if f := j.field(w, r, required.Get(i)); f != nil {
			return f
		}
	}
	return nil
}

func (j judge) field(w, r protoreflect.Message, number protowire.Number) *misreading {
	wf, rf := w.Descriptor().Fields().ByNumber(number), r.Descriptor().Fields().ByNumber(number)
	switch {
	case rf != nil && rf.Cardinality() == protoreflect.Required && !r.Has(rf):
		return found("the reader fails, because its required field FIELD is not set").in(rf.Name())
	case wf == nil:
		return nil
	case !w.Has(wf):
		if j.defaults && rf != nil && !wf.IsList() && !rf.IsList() && j.differ(wf, rf, wf.Default(), rf.Default()) {
			return found("the field FIELD is unset, which means %s to the writer and %s to the reader", show(wf, wf.Default()), show(rf, rf.Default())).in(wf.Name())
		}
		return nil
	case rf == nil && j.dropped:
		return found("the field FIELD is lost, because the reader has no field with the number %d", number).in(wf.Name())
	case rf == nil:
		return nil
	}
	return j.values(wf, rf, valuesOf(w, wf), valuesOf(r, rf)).in(wf.Name())
}

func (j judge) values(wf, rf protoreflect.FieldDescriptor, written, read []protoreflect.Value) *misreading {
	switch {
	case len(read) == 0:
		return found("the field FIELD is lost: the reader finds %s unset", rf.Name())
	case len(read) != len(written):
		return found("the field FIELD holds %s, and the reader finds %s", count(written), count(read))
	case (wf.IsMap() || rf.IsMap()) && wf.Message() != nil && rf.Message() != nil:
		slices.SortFunc(written, byKey)
		slices.SortFunc(read, byKey)
	}
	for i, w := range written {
		if f := j.value(wf, rf, w, read[i]); f != nil {
			return f
		}
	}
	if j.renamed && wf.Name() != rf.Name() {
		return found("the value of FIELD is read as that of %s", rf.Name())
	}
	return nil
}

func count(values []protoreflect.Value) string {
	if len(values) == 1 {
		return "one value"
	}
	return strconv.Itoa(len(values)) + " values"
}

func (j judge) value(wf, rf protoreflect.FieldDescriptor, w, r protoreflect.Value) *misreading {
	switch {
	case wf.Message() != nil && rf.Message() != nil:
		return j.messages(w.Message(), r.Message())
	case wf.Kind() == protoreflect.MessageKind && rf.Kind() == protoreflect.BytesKind:
		return nil // the reader holds the whole message, still encoded
	case rf.Kind() == protoreflect.StringKind && wf.Kind() != protoreflect.StringKind && !utf8.ValidString(r.String()):
		return found("the field FIELD is written as %s and read as a string that is not UTF-8", show(wf, w))
	case rf.Enum() != nil && rf.Enum().IsClosed() && rf.Enum().Values().ByNumber(r.Enum()) == nil:
		return found("the field FIELD is written as %s and lost, because the reader's closed enum has no constant %d", show(wf, w), r.Enum())
	case j.differ(wf, rf, w, r):
		return found("the field FIELD is written as %s and read as %s", show(wf, w), show(rf, r))
	}
	return nil
}

func (j judge) differ(wf, rf protoreflect.FieldDescriptor, w, r protoreflect.Value) bool {
	return essence(wf, w) != essence(rf, r) || j.renamed && wf.Enum() != nil && rf.Enum() != nil && show(wf, w) != show(rf, r)
}

// valuesOf lists what a message holds in a field, with a map as its entries.
func valuesOf(m protoreflect.Message, f protoreflect.FieldDescriptor) []protoreflect.Value {
	var values []protoreflect.Value
	switch v := m.Get(f); {
	case f.IsMap():
		for key, value := range v.Map().Range {
			entry := dynamicpb.NewMessage(f.Message())
			entry.Set(f.MapKey(), key.Value())
			entry.Set(f.MapValue(), value)
			values = append(values, protoreflect.ValueOfMessage(entry))
		}
	case f.IsList():
		for i := range v.List().Len() {
			values = append(values, v.List().Get(i))
		}
	case m.Has(f) || !f.HasPresence():
		values = append(values, v)
	}
	return values
}

func byKey(a, b protoreflect.Value) int {
	key := func(entry protoreflect.Message) string {
		if f := entry.Descriptor().Fields().ByNumber(1); f != nil && f.Cardinality() != protoreflect.Repeated {
			return essence(f, entry.Get(f))
		}
		return ""
	}
	return cmp.Compare(key(a.Message()), key(b.Message()))
}

// essence is equal for two scalars that mean the same, whatever their types.
func essence(f protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch {
	case f.Message() != nil:
		return "message"
	case f.Kind() == protoreflect.BoolKind:
		return strconv.FormatUint(protowire.EncodeBool(v.Bool()), 10)
	case f.Kind() == protoreflect.BytesKind:
		return `"` + string(v.Bytes())
	case f.Kind() == protoreflect.StringKind:
		return `"` + v.String()
	}
	return v.String()
}

func show(f protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch {
	case f.Message() != nil:
		return "a message of type " + string(f.Message().Name())
	case f.Kind() == protoreflect.StringKind:
		return fmt.Sprintf("%.40q", v.String())
	case f.Kind() == protoreflect.BytesKind:
		return fmt.Sprintf("the bytes %.40q", v.Bytes())
	case f.Enum() != nil:
		if constant := f.Enum().Values().ByNumber(v.Enum()); constant != nil {
			return string(constant.Name())
		}
	}
	return v.String()
}
