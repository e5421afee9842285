// Package hamba puts the codec of github.com/hamba/avro/v2 on Kanon's framing
// and cache, so that a program keeps its schemas, avrogen types and codec
// configuration. Kanon validates and resolves each record before hamba sees it.
//
// The local schema is that of serde.Schema, or else of the Schema option, or else
// of the Schema method that avrogen gives a type. A deserializer without one
// reads each record by its writer's schema.
package hamba

import (
	"cmp"
	"fmt"
	"sync"

	hamba "github.com/hamba/avro/v2"

	rules "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/schemas/avro/wire"
	"github.com/kanon/kanon/serde"
)

// valueWeight is how many times more memory hamba takes for a decoded value
// than the resolver counts for it.
const valueWeight = 8

type config struct {
	api            hamba.API
	schema         hamba.Schema
	refuseTrailing bool
	strict         bool
}

// Config sets the codec's configuration, by default hamba's DefaultConfig.
func Config(api hamba.API) serde.Option { return binding.Option(func(c *config) { c.api = api }) }

// Schema sets the local schema to one that hamba has parsed or built. Its parser
// rounds whole defaults beyond 2^53; serde.Schema takes the text as it is.
func Schema(schema hamba.Schema) serde.Option {
	return binding.Option(func(c *config) { c.schema = schema })
}

// RefuseTrailing makes bytes after a record's datum an error.
func RefuseTrailing() serde.Option {
	return binding.Option(func(c *config) { c.refuseTrailing = true })
}

// Strict makes a serializer refuse a string that is not UTF-8 and a uuid that is none,
// on which readers in other languages fail.
func Strict() serde.Option { return binding.Option(func(c *config) { c.strict = true }) }

// NewSerializer returns a serializer that encodes values of T with hamba.
func NewSerializer[T any](client *serde.Client, options ...serde.Option) (*serde.Serializer[T], error) {
	c := config{api: hamba.DefaultConfig}
	settings, err := binding.Read(&c, options)
	if err != nil {
		return nil, err
	}
	return serde.BindSerializer(client, settings, binding.Encoder[T]{
		Local:   local[T](c),
		Checker: rules.Checker{},
		Plan: func(e binding.Encoding) (binding.Encode[T], error) {
			encode, err := encoder[T](c, e)
			if c.strict && err == nil {
				encode = avrocodec.CheckingStrings(e.Target.(*avro.Schema), encode)
			}
			return encode, err
		},
	})
}

// NewDeserializer returns a deserializer that decodes values of T with hamba.
func NewDeserializer[T any](client *serde.Client, options ...serde.Option) (*serde.Deserializer[T], error) {
	c := config{api: hamba.DefaultConfig}
	settings, err := binding.Read(&c, options)
	if err != nil {
		return nil, err
	}
	return serde.BindDeserializer(client, settings, binding.Decoder[T]{
		Local:      local[T](c),
		ChecksName: true,
		Plan:       func(d binding.Decoding) (binding.Decode[T], error) { return decoder[T](c, d) },
	})
}

func local[T any](c config) binding.Local {
	schema := c.schema
	if generated, ok := any(new(T)).(interface{ Schema() hamba.Schema }); ok && schema == nil {
		schema = generated.Schema()
	}
	if schema == nil {
		return binding.Local{Format: avro.Format{}}
	}
	return binding.Local{Format: avro.Format{}, Derive: func() (schemas.Source, error) { return sourceOf(schema) }}
}

// contain turns a panic in hamba into an error.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("hamba/avro panicked: %v", cause)
	}
}

func encoder[T any](c config, e binding.Encoding) (binding.Encode[T], error) {
	own, target := cmp.Or(e.Local, e.Target).(*avro.Schema), e.Target.(*avro.Schema)
	schema, err := parse(own, true)
	if err != nil {
		return nil, err
	}
	resolver, err := avro.NewResolver(target, own)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, value *T) (_ []byte, err error) {
		defer contain(&err)
		datum, err := c.api.Marshal(schema, *value)
		if err != nil {
			return dst, err
		}
		out, err := resolver.Append(dst, datum)
		if err == nil && target.Root().Kind == avro.Bytes {
			r := wire.NewReader(out[len(dst):], e.Limits)
			out = append(out[:len(dst)], r.View()...)
		}
		return out, err
	}, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func decoder[T any](c config, d binding.Decoding) (binding.Decode[T], error) {
	reader := cmp.Or(d.Local, d.Latest, d.Writer).(*avro.Schema)
	resolve := func() (binding.Decode[T], error) { return resolvingDecoder[T](c, d, reader) }
	if reader.Name() == "" {
		return resolve()
	}
	return avrocodec.OnlyRecord(reader.Name(), reader.Root(), d.Writer.(*avro.Schema).Root(), resolve)
}

func resolvingDecoder[T any](c config, d binding.Decoding, reader *avro.Schema) (binding.Decode[T], error) {
	schema, err := parse(reader, false)
	if err != nil {
		return nil, err
	}
	resolvers, err := resolversOf(d)
	if err != nil {
		return nil, err
	}
	writer := d.Writer.(*avro.Schema).Root()
	return func(body []byte, into *T) (err error) {
		defer contain(&err)
		if c.refuseTrailing {
			if err := d.Codec.Validate(body); err != nil {
				return err
			}
		}
		if writer.Kind == avro.Bytes {
			body = wire.AppendBytes(nil, body)
		}
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = (*buffer)[:0]
		for _, resolver := range resolvers {
			start := len(*buffer)
			if *buffer, err = resolver.Append(*buffer, body); err != nil {
				return err
			}
			body = (*buffer)[start:]
		}
		return c.api.Unmarshal(schema, body, into)
	}, nil
}

// resolversOf leads from the writer's schema through the latest to the local one.
func resolversOf(d binding.Decoding) ([]*avro.Resolver, error) {
	limits := d.Limits.WithDefaults()
	limits.RecordBytes = max(limits.RecordBytes/valueWeight, 1)
	writer, err := avro.Format{}.Parse(d.Writer.Source(), schemas.ParseOptions{Lenient: true, Limits: limits})
	if err != nil {
		return nil, err
	}
	var resolvers []*avro.Resolver
	for _, reader := range []schemas.Schema{d.Latest, cmp.Or(d.Local, d.Latest, d.Writer)} {
		if reader == nil || reader == writer {
			continue
		}
		resolver, err := avro.NewResolver(reader.(*avro.Schema), writer.(*avro.Schema))
		if err != nil {
			return nil, err
		}
		resolvers, writer = append(resolvers, resolver), reader
	}
	return resolvers, nil
}
