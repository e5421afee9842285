package protorecord

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/proto/protofile"
)

// values is the datum.Records of a message type.
type values struct {
	plan *Plan
	// types holds each message as a record whose fields are in the plan's order.
	types  map[*Plan]*datum.Type
	planOf map[*datum.Type]*Plan
}

// Values returns the plan's records for rules. The set supplies the tags and the
// inline rules, which descriptors lack.
func (p *Plan) Values(set *protofile.Set) datum.Records {
	v := &values{plan: p, types: map[*Plan]*datum.Type{}, planOf: map[*datum.Type]*Plan{}}
	var queue []*Plan
	typeOf := func(p *Plan) *datum.Type {
		if v.types[p] == nil {
			t := &datum.Type{Kind: datum.Record, Name: string(p.Descriptor.FullName()), Native: p.native(), Defaults: true}
			v.types[p], v.planOf[t], queue = t, p, append(queue, p)
		}
		return v.types[p]
	}
	typeOf(p)
	for i := 0; i < len(queue); i++ { //nolint:intrange // The loop adds to the queue.
		v.describe(queue[i], set, typeOf)
	}
	return v
}

func (v *values) describe(p *Plan, set *protofile.Set, typeOf func(*Plan) *datum.Type) {
	t := v.types[p]
	declared := map[int32]protofile.Meta{}
	if message := set.Lookup(t.Name).Message; message != nil {
		meta := message.Meta()
		t.Tags, t.Checks = meta.Tags, meta.Rules
		for _, f := range message.FieldsAndGroups() {
			declared[f.Number] = f.Meta()
		}
	}
	for _, f := range p.fields {
		meta := declared[int32(f.number)]
		described := &datum.Field{
			Name: string(f.Name()), FullName: string(f.FullName()), Tags: meta.Tags, Checks: meta.Rules,
			Whole: f.message != nil, Optional: f.HasPresence(),
		}
		element := f
		if f.IsMap() {
			element = f.message.fields[1]
		}
		if element.message != nil {
			described.Type = typeOf(element.message)
		} else {
			described.Type = element.scalarType()
		}
		if f.IsMap() {
			described.Type = &datum.Type{Kind: datum.Mapping, Elem: described.Type}
		} else if f.repeated {
			described.Type = &datum.Type{Kind: datum.Array, Elem: described.Type}
		}
		t.Fields = append(t.Fields, described)
	}
}

func (p *Plan) native() datum.Native {
	switch {
	case p.form == asTimestamp:
		return datum.Timestamp
	case p.form == asString && p.Descriptor.Name() == "Duration":
		return datum.Duration
	case p.form == asOnlyField || p.form == asValue:
		return datum.Dynamic
	}
	return 0
}

func (f *field) scalarType() *datum.Type {
	t := &datum.Type{Kind: datum.Long}
	switch f.kind {
	case protoreflect.BoolKind:
		t.Kind = datum.Boolean
	case protoreflect.StringKind:
		t.Kind = datum.String
	case protoreflect.BytesKind:
		t.Kind = datum.Bytes
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		t.Kind = datum.Int
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		t.Kind, t.Native = datum.Int, datum.Unsigned
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		t.Native = datum.Unsigned
	case protoreflect.FloatKind:
		t.Kind = datum.Float
	case protoreflect.DoubleKind:
		t.Kind = datum.Double
	case protoreflect.EnumKind:
		t.Kind, t.Name, t.Constants = datum.Enum, string(f.Enum().FullName()), map[string]int64{}
		for i := range f.Enum().Values().Len() {
			constant := f.Enum().Values().Get(i)
			t.Constants[string(constant.Name())] = int64(constant.Number())
		}
	}
	return t
}

func (v *values) Type() *datum.Type { return v.types[v.plan] }

func (v *values) Open(body []byte) (any, error) {
	if err := v.plan.Guard(body, 1); err != nil {
		return nil, err
	}
	return v.message(v.plan, body)
}

// OpenPart decodes a datum.Holder.
func (v *values) OpenPart(t *datum.Type, data []byte) (any, error) {
	return &object{values: v, plan: v.planOf[t], data: data}, nil
}

// Encode goes by way of JSON, which takes fields under their declared names.
func (v *values) Encode(value any) ([]byte, error) {
	text, err := datum.AppendJSON(nil, value)
	if err != nil {
		return nil, err
	}
	return v.plan.AppendBody(nil, text)
}

// message returns a scanned message, or for a well-known type what it stands for.
func (v *values) message(p *Plan, data []byte) (any, error) {
	o := &object{values: v, plan: p, data: data}
	native := p.native()
	switch {
	case native == datum.Timestamp || native == datum.Duration:
		seconds, nanos := p.fields[0].last(o.own(p.fields[0])).Int(), p.fields[1].last(o.own(p.fields[1])).Int()
		const longest = int64(time.Duration(1<<63-1) / time.Second)
		if native == datum.Timestamp {
			return datum.Instant{Time: time.Unix(seconds, nanos).UTC()}, nil
		}
		if seconds <= -longest || seconds >= longest {
			return nil, faultf("a duration of %d seconds is too long for a rule", seconds).asError()
		}
		return time.Duration(seconds)*time.Second + time.Duration(nanos), nil
	case p.isWrapper():
		return scalar(p.fields[0].last(o.own(p.fields[0]))), nil
	case native == datum.Dynamic:
		text, err := o.AppendJSON(nil)
		if err != nil {
			return nil, err
		}
		return (&datum.JSON{Limits: p.planner.limits}).Open(text)
	}
	return o, nil
}

