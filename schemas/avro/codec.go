package avro

import (
	"math"
	"math/rand/v2"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// valueCost is what each field and item counts against a record's memory
// limit, so that the limit also bounds values that take no input.
const valueCost = 8

// codec is the schemas.Codec of a schema. A body is the schema's datum, except
// that top-level bytes have no length before them.
type codec struct {
	schema *Schema
	root   *shape
	shapes map[*Node]*shape
}

// shape is a type prepared for reading.
type shape struct {
	kind Kind
	// empty is set if the type's only value takes no input.
	empty bool
	// cost is what a record and its empty fields count as memory.
	cost int
	node *Node
	elem *shape
	// parts holds a record's fields or a union's branches, and filled the
	// fields that are not empty.
	parts, filled []part
	// symbols holds an enum's symbols as JSON.
	symbols []string
}

type part struct {
	kind  Kind
	shape *shape
	name  string
	// lead is the JSON text that stands before the value.
	lead string
}

func (s *Schema) codec() *codec {
	return s.compiled.get(func() *codec {
		c := &codec{schema: s, shapes: map[*Node]*shape{}}
		c.root = c.prepare(s.root)
		return c
	})
}

func (c *codec) prepare(n *Node) *shape {
	if s := c.shapes[n]; s != nil {
		return s
	}
	s := &shape{kind: n.Kind, node: n, empty: n.Kind == Null || n.Kind == Fixed && n.Size == 0}
	c.shapes[n] = s
	newPart := func(lead byte, name string, n *Node) part {
		return part{n.Kind, c.prepare(n), name, string(append(jsontree.AppendString([]byte{lead}, name), ':'))}
	}
	switch n.Kind {
	case Record:
		cost, lead := int64(0), byte('{')
		for _, f := range n.Fields {
			field := newPart(lead, f.Name, f.Type)
			s.parts, lead, cost = append(s.parts, field), ',', cost+valueCost
			if field.shape.empty {
				cost += int64(field.shape.cost)
			} else {
				s.filled = append(s.filled, field)
			}
		}
		s.empty, s.cost = len(s.filled) == 0, int(min(cost, math.MaxInt32-valueCost))
	case Union:
		for _, branch := range n.Branches {
			s.parts = append(s.parts, newPart('{', branch.Label(), branch))
		}
	case Enum:
		for _, symbol := range n.Symbols {
			s.symbols = append(s.symbols, string(jsontree.AppendString(nil, symbol)))
		}
	case Array, Map:
		s.elem = c.prepare(n.Elem)
	}
	return s
}

// block reads how many items the next block of an array or map holds.
func (s *shape) block(r *wire.Reader) int {
	if s.kind == Array && s.elem.empty {
		return r.Block(0, valueCost+s.elem.cost)
	}
	return r.Block(1, valueCost)
}

func (c *codec) Name() string { return c.schema.Name() }

func (c *codec) Selector() []byte { return nil }

func (c *codec) Validate(body []byte) error {
	if c.root.kind == Bytes {
		return nil
	}
	r := wire.NewReader(body, c.schema.limits)
	if err := c.root.skip(&r); err != nil {
		return err
	}
	return refuseTrailing(&r)
}

func refuseTrailing(r *wire.Reader) error {
	if extra := len(r.Rest()); extra > 0 {
		return wire.Errorf("%d bytes follow the end of the record", extra)
	}
	return nil
}

// skip validates one value.
func (s *shape) skip(r *wire.Reader) error {
	switch s.kind {
	case Boolean:
		r.Bool()
	case Int:
		r.Int()
	case Long:
		r.Long()
	case Float:
		r.Fixed(4)
	case Double:
		r.Fixed(8)
	case Bytes, String:
		r.View()
	case Fixed:
		r.Fixed(s.node.Size)
	case Enum:
		r.Index(len(s.symbols))
	case Union:
		if i := r.Index(len(s.parts)); i >= 0 && s.parts[i].kind != Null {
			return s.parts[i].shape.skip(r)
		}
	case Record:
		return s.skipFields(r)
	case Array, Map:
		return s.skipItems(r)
	}
	return r.Err()
}

func (s *shape) skipFields(r *wire.Reader) error {
	if !r.Charge(s.cost) || !r.Enter() {
		return r.Err()
	}
	// The commonest values are measured in place, and handed to r in runs.
	data, pos := r.Rest(), 0
	for i := range s.filled {
		field := &s.filled[i]
		if uint(pos) < uint(len(data)) {
			if size := field.kind.quickSize(data[pos]); size > 0 && size <= len(data)-pos {
				pos += size
				continue
			}
		}
		r.Fixed(pos)
		if err := field.shape.skip(r); err != nil {
			return wire.InField(err, field.name)
		}
		data, pos = r.Rest(), 0
	}
	r.Fixed(pos)
	r.Leave()
	return nil
}

// quickSize returns the size of a valid value that its first byte gives away, or 0.
func (k Kind) quickSize(first byte) int {
	switch {
	case (k == String || k == Bytes) && first&0x81 == 0:
		return 1 + int(first>>1)
	case k == Double:
		return 8
	case k == Float:
		return 4
	case (k == Int || k == Long) && first < 0x80, k == Boolean && first <= 1:
		return 1
	}
	return 0
}

func (s *shape) skipItems(r *wire.Reader) error {
	if !r.Enter() {
		return r.Err()
	}
	for index, count := 0, s.block(r); count > 0; count = s.block(r) {
		if s.kind == Array && s.elem.empty {
			continue
		}
		for ; count > 0; index, count = index+1, count-1 {
			key := s.key(r)
			if err := s.elem.skip(r); err != nil {
				return inItem(err, index, key)
			}
		}
	}
	r.Leave()
	return r.Err()
}

// key reads what stands before an item: a map's key, or nothing.
func (s *shape) key(r *wire.Reader) []byte {
	if s.kind == Map {
		return r.View()
	}
	return nil
}

// inItem places an error by the item's key, or by its index if it has none.
func inItem(err error, index int, key []byte) error {
	if key != nil {
		return wire.InKey(err, string(key))
	}
	return wire.InItem(err, index)
}

// AppendBody takes Avro's JSON encoding. It also takes the readable forms of
// logical types, a union's value without its wrapper if only one branch fits
// (or under Readable the first that does), and the default for an omitted field.
func (c *codec) AppendBody(dst, text []byte, options schemas.JSONOptions) ([]byte, error) {
	e := newEncoder(dst, c.schema.limits)
	e.readable, e.dropUnknown = options.Readable, options.DropUnknownFields
	if out, ok := stream(e, c.schema.root, text); ok {
		return c.body(out, len(dst)), nil
	}
	out, err := encodeTree(e, c.schema.root, text)
	if err != nil {
		return dst, err
	}
	return c.body(out, len(dst)), nil
}

func (c *codec) Sample(random *rand.Rand) ([]byte, error) {
	datum, err := c.schema.AppendSample(nil, c.schema.root, random)
	if err != nil {
		return nil, err
	}
	return c.body(datum, 0), nil
}

// body turns the datum that starts at an offset of buffer into a body.
func (c *codec) body(buffer []byte, start int) []byte {
	if c.root.kind != Bytes {
		return buffer
	}
	r := wire.NewReader(buffer[start:], c.schema.limits)
	return append(buffer[:start], r.View()...)
}
