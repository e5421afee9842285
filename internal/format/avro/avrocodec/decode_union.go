package avrocodec

import (
	"cmp"
	"reflect"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// decodeWriterUnion reads the branch's index. A branch that t cannot hold is an
// error only when it is met, unless t can hold none but null.
func (c *decoders) decodeWriterUnion(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	branches := make([]decodeFunc, len(plan.Branches))
	var firstErr error
	fits := false
	for i, branch := range plan.Branches {
		var err error
		branches[i], err = c.compile(branch, t)
		firstErr = cmp.Or(firstErr, err)
		fits = fits || err == nil && branch.Writer.Kind != avro.Null
	}
	if !fits && firstErr != nil {
		return nil, firstErr
	}
	return decodeBranches(branches), nil
}

func decodeBranches(branches []decodeFunc) decodeFunc {
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if index := r.Index(len(branches)); index >= 0 {
			return branches[index](r, p)
		}
		return r.Err()
	}
}

// decodeReaderBranch reads a value, not null, as one branch of the reader's union.
func (c *decoders) decodeReaderBranch(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	branch := plan.Elem
	if fields := unionFields(t); len(fields) > 0 {
		field := fieldsByName(fields)[branch.Reader.Label()]
		if field == nil {
			return nil, wire.Errorf("Go type %v has no field for the branch %s", t, branch.Reader.Label())
		}
		decode, err := c.compile(branch, field.typ)
		inField := func(r *wire.Reader, p unsafe.Pointer) error { return decode(r, unsafe.Add(p, field.offset)) }
		return c.clearExcept(t, [][]int{field.index}, inField), err
	}
	switch {
	case isPointer(t) && t != ratPointerType:
		return c.decodePointer(plan, t)
	case implements(t, converterType):
		return c.decodeConverter(branch, t)
	case isGenericMap(t):
		decode, err := c.compile(branch, anyType)
		return func(r *wire.Reader, p unsafe.Pointer) error {
			var value any
			err := decode(r, unsafe.Pointer(&value))
			*(*map[string]any)(p) = wrap(r, branch.Reader, value)
			return cmp.Or(err, r.Err())
		}, err
	case t == anyType && c.types[branch.Reader.Name] == nil:
		return c.decodeGenericBranch(plan)
	}
	return c.compile(branch, t)
}

func (c *decoders) decodeConverter(branch *avro.Plan, t reflect.Type) (decodeFunc, error) {
	decode, err := c.compile(branch, anyType)
	return func(r *wire.Reader, p unsafe.Pointer) error {
		var value any
		if err := decode(r, unsafe.Pointer(&value)); err != nil {
			return err
		}
		if err := zeroedAt(t, p).(unionConverter).FromAny(value); err != nil {
			return wire.Errorf("%v", err)
		}
		return nil
	}, err
}

// decodeGenericBranch gives a union's value as it is, and wraps it in a map from
// the branch's name only where an encoder could not tell the branch without.
func (c *decoders) decodeGenericBranch(plan *avro.Plan) (decodeFunc, error) {
	union, branch := plan.Reader, plan.Elem.Reader
	decode, err := c.compile(plan.Elem, anyType)
	ambiguous := branch.Kind != avro.String && c.census(union).types[genericType(branch)] > 1
	if !ambiguous && genericType(branch) != genericMapType {
		return decode, err
	}
	labels := c.census(union).labels
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if err := decode(r, p); err != nil {
			return err
		}
		if value := (*any)(p); ambiguous || looksWrapped((*value).(map[string]any), labels) {
			*value = wrap(r, branch, *value)
		}
		return r.Err()
	}, err
}

// unionCensus holds a union's branch names, and how many branches have each
// generic type.
type unionCensus struct {
	labels map[string]bool
	types  map[reflect.Type]int
}

func (c *decoders) census(union *avro.Node) unionCensus {
	census, known := c.unions[union]
	if !known {
		census = unionCensus{labels: map[string]bool{}, types: map[reflect.Type]int{}}
		for _, branch := range union.Branches {
			census.labels[branch.Label()] = true
			census.types[genericType(branch)]++
		}
		c.unions[union] = census
	}
	return census
}

func looksWrapped(entries map[string]any, labels map[string]bool) bool {
	if len(entries) == 1 {
		for key := range entries {
			return labels[key]
		}
	}
	return false
}

func wrap(r *wire.Reader, branch *avro.Node, value any) map[string]any {
	r.Charge(genericMapMemory(1))
	return map[string]any{branch.Label(): value}
}

func genericMapMemory(entries int) int {
	base, each := wire.MapMemory(int(anyType.Size()))
	return base + entries*each
}
