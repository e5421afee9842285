package avro

import (
	"strings"
	"time"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// values is the datum.Records of a schema.
type values struct {
	*codec
	rootType *datum.Type
	types    map[*shape]*datum.Type
	shapeOf  map[*datum.Type]*shape
}

var datumKinds = [...]datum.Kind{
	Null: datum.Null, Boolean: datum.Boolean, Int: datum.Int, Long: datum.Long, Float: datum.Float, Double: datum.Double,
	Bytes: datum.Bytes, String: datum.String, Record: datum.Record, Enum: datum.Enum, Array: datum.Array,
	Map: datum.Mapping, Union: datum.Union, Fixed: datum.Fixed,
}

var timestampUnits = map[string]time.Duration{
	"timestamp-millis": time.Millisecond, "timestamp-micros": time.Microsecond, "timestamp-nanos": time.Nanosecond,
}

// Values implements datum.Source.
func (c *codec) Values() datum.Records {
	v := &values{codec: c, types: map[*shape]*datum.Type{}, shapeOf: map[*datum.Type]*shape{}}
	v.rootType = v.describe(c.root)
	return v
}

func (v *values) describe(s *shape) *datum.Type {
	if t := v.types[s]; t != nil {
		return t
	}
	n := s.node
	t := &datum.Type{Kind: datumKinds[s.kind], Name: n.Name, TopOnly: s.kind == Record}
	v.types[s], v.shapeOf[t] = t, s
	t.Tags, t.Checks = datum.Annotations(n.written)
	if s.kind != Record {
		t.Checks = nil
	}
	switch {
	case n.Logical == "decimal":
		t.Native = datum.Number
	case strings.HasPrefix(n.Logical, "timestamp-"):
		t.Native = datum.Timestamp
	}
	if n.Logical != "" && (s.kind == String || s.kind == Bytes) {
		t.Constraints = []string{"logicalType " + n.Logical}
	}
	if s.elem != nil {
		t.Elem = v.describe(s.elem)
	}
	for i, part := range s.parts {
		if s.kind == Union {
			t.Branches = append(t.Branches, v.describe(part.shape))
			continue
		}
		field := &datum.Field{Name: part.name, FullName: n.Name + "." + part.name, Type: v.describe(part.shape)}
		field.Tags, field.Checks = datum.Annotations(n.Fields[i].written)
		field.Inherits = field.Type.Kind.Primitive()
		t.Fields = append(t.Fields, field)
	}
	return t
}

func (v *values) Type() *datum.Type { return v.rootType }

func (v *values) Open(body []byte) (any, error) {
	if v.root.kind == Bytes {
		return logical(v.root.node, body), nil
	}
	return v.open(v.root, body)
}

// OpenPart decodes a datum.Holder.
func (v *values) OpenPart(t *datum.Type, data []byte) (any, error) { return v.open(v.shapeOf[t], data) }

func (v *values) open(s *shape, data []byte) (any, error) {
	r := wire.NewReader(data, v.schema.limits)
	return v.read(s, &r)
}

func (v *values) read(s *shape, r *wire.Reader) (any, error) {
	switch s.kind {
	case Union:
		i := r.Index(len(s.parts))
		if i < 0 {
			return nil, r.Err()
		}
		return v.read(s.parts[i].shape, r)
	case Record:
		return v.readRecord(s, r)
	case Array, Map:
		return v.readItems(s, r)
	}
	value := s.readLeaf(r)
	if s.node.Logical != "" && r.Err() == nil {
		value = logical(s.node, value)
	}
	return value, r.Err()
}

// readLeaf reads a value that holds no others, without regard to its logical type.
func (s *shape) readLeaf(r *wire.Reader) any {
	switch s.kind {
	case Boolean:
		return r.Bool()
	case Int:
		return int64(r.Int())
	case Long:
		return r.Long()
	case Float:
		return float64(r.Float())
	case Double:
		return r.Double()
	case String:
		return r.Text()
	case Bytes:
		return r.View()
	case Fixed:
		return r.Fixed(s.node.Size)
	case Enum:
		if i := r.Index(len(s.symbols)); i >= 0 {
			return s.node.Symbols[i]
		}
	}
	return nil
}

// logical converts timestamps and decimals. Other logical types keep their stored form.
func logical(n *Node, stored any) any {
	if n.Logical == "decimal" {
		return datum.Decimal{Unscaled: stored.([]byte), Scale: n.Scale}
	}
	if unit, ok := timestampUnits[n.Logical]; ok {
		return datum.Instant{Time: wire.Timestamp(stored.(int64), unit), Stored: stored}
	}
	return stored
}

func (v *values) readItems(s *shape, r *wire.Reader) (any, error) {
	if !r.Enter() {
		return nil, r.Err()
	}
	const itemCost = 64
	items, entries := []any{}, datum.Map{}
	for count := s.block(r); count > 0 && r.Charge(count*itemCost); count = s.block(r) {
		for range count {
			key := s.key(r)
			item, err := v.read(s.elem, r)
			if err != nil {
				return nil, inItem(err, len(items), key)
			}
			if s.kind == Map {
				entries = append(entries, datum.Entry{Key: string(key), Value: item})
			} else {
				items = append(items, item)
			}
		}
	}
	r.Leave()
	if s.kind == Map {
		return entries, r.Err()
	}
	return items, r.Err()
}

// object is a record that has been measured, and whose fields are read on demand.
type object struct {
	values *values
	shape  *shape
	data   []byte
	slots  []slot
}

type slot struct {
	start int
	value any
}

func (v *values) readRecord(s *shape, r *wire.Reader) (any, error) {
	const objectCost, slotCost = 64, 24
	if !r.Charge(objectCost+slotCost*len(s.parts)) || !r.Enter() {
		return nil, r.Err()
	}
	o := &object{values: v, shape: s, data: r.Rest(), slots: make([]slot, len(s.parts))}
	for i := range s.parts {
		o.slots[i].start = len(o.data) - len(r.Rest())
		if err := s.parts[i].shape.skip(r); err != nil {
			return nil, wire.InField(err, s.parts[i].name)
		}
	}
	r.Leave()
	return o, nil
}

func (o *object) Type() *datum.Type { return o.values.types[o.shape] }

func (o *object) Get(name string) (_ any, found bool, err error) {
	i := o.shape.node.FieldIndex(name)
	if i < 0 {
		return nil, false, nil
	}
	field := &o.slots[i]
	if field.value == nil {
		field.value, err = o.values.open(o.shape.parts[i].shape, o.data[field.start:])
	}
	return field.value, true, err
}

func (o *object) Has(name string) bool { return o.shape.node.FieldIndex(name) >= 0 }

func (o *object) Names() []string {
	names := make([]string, len(o.shape.parts))
	for i, part := range o.shape.parts {
		names[i] = part.name
	}
	return names
}
