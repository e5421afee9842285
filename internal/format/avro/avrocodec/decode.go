package avrocodec

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// decodeFunc reads a value into the memory that p points to, which is zero unless
// the decoder was compiled for reuse. It returns the reader's error, if there is
// one, with the place added.
type decodeFunc func(r *wire.Reader, p unsafe.Pointer) error

// decoders compiles the decoders of one resolution.
type decoders struct {
	plans map[decodeKey]*decodePlan
	skips map[*avro.Node]*decodePlan
	// own holds the plans by which a reader's type reads its own encoding.
	own      map[*avro.Node]*avro.Plan
	unions   map[*avro.Node]unionCensus
	minBytes MinBytes
	types    Types

	allowGenerated, usedGenerated bool
	// reuse says that the memory to decode into may hold an earlier value.
	reuse bool
}

type decodeKey struct {
	plan *avro.Plan
	typ  reflect.Type
}

type decodePlan struct {
	decode decodeFunc // nil while it is being compiled
	err    error
}

// ready returns a decoder that works even if the plan is still being compiled.
func (d *decodePlan) ready() decodeFunc {
	if d.decode != nil {
		return d.decode
	}
	return func(r *wire.Reader, p unsafe.Pointer) error { return d.decode(r, p) }
}

func newDecoders(types Types, allowGenerated bool) *decoders {
	return &decoders{
		plans:          map[decodeKey]*decodePlan{},
		skips:          map[*avro.Node]*decodePlan{},
		own:            map[*avro.Node]*avro.Plan{},
		unions:         map[*avro.Node]unionCensus{},
		minBytes:       MinBytes{},
		types:          types,
		allowGenerated: allowGenerated,
	}
}

// compile returns a decoder even with an error: one that returns that error.
func (c *decoders) compile(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	key := decodeKey{plan, t}
	compiled := c.plans[key]
	if compiled == nil {
		compiled = &decodePlan{}
		c.plans[key] = compiled
		compiled.decode, compiled.err = c.build(plan, t)
		if compiled.err != nil {
			compiled.decode = failToDecode(compiled.err)
		}
	}
	return compiled.ready(), compiled.err
}

func failToDecode(err error) decodeFunc {
	return func(*wire.Reader, unsafe.Pointer) error { return err }
}

func decodeNothing(*wire.Reader, unsafe.Pointer) error { return nil }

func (c *decoders) build(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	switch kind := plan.Reader.Kind; {
	case plan.Problem != "":
		return failToDecode(wire.Errorf("%s", plan.Problem)), nil
	case plan.Writer.Kind == avro.Union:
		return c.decodeWriterUnion(plan, t)
	case plan.Writer.Kind == avro.Null:
		return c.clear(t), nil
	case kind == avro.Union:
		return c.decodeReaderBranch(plan, t)
	case t.Kind() == reflect.Interface:
		return c.decodeInterface(plan, t)
	case t == ratPointerType && logicalType(plan.Reader) == t:
		return decodeScalar(plan, t), nil
	case isPointer(t):
		return c.decodePointer(plan, t)
	case kind == avro.Record && t.Kind() == reflect.Struct:
		return c.decodeStruct(plan, t)
	case kind == avro.Record && isGenericMap(t):
		return c.decodeGenericRecord(plan)
	case kind == avro.Array && t.Kind() == reflect.Slice:
		return c.decodeArray(plan, t)
	case kind == avro.Map && isStringMap(t):
		return c.decodeMap(plan, t)
	}
	if decode := decodeScalar(plan, t); decode != nil {
		return decode, nil
	}
	return nil, mismatch(plan.Reader, t)
}

func (c *decoders) decodePointer(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	elemType, size := t.Elem(), int(t.Elem().Size())
	elem, err := c.compile(plan, elemType)
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Charge(size) {
			return r.Err()
		}
		if isNil(p) {
			*(*unsafe.Pointer)(p) = reflect.New(elemType).UnsafePointer()
		}
		return elem(r, *(*unsafe.Pointer)(p))
	}, err
}

