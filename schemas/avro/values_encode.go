package avro

import (
	"fmt"
	"math"
	"slices"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/avro/wire"
)

func (v *values) Encode(value any) ([]byte, error) {
	e := valueEncoder{budget: v.schema.limits.RecordBytes}
	encoded, err := e.append(nil, v.root.node, value)
	if err != nil {
		return nil, err
	}
	return v.body(encoded, 0), nil
}

// valueEncoder encodes the values that rules return.
type valueEncoder struct {
	// budget is the memory that remains. Work on a union's branch that is then
	// given up counts too.
	budget int
}

func (e *valueEncoder) append(dst []byte, n *Node, value any) ([]byte, error) {
	e.budget -= valueCost
	if e.budget < len(dst) {
		return dst, tooBig()
	}
	switch n.Kind {
	case Union:
		return e.union(dst, n, value)
	case Record, Map:
		entries, ok, err := datum.Entries(value)
		if err != nil {
			return dst, err
		}
		if ok && n.Kind == Record {
			return e.record(dst, n, entries)
		}
		if ok {
			return e.entries(dst, n, entries)
		}
	case Array:
		if items, ok := value.([]any); ok {
			return e.items(dst, n, items)
		}
	default:
		return appendLeaf(dst, n, value)
	}
	return dst, datum.Mismatch(n.String(), value)
}

func appendLeaf(dst []byte, n *Node, value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		if n.Kind == Null {
			return dst, nil
		}
	case bool:
		if n.Kind == Boolean {
			return wire.AppendBool(dst, value), nil
		}
	case string:
		if n.Kind == String {
			return wire.AppendString(dst, value), nil
		}
		if i := n.SymbolIndex(value); i >= 0 {
			return wire.AppendLong(dst, int64(i)), nil
		}
	case []byte:
		if n.Kind == Bytes {
			return wire.AppendBytes(dst, value), nil
		}
		if n.Kind == Fixed && n.Size == len(value) {
			return append(dst, value...), nil
		}
	case datum.Instant:
		if unit, ok := timestampUnits[n.Logical]; ok {
			return wire.AppendTimestamp(dst, value.Time, unit)
		}
	case datum.Decimal:
		if n.Logical == "decimal" {
			return wire.AppendDecimal(dst, value.Rat(), n.Precision, n.Scale, n.Size)
		}
	default:
		return appendNumeric(dst, n, value)
	}
	return dst, datum.Mismatch(n.String(), value)
}

func appendNumeric(dst []byte, n *Node, value any) ([]byte, error) {
	whole, isWhole := datum.AsInt(value, n.bits())
	number, isNumber := datum.AsFloat(value)
	switch {
	case isWhole && (n.Kind == Int || n.Kind == Long):
		return wire.AppendLong(dst, whole), nil
	case isNumber && n.Kind == Float && (math.IsInf(number, 0) || !math.IsInf(float64(float32(number)), 0)):
		return wire.AppendFloat(dst, float32(number)), nil
	case isNumber && n.Kind == Double:
		return wire.AppendDouble(dst, number), nil
	}
	return dst, datum.Mismatch(n.String(), value)
}

// union takes the first branch that fits, but a record's own type before any other.
func (e *valueEncoder) union(dst []byte, n *Node, value any) ([]byte, error) {
	first := 0
	if record, ok := value.(*object); ok {
		first = max(0, slices.IndexFunc(n.Branches, func(branch *Node) bool { return branch.Name == record.shape.node.Name }))
	}
	for offset := range n.Branches {
		i := (first + offset) % len(n.Branches)
		if out, err := e.append(wire.AppendLong(dst, int64(i)), n.Branches[i], value); err == nil {
			return out, nil
		}
	}
	return dst, datum.Mismatch(n.String(), value)
}

func (e *valueEncoder) record(dst []byte, n *Node, entries datum.Map) (_ []byte, err error) {
	given := make([]*datum.Entry, len(n.Fields))
	for i, entry := range entries {
		index := n.FieldIndex(fmt.Sprint(entry.Key))
		if index < 0 {
			return dst, wire.Errorf("%s has no field %v", n.Name, entry.Key)
		}
		given[index] = &entries[i]
	}
	for i, f := range n.Fields {
		if given[i] == nil {
			dst, err = f.AppendDefault(dst)
		} else {
			dst, err = e.append(dst, f.Type, given[i].Value)
		}
		if err != nil {
			return dst, wire.InField(err, f.Name)
		}
	}
	return dst, nil
}

func (e *valueEncoder) items(dst []byte, n *Node, items []any) (_ []byte, err error) {
	dst = wire.AppendCount(dst, len(items))
	for i, item := range items {
		if dst, err = e.append(dst, n.Elem, item); err != nil {
			return dst, wire.InItem(err, i)
		}
	}
	return append(dst, 0), nil
}

func (e *valueEncoder) entries(dst []byte, n *Node, entries datum.Map) (_ []byte, err error) {
	dst = wire.AppendCount(dst, len(entries))
	for _, entry := range entries {
		key, ok := entry.Key.(string)
		if !ok {
			return dst, datum.Mismatch("a string as the key", entry.Key)
		}
		if dst, err = e.append(wire.AppendString(dst, key), n.Elem, entry.Value); err != nil {
			return dst, wire.InKey(err, key)
		}
	}
	return append(dst, 0), nil
}
