package avrocodec

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// encodeFunc appends the value that p points to, which may nest depth levels.
type encodeFunc func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error)

// encoders compiles the encoders of one schema. Interface values bring new Go
// types at any time, so compiling holds mu.
type encoders struct {
	// strict refuses values that a record has no field for.
	strict bool
	mu     sync.Mutex
	plans  map[encodeKey]*encodePlan
	// names holds the record names under which Go types are registered.
	names map[reflect.Type]string
}

type encodeKey struct {
	node *avro.Node
	typ  reflect.Type
}

type encodePlan struct {
	encode encodeFunc // nil while it is being compiled
	err    error
}

func (c *encoders) lockAndCompile(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compile(node, t)
}

func (c *encoders) compile(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	key := encodeKey{node, t}
	plan := c.plans[key]
	if plan == nil {
		plan = &encodePlan{}
		c.plans[key] = plan
		plan.encode, plan.err = c.build(node, t)
		if plan.err != nil {
			plan.encode = failToEncode(plan.err)
		}
	}
	if plan.encode == nil {
		return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) { return plan.encode(dst, p, depth) }, nil
	}
	return plan.encode, plan.err
}

func failToEncode(err error) encodeFunc {
	return func(dst []byte, _ unsafe.Pointer, _ int) ([]byte, error) { return dst, err }
}

func (c *encoders) build(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	switch {
	case t.Kind() == reflect.Interface:
		return c.encodeInterface(node, t), nil
	case node.Kind == avro.Union:
		return c.encodeUnion(node, t)
	case node.Kind == avro.Null && canBeNil(t):
		return func(dst []byte, p unsafe.Pointer, _ int) ([]byte, error) {
			if !isNil(p) {
				return dst, wire.Errorf("Avro type null takes only nil")
			}
			return dst, nil
		}, nil
	case isPointer(t):
		elem, err := c.compile(node, t.Elem())
		return encodePointer(node, elem), err
	case node.Kind == avro.Record && t.Kind() == reflect.Struct:
		if methods := generatedFor(t, node); methods != nil {
			return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
				return bind(methods, p).AppendAvro(dst, depth)
			}, nil
		}
		return c.encodeStruct(node, t)
	case node.Kind == avro.Record && isGenericMap(t):
		return c.encodeGenericRecord(node), nil
	case node.Kind == avro.Array && t.Kind() == reflect.Slice:
		return c.encodeArray(node, t)
	case node.Kind == avro.Map && isStringMap(t):
		return c.encodeMap(node, t)
	}
	if encode := encodeScalar(node, t); encode != nil {
		return encode, nil
	}
	return nil, mismatch(node, t)
}

func encodePointer(node *avro.Node, elem encodeFunc) encodeFunc {
	return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		if isNil(p) {
			return appendNil(dst, node)
		}
		return elem(dst, *(*unsafe.Pointer)(p), depth)
	}
}

// nullBranch returns the index of a union's null branch, or -1.
func nullBranch(node *avro.Node) int {
	return slices.IndexFunc(node.Branches, func(branch *avro.Node) bool { return branch.Kind == avro.Null })
}

func appendNil(dst []byte, node *avro.Node) ([]byte, error) {
	if index := nullBranch(node); index >= 0 {
		return wire.AppendLong(dst, int64(index)), nil
	}
	if node.Kind != avro.Null {
		return dst, wire.Errorf("nil does not fit Avro type %s", describe(node))
	}
	return dst, nil
}

func (c *encoders) encodeArray(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	item, err := c.compile(node.Elem, t.Elem())
	size := t.Elem().Size()
	return func(dst []byte, p unsafe.Pointer, depth int) (_ []byte, err error) {
		if depth <= 0 {
			return dst, wire.TooDeep()
		}
		items := (*sliceHeader)(p)
		dst = wire.AppendCount(dst, items.len)
		for i := range items.len {
			if dst, err = item(dst, unsafe.Add(items.data, uintptr(i)*size), depth-1); err != nil {
				return dst, wire.InItem(err, i)
			}
		}
		return append(dst, 0), nil
	}, err
}

