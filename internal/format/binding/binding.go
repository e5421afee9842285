// Package binding is the contract between the record path, which frames records
// and talks to the registry, and the packages that encode and decode them.
package binding

import (
	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
)

// Local describes the schema of a Go type.
type Local struct {
	Format schemas.Format
	// Formats, if not nil, stands in for Format when a type without a schema
	// takes whichever format the registered schema has.
	Formats func(schemas.Type) (schemas.Format, error)
	// Derive gives the type's schema if no option does. It may be nil. A
	// reference with a Source and no Version is registered or looked up, depth
	// first, under its Subject, or under its Name if it has no Subject.
	Derive func() (schemas.Source, error)
	// Fallback gives the schema of Derive in a form that more registries take.
	// It is nil if there is no such form.
	Fallback func() schemas.Source
	// Reprinted says that Derive prints its text from a compiled form. The text that
	// the author wrote and registered is then spelled differently, and is recognized
	// by its normalized form.
	Reprinted bool
	// Message is the argument of Schema.Codec. Without a schema, it is also
	// the record name.
	Message string
}

// Encoder binds a Go type to a serializer.
type Encoder[T any] struct {
	Local
	// Checker compares the local schema with one chosen by ID or as the latest.
	Checker compat.Checker
	// Validates says that each body must pass the codec's Validate. Where rules run,
	// the record path does that after them, and tells Plan by Encoding.Ruled.
	Validates bool
	// Plan runs once for each topic. If the local schema needs no registry, it
	// first runs in the constructor, with that schema as the target.
	Plan func(Encoding) (Encode[T], error)
}

// Encoding is what an Encoder plans for.
type Encoding struct {
	// Local is the Go type's schema, or nil if it has none.
	Local schemas.Schema
	// Target is the schema whose ID the frame carries. It is Local itself
	// unless their identities differ.
	Target schemas.Schema
	// Codec is Target's codec for the message.
	Codec  schemas.Codec
	Limits schemas.Limits
	// Ruled says that rules may still change the body, so that it is too early to
	// validate it.
	Ruled bool
}

// Encode appends the body of a value that is not nil, without the selector. It
// must be safe for concurrent use. Its errors are reported as bad records.
type Encode[T any] = func(dst []byte, value *T) ([]byte, error)

// Decoder binds a Go type to a deserializer.
type Decoder[T any] struct {
	Local
	// ChecksName says that a Decode gives an OtherType for a record of another
	// name. Among several event types, those that do are tried in turn on records
	// whose schema has no single name, such as an Avro union.
	ChecksName bool
	// Borrows says that a Decode takes a T that is not zero, overwrites all of it, and
	// may leave it referring to the body.
	Borrows bool
	// Plan runs once for each topic, writer schema and selector. Its error
	// means that no such record can be read, and is remembered. If the local
	// schema needs no registry, it first runs in the constructor, with that
	// schema as the writer.
	Plan func(Decoding) (Decode[T], error)
}

// Decoding is what a Decoder plans for.
type Decoding struct {
	// Local is the Go type's schema, or nil if it has none.
	Local schemas.Schema
	// Latest is the reader schema under UseLatest, and otherwise nil.
	Latest schemas.Schema
	Writer schemas.Schema
	// Codec is Writer's codec for the frame's selector.
	Codec  schemas.Codec
	Limits schemas.Limits
}

// Decode fills into. Unless its Decoder borrows, into is the zero T and keeps no
// reference to body. It must be safe for concurrent use. Its errors are reported as
// bad records.
type Decode[T any] = func(body []byte, into *T) error

// OtherType is the error of a Decode for a record that is not meant for its Go
// type, as opposed to one that is damaged.
type OtherType struct{ Reason error }

func (e OtherType) Error() string { return e.Reason.Error() }
func (e OtherType) Unwrap() error { return e.Reason }
