package avrocodec

import (
	"encoding/binary"
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// Types maps the full names of records to the Go types that stand for them in
// interface values.
type Types map[string]reflect.Type

// Encoder writes values as the Kafka bodies of one schema. It is safe for
// concurrent use.
type Encoder[T any] struct {
	encode encodeFunc
	depth  int
	// bare is set for top-level bytes, which go without their length.
	bare bool
}

// NewEncoder plans for T, and fails if no T can fit the schema. Like all errors
// of this package that concern a value, its error is a *schemas.RecordError.
func NewEncoder[T any](schema *avro.Schema, types Types) (*Encoder[T], error) {
	return newEncoder[T](schema, types, false)
}

// NewStrictEncoder is NewEncoder, but refuses a struct field or a map entry that the
// schema has no field for, instead of leaving it out.
func NewStrictEncoder[T any](schema *avro.Schema, types Types) (*Encoder[T], error) {
	return newEncoder[T](schema, types, true)
}

func newEncoder[T any](schema *avro.Schema, types Types, strict bool) (*Encoder[T], error) {
	compiler := &encoders{strict: strict, plans: map[encodeKey]*encodePlan{}, names: map[reflect.Type]string{}}
	for name, t := range types {
		compiler.names[indirect(t)] = name
	}
	encode, err := compiler.lockAndCompile(schema.Root(), reflect.TypeFor[T]())
	if err != nil {
		return nil, err
	}
	return &Encoder[T]{
		encode: encode,
		depth:  schema.Limits().WithDefaults().RecordDepth,
		bare:   schema.Root().Kind == avro.Bytes,
	}, nil
}

// Append appends the body of *value. On an error it returns dst as it was.
func (e *Encoder[T]) Append(dst []byte, value *T) ([]byte, error) {
	out, err := e.encode(dst, unsafe.Pointer(value), e.depth)
	if err != nil {
		return dst, err
	}
	if e.bare {
		_, lengthSize := binary.Varint(out[len(dst):])
		out = append(out[:len(dst)], out[len(dst)+lengthSize:]...)
	}
	return out, nil
}

// Decoder reads the Kafka bodies of one writer schema. It is safe for
// concurrent use.
type Decoder[T any] struct {
	// RefuseTrailing makes bytes after the record an error.
	RefuseTrailing bool

	decode decodeFunc
	// explain is set if decode runs generated code, whose errors name no field.
	explain func() (decodeFunc, error)
	limits  schemas.Limits
	bare    bool
	borrows bool
}

// NewDecoder plans to read what writer wrote as reader, which may be writer
// too, sees it. The reader's limits apply.
func NewDecoder[T any](reader, writer *avro.Schema, types Types) (*Decoder[T], error) {
	return newDecoder[T](reader, writer, types, false)
}

// NewBorrowingDecoder is NewDecoder, but its Decode takes a value that is not zero
// and uses that value's memory again, and makes strings and bytes parts of the body.
func NewBorrowingDecoder[T any](reader, writer *avro.Schema, types Types) (*Decoder[T], error) {
	return newDecoder[T](reader, writer, types, true)
}

func newDecoder[T any](reader, writer *avro.Schema, types Types, borrows bool) (*Decoder[T], error) {
	resolver, err := avro.NewResolver(reader, writer)
	if err != nil {
		return nil, err
	}
	if err := certainProblem(resolver.Plan(), map[*avro.Plan]bool{}); err != nil {
		return nil, err
	}
	d := &Decoder[T]{limits: reader.Limits().WithDefaults(), bare: writer.Root().Kind == avro.Bytes, borrows: borrows}
	compiler := newDecoders(types, true)
	compiler.reuse = borrows
	if d.decode, err = compiler.compile(resolver.Plan(), reflect.TypeFor[T]()); err != nil {
		return nil, err
	}
	if compiler.usedGenerated {
		d.explain = sync.OnceValues(func() (decodeFunc, error) {
			return newDecoders(types, false).compile(resolver.Plan(), reflect.TypeFor[T]())
		})
	}
	return d, nil
}

// certainProblem finds a fault of resolution that every record would meet.
func certainProblem(plan *avro.Plan, seen map[*avro.Plan]bool) error {
	if plan == nil || seen[plan] {
		return nil
	}
	seen[plan] = true
	if plan.Problem != "" {
		return wire.Errorf("%s", plan.Problem)
	}
	for _, field := range plan.Fields {
		if err := certainProblem(field.Plan, seen); err != nil {
			return wire.InField(err, plan.Reader.Fields[field.Index].Name)
		}
	}
	return nil
}

// Decode reads the record in body into *value, which is zero after an error. Unless
// the decoder borrows, the value must be zero before, and shares no memory with body.
func (d *Decoder[T]) Decode(body []byte, value *T) error {
	if d.bare {
		body = wire.AppendBytes(nil, body)
	}
	err := d.run(d.decode, &d.limits, body, value)
	if err == nil {
		return nil
	}
	if d.explain != nil {
		err = d.locate(err, body, value)
	}
	*value = *new(T)
	return err
}

// locate finds the field of a generated decoder's error by decoding again
// without generated code. So that a bad record costs little more than a good
// one, it gives up at a share of the memory limit.
func (d *Decoder[T]) locate(err error, body []byte, value *T) error {
	decode, failed := d.explain()
	if failed != nil {
		return err
	}
	limits := d.limits
	limits.RecordBytes = limits.RecordBytes/8 + 1
	*value = *new(T)
	first, _ := errors.AsType[*schemas.RecordError](err)
	again, _ := errors.AsType[*schemas.RecordError](d.run(decode, &limits, body, value))
	if first == nil || again == nil || first.Message != again.Message {
		return err
	}
	return again
}

var readers = sync.Pool{New: func() any { return new(wire.Reader) }}

func (d *Decoder[T]) run(decode decodeFunc, limits *schemas.Limits, body []byte, value *T) error {
	r := readers.Get().(*wire.Reader)
	r.Reset(body, limits)
	if d.borrows {
		r.Borrow()
	}
	err := decode(r, unsafe.Pointer(value))
	if d.RefuseTrailing && err == nil && len(r.Rest()) > 0 {
		err = wire.Errorf("%d bytes follow the record", len(r.Rest()))
	}
	r.Reset(nil, limits) // The pool must not keep the body alive.
	readers.Put(r)
	return err
}
