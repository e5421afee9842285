// Package jsonschema serializes Go values as JSON in Confluent's framing, and
// validates each record against its JSON Schema on the way out and on the way in.
//
// Values map to JSON as they do in encoding/json, tags and Marshalers included.
// The schema is the one given by [serde.Schema], or else that of [SchemaOf].
package jsonschema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	compatjson "github.com/kanon/kanon/compat/jsonschema"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
	schemasjson "github.com/kanon/kanon/schemas/jsonschema"
	"github.com/kanon/kanon/serde"
)

type config struct {
	strictFormats                bool
	skipValidation, allowUnknown bool
}

// SkipValidation writes and reads any JSON document, whatever its schema says.
// It is Confluent's json.fail.invalid.schema=false.
func SkipValidation() serde.Option {
	return binding.Option(func(c *config) { c.skipValidation = true })
}

// StrictFormats checks each format of drafts 4 to 7, uuid and duration included,
// by the specification. By default, every string is taken that Confluent's
// validator takes, so that a consumer can read what a Java producer wrote.
func StrictFormats() serde.Option {
	return binding.Option(func(c *config) { c.strictFormats = true })
}

// AllowUnknownProperties makes a deserializer drop the properties that a struct
// has no field for, instead of refusing the record. Consumers need it where
// producers add properties first. It is Confluent's json.fail.unknown.properties=false.
func AllowUnknownProperties() serde.Option {
	return binding.Option(func(c *config) { c.allowUnknown = true })
}

// NewSerializer returns a serializer of T. A type that takes any JSON, such as
// json.RawMessage or map[string]any, has no schema of its own: give it one, or
// use a registered one.
func NewSerializer[T any](client *serde.Client, options ...serde.Option) (*serde.Serializer[T], error) {
	var own config
	settings, err := binding.Read(&own, options)
	if err != nil {
		return nil, err
	}
	plan := func(e binding.Encoding) (binding.Encode[T], error) {
		root, err := jsonmodel.Of(e.Target)
		if err != nil {
			return nil, err
		}
		check := config{skipValidation: own.skipValidation || e.Ruled, strictFormats: own.strictFormats}.check(root, e.Limits)
		return func(dst []byte, value *T) ([]byte, error) {
			data, err := appendJSON(dst, value)
			if err != nil {
				return nil, err
			}
			return data, check(data[len(dst):])
		}, nil
	}
	return serde.BindSerializer(client, settings, binding.Encoder[T]{Local: localOf[T](), Checker: compatjson.Checker{}, Validates: !own.skipValidation, Plan: plan})
}

// NewDeserializer returns a deserializer of T. It validates a record against the
// schema that wrote it, or under [serde.UseLatest] against the latest one. A
// number read into an interface value is a json.Number, so that no digit is lost.
func NewDeserializer[T any](client *serde.Client, options ...serde.Option) (*serde.Deserializer[T], error) {
	var own config
	settings, err := binding.Read(&own, options)
	if err != nil {
		return nil, err
	}
	decode := decoders{}.of(reflect.TypeFor[T]())
	plan := func(d binding.Decoding) (binding.Decode[T], error) {
		name := settings.Name
		if name == "" && d.Local != nil {
			name = d.Local.Name()
		}
		return planDecoding[T](own, d, name, decode)
	}
	return serde.BindDeserializer(client, settings, binding.Decoder[T]{Local: localOf[T](), ChecksName: true, Plan: plan})
}

// planDecoding prepares to read records as the type of that name, which may be empty.
func planDecoding[T any](c config, d binding.Decoding, name string, decode decoder) (binding.Decode[T], error) {
	root, err := jsonmodel.Of(cmp.Or(d.Latest, d.Writer))
	if err != nil {
		return nil, err
	}
	check, limit := c.check(root, d.Limits), d.Limits.WithDefaults().RecordBytes
	// Without titles, only its shape tells a record from one of another type.
	byShape := name != "" && root.Annotation("title") == ""
	if byShape {
		branch, err := branchOf(root, name)
		if err != nil {
			return nil, binding.OtherType{Reason: err}
		}
		if branch != nil {
			check, byShape = c.checkBranch(root, branch, d.Limits), false
		}
	}
	return func(body []byte, into *T) error {
		if err := check(body); err != nil {
			return err
		}
		err := read(decode, body, reflect.ValueOf(into).Elem(), limit, c.allowUnknown)
		if err != nil && byShape {
			return binding.OtherType{Reason: err}
		}
		return err
	}, nil
}

// checkBranch is check for the records of one alternative of root.
func (c config) checkBranch(root, branch *jsonmodel.Node, limits schemas.Limits) func([]byte) error {
	if !c.skipValidation {
		branch = &jsonmodel.Node{AllOf: []*jsonmodel.Node{branch, root}}
	}
	ofBranch, ofRoot := c.validator(branch, limits).Validate, c.check(root, limits)
	return func(body []byte) error {
		if err := ofBranch(body); err != nil {
			return cmp.Or[error](ofRoot(body), binding.OtherType{Reason: err})
		}
		return nil
	}
}

func (c config) validator(root *jsonmodel.Node, limits schemas.Limits) *jsonvalidate.Validator {
	if c.strictFormats && !c.skipValidation {
		return jsonvalidate.NewStrict(root, limits)
	}
	return jsonvalidate.New(root, limits)
}

func (c config) check(root *jsonmodel.Node, limits schemas.Limits) func([]byte) error {
	validator := c.validator(root, limits)
	if c.skipValidation {
		return validator.WellFormed
	}
	return validator.Validate
}

func localOf[T any]() binding.Local {
	local := binding.Local{Format: schemasjson.Format{}}
	if !takesAnyJSON(reflect.TypeFor[T]()) {
		local.Derive = func() (schemas.Source, error) {
			text, err := SchemaOf[T]()
			return schemas.Source{Text: text}, err
		}
	}
	return local
}

// branchOf returns the alternative with that title in an untitled writer, or nil
// if the writer is no union of titled event types.
func branchOf(writer *jsonmodel.Node, name string) (*jsonmodel.Node, error) {
	titled := false
	for _, branch := range slices.Concat(writer.OneOf, writer.AnyOf) {
		title := branch.Annotation("title")
		if branch.Ref != nil {
			title = cmp.Or(branch.Ref.Target.Annotation("title"), title)
		}
		if title == name {
			return branch, nil
		}
		titled = titled || title != ""
	}
	if titled {
		return nil, fmt.Errorf("none of the schema's alternatives has the title %q; to read them all, give the option Schema with an untitled schema", name)
	}
	return nil, nil
}
