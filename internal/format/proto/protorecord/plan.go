// Package protorecord checks Protobuf records and converts them to and from
// JSON, working on their bytes and within limits on depth and memory.
package protorecord

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// Planner compiles message types, each once. It is safe for concurrent use.
type Planner struct {
	limits schemas.Limits
	// types is nil for a planner of generated types.
	types *protofile.Runtime

	mu    sync.Mutex
	plans map[protoreflect.MessageDescriptor]*Plan
}

// NewPlanner returns a planner whose plans keep to limits. They take extensions,
// and the type inside an Any, from types. If that is nil, they know neither.
func NewPlanner(limits schemas.Limits, types *protofile.Runtime) *Planner {
	return &Planner{limits: limits.WithDefaults(), types: types, plans: map[protoreflect.MessageDescriptor]*Plan{}}
}

// Plan handles the records of one message type. It is safe for concurrent use.
type Plan struct {
	Descriptor protoreflect.MessageDescriptor

	planner *Planner
	fields  []*field // by number
	// dense holds the fields with low numbers, each at its number.
	dense []*field
	// required has the bit of each field that a complete record must have.
	required uint64
	// byName holds the fields under every name that JSON may give them.
	byName map[string]*field
	oneofs int
	// hasRivals is set if some oneof has more than one field.
	hasRivals bool
	// requiredCount is the number of fields that are declared as required.
	requiredCount int
	cost          int
	form          jsonForm
	// safeSize is SafeSize for a weight of 1.
	safeSize func() int
}

type field struct {
	protoreflect.FieldDescriptor
	number   protowire.Number
	kind     protoreflect.Kind
	wireType protowire.Type
	repeated bool // a list or a map
	utf8     bool
	bit      uint64
	message  *Plan
	// extension is an extension's name in JSON, "[full.name]", and otherwise "".
	extension string
	// place is the field's index in its plan's fields.
	place int
	// names holds the field's JSON name and its own, and keys what is printed before the
	// value under each. ownsNames is false if another field is read under one of them.
	names, keys [2]string
	ownsNames   bool
	// oneofBit is 0 unless the field shares a oneof with others. The fields of one oneof
	// have the same bit, and so may those of two.
	oneofBit uint64
	// takesNull is set if JSON's null is a value of the field, and not its absence.
	takesNull bool
	// These repeat the descriptor's answers, which are slow to get.
	isMap, isRequired, omitsZero, alwaysPrinted bool
}

// jsonForm says how a well-known type is written in JSON.
type jsonForm uint8

const (
	asObject jsonForm = iota
	asString
	asTimestamp
	asOnlyField
	asValue
	asAny
)

// manyRequired is never set by a field, so a plan that needs it never finds a
// record complete by its quick count.
const manyRequired = 1 << 63

// Plan returns the plan of a message type.
func (p *Planner) Plan(d protoreflect.MessageDescriptor) *Plan {
	p.mu.Lock()
	defer p.mu.Unlock()
	var queue []*Plan
	planOf := func(d protoreflect.MessageDescriptor) *Plan {
		if d != nil && p.plans[d] == nil {
			p.plans[d] = &Plan{Descriptor: d, planner: p, cost: messageCost + d.Fields().Len()*slotCost, form: formOf(d)}
			queue = append(queue, p.plans[d])
		}
		return p.plans[d]
	}
	root := planOf(d)
	for i := 0; i < len(queue); i++ { //nolint:intrange // The loop adds to the queue.
		queue[i].compile(planOf)
	}
	return root
}

func (p *Plan) compile(planOf func(protoreflect.MessageDescriptor) *Plan) {
	nextBit := uint64(1)
	p.dense = make([]*field, 16+2*p.Descriptor.Fields().Len())
	for i := range p.Descriptor.Fields().Len() {
		d := p.Descriptor.Fields().Get(i)
		f := newField(d, planOf)
		if d.Cardinality() == protoreflect.Required || p.Descriptor.IsMapEntry() && f.message != nil {
			p.required |= nextBit
			if nextBit != manyRequired {
				f.bit, nextBit = nextBit, nextBit<<1
			}
		}
		if int(f.number) < len(p.dense) {
			p.dense[f.number] = f
		}
		p.fields = append(p.fields, f)
	}
	p.addExtensions(planOf)
	slices.SortFunc(p.fields, func(a, b *field) int { return cmp.Compare(a.number, b.number) })
	p.prepareJSON()
}

// prepareJSON works out once what converting each record would otherwise ask for.
func (p *Plan) prepareJSON() {
	p.byName, p.oneofs = map[string]*field{}, p.Descriptor.Oneofs().Len()
	p.safeSize = sync.OnceValue(func() int { return p.SafeSize(1) })
	for place, f := range p.fields {
		f.place = place
		f.prepareJSON()
		for _, name := range f.names {
			p.byName[name] = p.named(name, f)
		}
		if f.isRequired {
			p.requiredCount++
		}
		p.hasRivals = p.hasRivals || f.oneofBit != 0
	}
	for _, f := range p.fields {
		f.ownsNames = p.byName[f.names[0]] == f && p.byName[f.names[1]] == f
	}
}