// decodeArray is wire.RefillArray for a type that is known only at run time.
func (c *decoders) decodeArray(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	item, err := c.compile(plan.Elem, t.Elem())
	size, minBytes := int(t.Elem().Size()), c.minBytes.Of(plan.Writer.Elem)
	empty, clearItem := reflect.MakeSlice(t, 0, 0).UnsafePointer(), c.clear(t.Elem())
	// An earlier record may have had bytes here, which are a part of its input.
	mayBeInput := isByteSlice(t)
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Enter() {
			return r.Err()
		}
		items, count := (*sliceHeader)(p), r.Block(minBytes, size)
		if items.data == nil || mayBeInput || !r.KeepsArray(items.cap, count, size) {
			*items = sliceHeader{data: empty}
		}
		oldLength := items.len
		items.len = 0
		for capacity := count; count > 0; count, capacity = r.Grow(items.len, capacity, minBytes, size) {
			if items.len+count > items.cap {
				valueAt(t, p).Grow(capacity - items.len)
			}
			for range count {
				if err := item(r, unsafe.Add(items.data, items.len*size)); err != nil {
					return wire.InItem(err, items.len)
				}
				items.len++
			}
		}
		for i := items.len; i < oldLength; i++ {
			_ = clearItem(r, unsafe.Add(items.data, i*size)) // Clearing cannot fail.
		}
		r.Leave()
		return r.Err()
	}, err
}

// mapEntry holds a key and a value on their way into a map.
type mapEntry struct{ key, value reflect.Value }

// decodeMap is wire.RefillMap for a type that is known only at run time.
func (c *decoders) decodeMap(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	decodeValue, err := c.compile(plan.Elem, t.Elem())
	if t.Key() == stringType && t.Elem() == stringType && decodeOpcode(plan.Elem, stringType) == opString {
		return decodeStringMap, nil
	}
	base, each := wire.MapMemory(int(t.Elem().Size()))
	minBytes := 1 + c.minBytes.Of(plan.Writer.Elem)
	// The entries in the pool are zero.
	pool := &sync.Pool{New: func() any { return &mapEntry{reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()} }}
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Enter() || !r.Charge(base+each) {
			return r.Err()
		}
		entries, count := valueAt(t, p), r.Block(minBytes, each)
		if !entries.IsNil() && r.KeepsMap(entries.Len(), count, each) {
			entries.Clear()
		} else {
			entries.Set(reflect.MakeMapWithSize(t, count))
		}
		entry := pool.Get().(*mapEntry)
		for ; count > 0; count = r.Block(minBytes, each) {
			for range count {
				entry.key.SetString(r.Text())
				if r.Err() != nil {
					return r.Err()
				}
				if err := decodeValue(r, unsafe.Pointer(entry.value.UnsafeAddr())); err != nil {
					return wire.InKey(err, entry.key.String())
				}
				entries.SetMapIndex(entry.key, entry.value)
				entry.value.SetZero()
			}
		}
		entry.key.SetZero()
		pool.Put(entry)
		r.Leave()
		return r.Err()
	}, err
}

func decodeStringMap(r *wire.Reader, p unsafe.Pointer) error {
	entries := (*map[string]string)(p)
	*entries = wire.RefillMap(r, *entries, 1, r.Text)
	return r.Err()
}

// decodeInterface gives a record its registered type, and anything else its
// generic one.
func (c *decoders) decodeInterface(plan *avro.Plan, t reflect.Type) (decodeFunc, error) {
	concrete := c.types[plan.Reader.Name]
	if concrete == nil {
		concrete = genericType(plan.Reader)
	}
	if !concrete.Implements(t) {
		return nil, wire.Errorf("no Go type that is a %v is registered for Avro type %s", t, describe(plan.Reader))
	}
	decode, err := c.compile(plan, concrete)
	size := 2 * int(concrete.Size())
	return func(r *wire.Reader, p unsafe.Pointer) error {
		if !r.Charge(size) {
			return r.Err()
		}
		value := reflect.New(concrete)
		if err := decode(r, value.UnsafePointer()); err != nil {
			return err
		}
		if t == anyType {
			*(*any)(p) = value.Elem().Interface()
		} else {
			valueAt(t, p).Set(value.Elem())
		}
		return nil
	}, err
}
