package avrocodec

import (
	"reflect"

	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
)

// DecodeInto is a Decoder for a type that a test builds at run time. It fills what
// the pointer points to.
func DecodeInto(pointer reflect.Value, reader, writer *avro.Schema, body []byte, borrows bool) error {
	resolver, err := avro.NewResolver(reader, writer)
	if err != nil {
		return err
	}
	compiler, r := newDecoders(nil, true), wire.NewReader(body, reader.Limits())
	if borrows {
		compiler.reuse = true
		r.Borrow()
	}
	decode, _ := compiler.compile(resolver.Plan(), pointer.Type().Elem()) // The decoder returns the error too.
	return decode(&r, pointer.UnsafePointer())
}
