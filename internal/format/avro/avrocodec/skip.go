package avrocodec

import (
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// MinBytes remembers the fewest bytes that a value of each type takes.
type MinBytes map[*avro.Node]int

// Of returns a lower bound, which is 0 only for a type that never takes a byte.
func (m MinBytes) Of(node *avro.Node) int {
	// The cap keeps the sums of nested records from overflowing.
	const most = 1 << 20
	switch node.Kind {
	case avro.Null:
		return 0
	case avro.Float:
		return 4
	case avro.Double:
		return 8
	case avro.Fixed:
		return min(node.Size, most)
	case avro.Record:
		total, known := m[node]
		if !known {
			m[node] = 1 // A record that holds itself has no finite value.
			for _, field := range node.Fields {
				total = min(total+m.Of(field.Type), most)
			}
			m[node] = total
		}
		return total
	}
	return 1
}

// appendSkip adds the step that passes over a field. A nil field needs none;
// nor does a type that takes no bytes, however many parts it has.
func (c *decoders) appendSkip(fields structDecoder, written *avro.Field) structDecoder {
	if written == nil || c.minBytes.Of(written.Type) == 0 {
		return fields
	}
	return append(fields, fieldDecoder{name: written.Name, decode: c.skip(written.Type)})
}

// skip returns a decoder that checks a value as the others do, and keeps nothing.
func (c *decoders) skip(node *avro.Node) decodeFunc {
	plan := c.skips[node]
	if plan == nil {
		plan = &decodePlan{}
		c.skips[node] = plan
		plan.decode = c.buildSkip(node)
	}
	return plan.ready()
}

func (c *decoders) buildSkip(node *avro.Node) decodeFunc {
	switch node.Kind {
	case avro.Record:
		var fields structDecoder
		for _, field := range node.Fields {
			fields = c.appendSkip(fields, field)
		}
		return fields.decode
	case avro.Array, avro.Map:
		return c.skipBlocks(node)
	case avro.Union:
		branches := make([]decodeFunc, len(node.Branches))
		for i, branch := range node.Branches {
			branches[i] = c.skip(branch)
		}
		return decodeBranches(branches)
	}
	return func(r *wire.Reader, _ unsafe.Pointer) error {
		switch node.Kind {
		case avro.Boolean:
			r.Bool()
		case avro.Int:
			r.Int()
		case avro.Long:
			r.Long()
		case avro.Float:
			r.Float()
		case avro.Double:
			r.Double()
		case avro.Bytes, avro.String:
			r.View()
		case avro.Enum:
			r.Index(len(node.Symbols))
		case avro.Fixed:
			r.Fixed(node.Size)
		}
		return r.Err()
	}
}

func (c *decoders) skipBlocks(node *avro.Node) decodeFunc {
	item, minBytes, keyed := c.skip(node.Elem), c.minBytes.Of(node.Elem), node.Kind == avro.Map
	if keyed {
		minBytes++
	}
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Enter() {
			return r.Err()
		}
		for count := r.Block(minBytes, 0); count > 0; count = r.Block(minBytes, 0) {
			for ; count > 0 && minBytes > 0; count-- {
				if keyed {
					r.View()
				}
				if err := item(r, p); err != nil {
					return err
				}
			}
		}
		r.Leave()
		return r.Err()
	}
}
