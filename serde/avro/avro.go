// Package avro serializes Go values as Avro records in Confluent's framing.
//
// The type parameter chooses among three modes:
//
//   - A type written by "kanon gen" brings its schema and its own encoder and
//     decoder, and is the fastest.
//   - Any other struct is mapped by its `avro:"name"` tags, as in hamba/avro. Its
//     schema comes from [serde.Schema], or is derived from the type.
//   - map[string]any and any hold generic values, of any schema.
//
// Every mode reads records of any writer schema that resolves against its own.
// A value that does not fit gives a *schemas.RecordError that names the field.
package avro

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	avrocompat "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	avroschema "github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
	"github.com/kanon/kanon/serde"
)

// Duration is the Go type of Avro's logical type "duration".
type Duration = wire.Duration

type config struct {
	types          avrocodec.Types
	refuseTrailing bool
	strict         bool
	borrow         bool
}

// RefuseTrailing makes bytes after a record an error. A deserializer otherwise
// ignores them, as Confluent's do.
func RefuseTrailing() serde.Option {
	return binding.Option(func(c *config) { c.refuseTrailing = true })
}

// Strict makes a serializer refuse what it would otherwise write without a word: a
// string that is not UTF-8 or a uuid that is none, on which readers in other languages
// fail, and a struct field or map entry that the schema has no field for, as after
// a misspelt tag. Tag a field `avro:"-"` to leave it out on purpose.
func Strict() serde.Option { return binding.Option(func(c *config) { c.strict = true }) }

// BorrowInput makes a deserializer copy and allocate as little as it can, for a
// consumer that is done with one record before it reads the next.
//
// The strings, map keys and byte slices of a value are then parts of the input. The
// input must not change while the program uses any of them, and they keep all of it
// in memory. Use strings.Clone or bytes.Clone for what must last longer.
//
// DeserializeInto and DeserializeRecordInto also write into the slices, maps and
// pointers that the value holds already, so nothing else may still use those. The
// result equals that of decoding into a new value, and after a bad record it is the
// zero value. A value may be reused even if its earlier input has changed since.
func BorrowInput() serde.Option { return binding.Option(func(c *config) { c.borrow = true }) }

// Type makes T stand for the named Avro type, given by its full name, wherever
// an interface holds it: in a field of type any, or in a Deserializer[any].
func Type[T any](name string) serde.Option {
	return binding.Option(func(c *config) { c.types[name] = reflect.TypeFor[T]() })
}

// SchemaOf returns the schema that a serializer of T registers if it is given
// none: what T's AvroSchema method returns, or else one derived from T.
func SchemaOf[T any]() (string, error) {
	t := reflect.TypeFor[T]()
	if text, ok := avrocodec.OwnSchema(t); ok {
		return text, nil
	}
	text, err := avrocodec.Derive(t)
	if err != nil {
		return "", fmt.Errorf("deriving an Avro schema for %v: %w", t, err)
	}
	return text, nil
}

// NewSerializer returns a serializer of T. It fails if T cannot fit its schema.
func NewSerializer[T any](client *serde.Client, options ...serde.Option) (*serde.Serializer[T], error) {
	c := config{types: avrocodec.Types{}}
	settings, err := binding.Read(&c, options)
	if err != nil {
		return nil, err
	}
	// A schema chosen in the registry needs no derived one beside it: planning
	// checks the type itself against it.
	local := describe[T](settings.Choice == binding.Register || settings.Choice == binding.Lookup)
	plan := func(e binding.Encoding) (binding.Encode[T], error) {
		types, t := maps.Clone(c.types), reflect.TypeFor[T]()
		if avrocodec.IsRecord(t) {
			// This picks the branch if the target is a union of event types.
			types[recordName(settings, e.Local, local)] = t
		}
		target, newEncoder := e.Target.(*avroschema.Schema), avrocodec.NewEncoder[T]
		if c.strict {
			newEncoder = avrocodec.NewStrictEncoder[T]
		}
		encoder, err := newEncoder(target, types)
		if err != nil {
			return nil, err
		}
		if c.strict {
			return avrocodec.CheckingStrings(target, encoder.Append), nil
		}
		return encoder.Append, nil
	}
	return serde.BindSerializer(client, settings, binding.Encoder[T]{Local: local, Checker: avrocompat.Checker{}, Plan: plan})
}

// NewDeserializer returns a deserializer of T. If T has no schema, each record
// is read with the one that wrote it, and fields are matched by name.
func NewDeserializer[T any](client *serde.Client, options ...serde.Option) (*serde.Deserializer[T], error) {
	c := config{types: avrocodec.Types{}}
	settings, err := binding.Read(&c, options)
	if err != nil {
		return nil, err
	}
	local, isRecord := describe[T](false), avrocodec.IsRecord(reflect.TypeFor[T]())
	newDecoder := avrocodec.NewDecoder[T]
	if c.borrow {
		newDecoder = avrocodec.NewBorrowingDecoder[T]
	}
	plan := func(d binding.Decoding) (binding.Decode[T], error) {
		reader, writer := cmp.Or(d.Latest, d.Local, d.Writer).(*avroschema.Schema), d.Writer.(*avroschema.Schema)
		resolve := func() (binding.Decode[T], error) {
			decoder, err := newDecoder(reader, writer, c.types)
			if err != nil {
				return nil, err
			}
			decoder.RefuseTrailing = c.refuseTrailing
			return decoder.Decode, nil
		}
		if !isRecord {
			return resolve()
		}
		return avrocodec.OnlyRecord(recordName(settings, d.Local, local), reader.Root(), writer.Root(), resolve)
	}
	return serde.BindDeserializer(client, settings, binding.Decoder[T]{Local: local, ChecksName: isRecord, Borrows: c.borrow, Plan: plan})
}

// describe gives T the schema that it states or, if asked to, a derived one.
func describe[T any](derive bool) binding.Local {
	t := reflect.TypeFor[T]()
	local := binding.Local{Format: avroschema.Format{}}
	if avrocodec.IsRecord(t) {
		local.Message = avrocodec.RecordName(t)
	}
	generic := t == reflect.TypeFor[any]() || t == reflect.TypeFor[map[string]any]()
	if _, stated := avrocodec.OwnSchema(t); stated || derive && !generic {
		local.Derive = func() (schemas.Source, error) {
			text, err := SchemaOf[T]()
			return schemas.Source{Text: text}, err
		}
	}
	return local
}

func recordName(settings binding.Settings, schema schemas.Schema, local binding.Local) string {
	if schema == nil {
		return cmp.Or(settings.Name, local.Message)
	}
	// A stated union of one record, such as a nullable one, names it too.
	records := slices.DeleteFunc(slices.Clone(schema.(*avroschema.Schema).Root().Branches),
		func(branch *avroschema.Node) bool { return branch.Kind != avroschema.Record })
	if len(records) == 1 {
		return cmp.Or(settings.Name, records[0].Name)
	}
	return cmp.Or(settings.Name, schema.Name(), local.Message)
}
