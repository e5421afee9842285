package avrocodec

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/kanon/kanon/schemas/avro/wire"
)

// A decoder overwrites all that it has a value for. What it has none for, such as a
// null or a Go field that the schema lacks, is zero already in a new value. This file
// holds the steps that make it zero in a reused one.

// clear returns the decoder that makes a t zero.
func (c *decoders) clear(t reflect.Type) decodeFunc {
	switch {
	case !c.reuse:
		return decodeNothing
	case t.Kind() == reflect.Pointer:
		return func(_ *wire.Reader, p unsafe.Pointer) error {
			*(*unsafe.Pointer)(p) = nil
			return nil
		}
	}
	return func(_ *wire.Reader, p unsafe.Pointer) error {
		valueAt(t, p).SetZero()
		return nil
	}
}

// clearExcept returns a decoder of the struct t that makes all its fields zero but
// the kept ones, and then runs decode. A kept field is given by its index, which
// leads through any embedded structs.
func (c *decoders) clearExcept(t reflect.Type, kept [][]int, decode decodeFunc) decodeFunc {
	if !c.reuse {
		return decode
	}
	others := c.otherFields(t, 0, kept)
	if len(others) == 0 {
		return decode
	}
	return func(r *wire.Reader, p unsafe.Pointer) error {
		for _, field := range others {
			_ = field.decode(r, unsafe.Add(p, field.offset)) // Clearing cannot fail.
		}
		return decode(r, p)
	}
}

// otherFields returns the steps that clear what is not kept of a struct that lies at
// an offset. An embedded pointer is cleared with all that is behind it.
func (c *decoders) otherFields(t reflect.Type, offset uintptr, kept [][]int) []fieldDecoder {
	var others []fieldDecoder
	for field := range t.Fields() {
		var within [][]int
		for _, index := range kept {
			if index[0] == field.Index[0] {
				within = append(within, index[1:])
			}
		}
		switch {
		case slices.ContainsFunc(within, func(index []int) bool { return len(index) == 0 }):
		case len(within) > 0 && field.Type.Kind() == reflect.Struct:
			others = append(others, c.otherFields(field.Type, offset+field.Offset, within)...)
		default:
			others = append(others, fieldDecoder{offset: offset + field.Offset, decode: c.clear(field.Type)})
		}
	}
	return others
}