func (p *Plan) isWrapper() bool { return p.form == asOnlyField && !p.fields[0].repeated }

func scalar(value protoreflect.Value) any {
	switch plain := value.Interface().(type) {
	case int32:
		return int64(plain)
	case uint32:
		return uint64(plain)
	case float32:
		return float64(plain)
	case protoreflect.EnumNumber:
		return int64(plain)
	default:
		return plain
	}
}

// merged returns the content of a message that may have come in several parts.
func merged(parts []piece) []byte {
	if len(parts) == 1 {
		return parts[0].data
	}
	var data []byte
	for _, part := range parts {
		data = append(data, part.data...)
	}
	return data
}

// elements returns the pieces of a repeated field with the packed ones unpacked.
func (f *field) elements(own []piece) []piece {
	if !slices.ContainsFunc(own, func(v piece) bool { return v.packed }) {
		return own
	}
	var all []piece
	for _, v := range own {
		if !v.packed {
			all = append(all, v)
		}
		for data := v.data; v.packed && len(data) > 0; {
			number, size := consumeNumber(f.wireType, data)
			all, data = append(all, piece{field: f, number: number}), data[size:]
		}
	}
	return all
}

// object is a scanned message whose fields are decoded on demand.
type object struct {
	values *values
	plan   *Plan
	data   []byte
	// pieces is filled on first use. decoded holds the lists, maps and messages.
	pieces  []piece
	decoded map[*field]any
}

func (o *object) own(f *field) []piece {
	if o.pieces == nil {
		o.pieces = o.plan.gather([]piece{{data: o.data}})
	}
	i, _ := slices.BinarySearchFunc(o.pieces, f, func(v piece, f *field) int { return cmp.Compare(v.field.number, f.number) })
	rest := o.pieces[i:]
	return takeField(&rest, f)
}

func (o *object) field(name string) *field {
	d := o.plan.Descriptor.Fields().ByName(protoreflect.Name(name))
	if d == nil {
		return nil
	}
	return o.plan.find(d.Number(), WireType(d.Kind()))
}

func (o *object) Type() *datum.Type { return o.values.types[o.plan] }

func (o *object) Get(name string) (any, bool, error) {
	f := o.field(name)
	if f == nil {
		return nil, false, nil
	}
	if value, ok := o.decoded[f]; ok {
		return value, true, nil
	}
	value, err := o.values.field(f, o.own(f))
	if err == nil && (f.repeated || f.message != nil) {
		if o.decoded == nil {
			o.decoded = map[*field]any{}
		}
		o.decoded[f] = value
	}
	return value, true, err
}

func (v *values) field(f *field, own []piece) (any, error) {
	switch {
	case f.IsMap():
		return v.entries(f.message, own)
	case !f.repeated:
		return v.single(f, own)
	}
	own = f.elements(own)
	items := make([]any, len(own))
	for i := range own {
		var err error
		if items[i], err = v.single(f, own[i:i+1]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (v *values) single(f *field, own []piece) (any, error) {
	switch {
	case f.message == nil:
		return scalar(f.last(own)), nil
	case len(own) == 0 && f.message.isWrapper():
		return nil, nil
	}
	return v.message(f.message, merged(own))
}

// entries reads a map. A repeated key keeps its first place and its last value.
func (v *values) entries(entry *Plan, own []piece) (any, error) {
	entries, places := datum.Map{}, map[any]int{}
	for i := range own {
		pieces := entry.gather(own[i : i+1])
		key := scalar(entry.fields[0].last(takeField(&pieces, entry.fields[0])))
		value, err := v.single(entry.fields[1], pieces)
		if err != nil {
			return nil, err
		}
		if _, seen := places[key]; !seen {
			places[key], entries = len(entries), append(entries, datum.Entry{Key: key})
		}
		entries[places[key]].Value = value
	}
	return entries, nil
}

func (o *object) Has(name string) bool {
	f := o.field(name)
	if f == nil {
		return false
	}
	own := f.elements(o.own(f))
	return len(own) > 0 && (f.repeated || f.HasPresence() || !own[len(own)-1].isZero())
}

func (v piece) isZero() bool { return v.number == 0 && len(v.data) == 0 }

func (o *object) Names() []string {
	var names []string
	for _, f := range o.plan.fields {
		if name := string(f.Name()); o.Has(name) {
			names = append(names, name)
		}
	}
	return names
}

// AppendJSON lets datum.AppendJSON print well-known types in their own forms.
func (o *object) AppendJSON(dst []byte) ([]byte, error) { return o.plan.AppendJSON(dst, o.data, true) }