func (c *encoders) encodeMap(node *avro.Node, t reflect.Type) (encodeFunc, error) {
	if t.Key() == stringType && t.Elem() == stringType && node.Elem.Kind == avro.String {
		return encodeStringMap, nil
	}
	encodeValue, err := c.compile(node.Elem, t.Elem())
	return func(dst []byte, p unsafe.Pointer, depth int) (_ []byte, err error) {
		if depth <= 0 {
			return dst, wire.TooDeep()
		}
		entries := valueAt(t, p)
		if entries.Len() == 0 {
			return append(dst, 0), nil
		}
		dst = wire.AppendLong(dst, int64(entries.Len()))
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem())
		for entry := entries.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			value.Elem().SetIterValue(entry)
			if dst, err = encodeValue(wire.AppendString(dst, key.String()), value.UnsafePointer(), depth-1); err != nil {
				return dst, wire.InKey(err, key.String())
			}
		}
		return append(dst, 0), nil
	}, err
}

func encodeStringMap(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
	if depth <= 0 {
		return dst, wire.TooDeep()
	}
	entries := *(*map[string]string)(p)
	dst = wire.AppendCount(dst, len(entries))
	for key, value := range entries {
		dst = wire.AppendString(wire.AppendString(dst, key), value)
	}
	return append(dst, 0), nil
}

func (c *encoders) encodeInterface(node *avro.Node, t reflect.Type) encodeFunc {
	dynamic := c.dynamic(node)
	if t.NumMethod() == 0 {
		return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
			return dynamic.encode(dst, *(*any)(p), depth)
		}
	}
	return func(dst []byte, p unsafe.Pointer, depth int) ([]byte, error) {
		return dynamic.encode(dst, valueAt(t, p).Interface(), depth)
	}
}

// dynamicEncoder encodes interface values as one Avro type, with a plan for
// each Go type that it has met.
type dynamicEncoder struct {
	compiler *encoders
	node     *avro.Node
	met      atomic.Pointer[dynamicPlan]
}

type dynamicPlan struct {
	typ    reflect.Type
	encode encodeFunc
	// inline says that an interface holds the value, not a pointer to it.
	inline bool
	next   *dynamicPlan
}

func (c *encoders) dynamic(node *avro.Node) *dynamicEncoder {
	return &dynamicEncoder{compiler: c, node: node}
}

func (d *dynamicEncoder) encode(dst []byte, value any, depth int) ([]byte, error) {
	if value == nil {
		return appendNil(dst, d.node)
	}
	plan := d.planFor(reflect.TypeOf(value))
	if plan.inline {
		word := dataWord(value)
		return plan.encode(dst, unsafe.Pointer(&word), depth)
	}
	return plan.encode(dst, dataWord(value), depth)
}

func (d *dynamicEncoder) planFor(t reflect.Type) *dynamicPlan {
	first := d.met.Load()
	for plan := first; plan != nil; plan = plan.next {
		if plan.typ == t {
			return plan
		}
	}
	plan := &dynamicPlan{typ: t, inline: dataWord(reflect.Zero(t).Interface()) == nil, next: first}
	// The encoder of a type that does not fit returns the same error.
	plan.encode, _ = d.compiler.lockAndCompile(d.node, t)
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Interface {
		plan.encode = failToEncode(mismatch(d.node, t)) // It could point to itself.
	}
	d.met.CompareAndSwap(first, plan)
	return plan
}

// dataWord returns the second word of an interface value, which is always a
// pointer: to the value, or the value itself if its type is shaped like a
// pointer. planFor tells the two apart by the word of the type's zero value.
// Encoders only read through it.
func dataWord(value any) unsafe.Pointer { return (*[2]unsafe.Pointer)(unsafe.Pointer(&value))[1] }