func (f *field) prepareJSON() {
	for i, name := range [...]string{f.JSONName(), string(f.Name())} {
		f.names[i] = cmp.Or(f.extension, name)
		f.keys[i] = string(append(appendString(nil, f.names[i]), ':'))
	}
	if oneof := f.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneofBit = 1 << (oneof.Index() % 64)
	}
	f.takesNull = !f.repeated && (f.isNull() || f.message != nil && f.message.form == asValue)
	f.isMap, f.isRequired = f.IsMap(), f.Cardinality() == protoreflect.Required
	f.omitsZero, f.alwaysPrinted = !f.HasPresence() && f.extension == "", f.printsDefault()
}

// named returns the field that a name of f means, as two fields may share one. A
// JSON name wins over a declared one.
func (p *Plan) named(name string, f *field) *field {
	if f.extension != "" {
		return f
	}
	fields := p.Descriptor.Fields()
	d := fields.ByName(protoreflect.Name(name))
	if byJSON := fields.ByJSONName(name); byJSON != nil && (d == nil || d.JSONName() != name) {
		d = byJSON
	}
	return p.find(d.Number(), WireType(d.Kind()))
}

func newField(d protoreflect.FieldDescriptor, planOf func(protoreflect.MessageDescriptor) *Plan) *field {
	return &field{
		FieldDescriptor: d, number: d.Number(), kind: d.Kind(), wireType: WireType(d.Kind()), message: planOf(d.Message()),
		repeated: d.Cardinality() == protoreflect.Repeated, utf8: d.Kind() == protoreflect.StringKind && ChecksUTF8(d),
	}
}

// addExtensions leaves out an extension whose number is taken, or that is required.
func (p *Plan) addExtensions(planOf func(protoreflect.MessageDescriptor) *Plan) {
	if p.planner.types == nil || p.form != asObject || p.Descriptor.IsMapEntry() {
		return
	}
	taken := map[protowire.Number]bool{}
	for _, e := range p.planner.types.Extensions(p.Descriptor.FullName()) {
		number := e.Field.Number()
		if taken[number] || p.Descriptor.Fields().ByNumber(number) != nil || e.Field.Cardinality() == protoreflect.Required {
			continue
		}
		f := newField(e.Field, planOf)
		f.extension = "[" + e.FullName + "]"
		taken[number] = true
		p.fields = append(p.fields, f)
	}
}

// ChecksUTF8 reports whether a reader refuses a string field that is not UTF-8.
func ChecksUTF8(d protoreflect.FieldDescriptor) bool {
	if editions, ok := d.(interface{ EnforceUTF8() bool }); ok && d.Syntax() == protoreflect.Editions {
		return editions.EnforceUTF8()
	}
	return d.Syntax() == protoreflect.Proto3
}

// find returns the field that takes a tag, or nil if a reader would skip it.
func (p *Plan) find(number protowire.Number, wireType protowire.Type) *field {
	if uint(number) < uint(len(p.dense)) && p.dense[number] != nil && p.dense[number].wireType == wireType {
		return p.dense[number]
	}
	i, ok := slices.BinarySearchFunc(p.fields, number, func(f *field, n protowire.Number) int { return cmp.Compare(f.number, n) })
	if !ok {
		return nil
	}
	if f := p.fields[i]; wireType == f.wireType || wireType == protowire.BytesType && f.repeated && f.message == nil {
		return f
	}
	return nil
}

// WireType returns how one value of a kind is encoded.
func WireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	}
	return protowire.VarintType
}

// formOf gives a special form only to a type with the real one's fields, since
// a schema may declare anything under a well-known name.
func formOf(d protoreflect.MessageDescriptor) jsonForm {
	if d.FullName().Parent() != "google.protobuf" {
		return asObject
	}
	if genuine, err := protoregistry.GlobalTypes.FindMessageByName(d.FullName()); err != nil || !sameFields(d, genuine.Descriptor()) {
		return asObject
	}
	switch name := string(d.Name()); {
	case name == "Timestamp":
		return asTimestamp
	case name == "Duration" || name == "FieldMask":
		return asString
	case name == "Any":
		return asAny
	case name == "Value":
		return asValue
	case name == "Struct" || strings.HasSuffix(name, "Value") && d.Fields().Len() == 1:
		return asOnlyField
	}
	return asObject
}

func sameFields(a, b protoreflect.MessageDescriptor) bool {
	for i := range b.Fields().Len() {
		want := b.Fields().Get(i)
		if got := a.Fields().ByNumber(want.Number()); got == nil || got.Kind() != want.Kind() || got.IsList() != want.IsList() || got.IsMap() != want.IsMap() {
			return false
		}
	}
	return a.Fields().Len() == b.Fields().Len()
}

func (f *field) isNull() bool {
	return f.kind == protoreflect.EnumKind && f.Enum().FullName() == "google.protobuf.NullValue"
}
