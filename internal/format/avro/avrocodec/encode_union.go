package avrocodec

import (
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// branchEncoder writes one branch of a union.
type branchEncoder struct {
	index int
	node  *avro.Node
	value encodeFunc
}

func (b *branchEncoder) encode(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
	return b.value(wire.AppendLong(dst, int64(b.index)), p, depth)
}

func (c *encoders) encodeUnion(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	if len(node.Branches) == 1 && node.Branches[0].Kind == avro.Null {
		value, err := c.compile(node.Branches[0], t)
		return (&branchEncoder{value: value}).encode, err
	}
	if fields := unionFields(t); len(fields) > 0 {
		return c.encodeUnionStruct(node, fields)
	}
	switch {
	case isPointer(t):
		elem, err := c.compile(node, t.Elem())
		return encodePointer(node, elem), err
	case implements(t, converterType):
		dynamic := c.dynamic(node)
		return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			value, err := reflect.NewAt(t, p).Interface().(unionConverter).ToAny()
			if err != nil {
				return dst, wire.Errorf("%v", err)
			}
			return dynamic.encode(dst, value, depth)
		}, nil
	case isGenericMap(t):
		return c.encodeGenericBranch(node), nil
	}
	branches, err := c.fittingBranches(node, t)
	nullable := canBeNil(t) && nullBranch(node) >= 0
	return func(dst []byte, p unsafe.Pointer, depth int) (out []byte, err error) {
		if nullable && isNil(p) {
			return appendNil(dst, node)
		}
		for i := range branches {
			var branchErr error
			out, branchErr = branches[i].encode(dst, p, depth)
			if branchErr == nil {
				return out, nil
			} else if err == nil {
				err = branchErr
			}
		}
		return dst, err
	}, err
}

// fittingBranches returns the branches that can take a t, best first. A value
// goes to the first that takes it, so an int too large for "int" is a "long".
// Only scalars give more than one: trying records could take exponential time.
func (c *encoders) fittingBranches(node *avro.Node, t reflect.Type) ([]branchEncoder, error) {
	var fitting []branchEncoder
	var closest error
	closestAffinity := 0
	for i, branch := range node.Branches {
		if branch.Kind == avro.Null {
			continue
		}
		value, err := c.compile(branch, t)
		if affinity := c.affinity(branch, t); err == nil {
			fitting = append(fitting, branchEncoder{index: i, node: branch, value: value})
		} else if affinity > closestAffinity {
			closest, closestAffinity = err, affinity
		}
	}
	slices.SortStableFunc(fitting, func(a, b branchEncoder) int { return c.affinity(b.node, t) - c.affinity(a.node, t) })
	switch {
	case closestAffinity == sameName, closest != nil && len(fitting) == 0:
		return nil, closest
	case len(fitting) == 0:
		return nil, mismatch(node, t)
	case fitting[0].node.Kind != avro.Record:
		return fitting, nil
	case len(fitting) > 1 && c.affinity(fitting[0].node, t) == c.affinity(fitting[1].node, t):
		return nil, wire.Errorf("Go type %v fits both %s and %s; name its record with an AvroName method",
			t, fitting[0].node.Name, fitting[1].node.Name)
	}
	return fitting[:1], nil
}

// How naturally a Go type stands for a branch.
const (
	convertible = iota
	sameFamily
	sameKind
	// coarser is a date or a time in milliseconds, which cuts more than a sibling would.
	coarser
	sameType
	sameName
)

func (c *encoders) affinity(branch *avro.Node, t reflect.Type) int {
	if branch.Name != "" {
		name := c.names[t]
		if name == "" {
			name = RecordName(t)
		}
		if name == branch.Name || strings.HasSuffix(branch.Name, "."+name) {
			return sameName
		}
	}
	natural := genericType(branch)
	switch {
	case branch.Kind == avro.Record && t.Kind() == reflect.Struct:
		return sameKind
	case branch.Kind == avro.Enum:
		return sameFamily // A string that is also a symbol stays a string.
	case natural == t && branch.Kind == avro.Int && logicalType(branch) != nil:
		return coarser
	case natural == t, natural == ratPointerType && t == ratType, branch.Kind == avro.Int && t.Kind() == reflect.Int32:
		return sameType
	case natural.Kind() == t.Kind() && logicalType(branch) == nil:
		return sameKind
	case isSigned(natural) && (isSigned(t) || isUnsigned(t)), isFloat(natural) && isFloat(t):
		return sameFamily
	}
	return convertible
}

func (c *encoders) encodeUnionStruct(node *avro.Node, fields []structField) (encodeFunc, error) {
	branches := make([]encodeFunc, len(fields))
	for i, field := range fields {
		index := slices.IndexFunc(node.Branches, func(b *avro.Node) bool { return b.Label() == field.name })
		if index < 0 {
			branches[i] = failToEncode(wire.Errorf("%s has no branch %s", describe(node), field.name))
			continue
		}
		value, err := c.compile(node.Branches[index], field.typ)
		if err != nil {
			return nil, err
		}
		branches[i] = (&branchEncoder{index: index, value: value}).encode
	}
	return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		chosen, set := 0, 0
		for i := range fields {
			if !isNil(unsafe.Add(p, fields[i].offset)) {
				chosen, set = i, set+1
			}
		}
		if set == 0 && nullBranch(node) >= 0 {
			return appendNil(dst, node)
		}
		if set != 1 {
			return dst, wire.NotOneBranch(set)
		}
		return branches[chosen](dst, unsafe.Add(p, fields[chosen].offset), depth)
	}, nil
}

// encodeGenericBranch encodes a map[string]any as a union. A map whose one key
// names a branch wraps that branch's value; any other is a record or a map.
func (c *encoders) encodeGenericBranch(node *avro.Node) encodeFunc {
	indexes := map[string]int{}
	values := make([]*dynamicEncoder, len(node.Branches))
	for i, branch := range node.Branches {
		indexes[branch.Label()], values[i] = i, c.dynamic(branch)
	}
	return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		entries := *(*map[string]any)(p)
		if entries == nil && nullBranch(node) >= 0 {
			return appendNil(dst, node)
		}
		if len(entries) == 1 {
			for name, value := range entries {
				if index, wrapped := indexes[name]; wrapped {
					return values[index].encode(wire.AppendLong(dst, int64(index)), value, depth)
				}
			}
		}
		index, err := branchForEntries(node, entries)
		if err != nil {
			return dst, err
		}
		return values[index].encode(wire.AppendLong(dst, int64(index)), entries, depth)
	}
}

// branchForEntries picks the only record or map of a union, or else the one
// record with these keys for its fields, or else the map.
func branchForEntries(node *avro.Node, entries map[string]any) (int, error) {
	var candidates, records []int
	mapIndex := -1
	for i, branch := range node.Branches {
		switch branch.Kind {
		case avro.Map:
			candidates, mapIndex = append(candidates, i), i
		case avro.Record:
			candidates = append(candidates, i)
			if hasFieldsFor(branch, entries) {
				records = append(records, i)
			}
		}
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case len(records) == 1:
		return records[0], nil
	case len(records) == 0 && mapIndex >= 0:
		return mapIndex, nil
	}
	return 0, wire.Errorf("the map fits no single branch of %s; wrap it in a map from the branch's name", describe(node))
}

func hasFieldsFor(record *avro.Node, entries map[string]any) bool {
	found := 0
	for _, field := range record.Fields {
		if _, given := entries[field.Name]; given {
			found++
		} else if field.Default == "" {
			return false
		}
	}
	return found == len(entries)
}
