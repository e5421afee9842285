// Package schemas describes a schema and its data behind one interface. The
// formats live in the folders avro, protobuf and jsonschema; this package
// imports none of them.
package schemas

import "math/rand/v2"

// Type names a format as the registry's API spells it.
type Type string

// The formats that Kanon knows.
const (
	Avro     Type = "AVRO"
	Protobuf Type = "PROTOBUF"
	JSON     Type = "JSON"
)

// Source is a schema's text with everything that it refers to.
type Source struct {
	Text       string
	References []Reference
}

// Reference makes another schema available under a name: an Avro full name, a
// Protobuf import path or a JSON Schema $ref.
type Reference struct {
	Name string
	// Subject and Version say where the schema is registered, if it is.
	Subject string
	Version int
	// Source is shared by all references to one version, so that a parser
	// visits each schema of a diamond once.
	Source *Source
}

// ParseOptions adjust what a Format accepts. The zero value gives the checks
// that the registry makes on a new schema.
type ParseOptions struct {
	// Lenient drops the checks that stored schemas are exempt from.
	// Referenced schemas are always read leniently.
	Lenient bool
	// ValidateFields adds the checks of the registry setting of that name.
	ValidateFields bool
	// Limits bound the schema and the records that its codecs handle.
	Limits Limits
}

// Format reads schemas of one type. It never opens a file or a URL.
type Format interface {
	Type() Type
	// Parse ignores a leading byte order mark. It reports a fault in the text
	// as a *SyntaxError.
	Parse(Source, ParseOptions) (Schema, error)
	// Names reads text on its own, without resolving anything.
	Names(text string) (Names, error)
}

// Names lists what ties one schema text to others.
type Names struct {
	// Defined holds the names that the text gives itself and others can refer
	// to: Avro full names, or a JSON Schema $id.
	Defined []string
	// Needed holds the reference names that the text needs, without built-ins.
	Needed []string
}

// Schema is a parsed schema. It is immutable and safe for concurrent use.
type Schema interface {
	Format() Format
	// Source returns what the schema was parsed from.
	Source() Source
	// Name is the record name used by subject strategies, or "" if there is none.
	Name() string
	// Canonical is the text that the registry stores.
	Canonical() string
	// Normalized is the text that the registry stores under normalize.
	Normalized() string
	// Identity is equal for two schemas of one format exactly when the
	// registry takes them for the same version of a subject.
	Identity() string
	// Render gives the text for a format= query such as "resolved" or
	// "serialized". A format that does not apply gives "" and no error.
	Render(format string) (string, error)
	// Fields lists the fields in reading order. A type's fields are listed at
	// each place that uses it, but not inside itself, and only at its first use
	// once such repeats have taken some 20,000 rows.
	Fields() []Field
	// Codec returns the codec of the message with that full name; "" is the
	// first one. Avro and JSON Schema have a single codec.
	Codec(message string) (Codec, error)
	// Select reads the selector that starts payload, the bytes after a frame's
	// schema ID, and returns the codec it names and the bytes after it.
	Select(payload []byte) (codec Codec, rest []byte, err error)
}

// Converter is a Schema whose codec cannot read the bodies of other versions as
// they are, which holds for Avro alone.
type Converter interface {
	// Convert returns what turns a body of writer, which has the same format,
	// into one of this schema. That function is safe for concurrent use.
	Convert(writer Schema) (func(body []byte) ([]byte, error), error)
}

// Field describes one field for people.
type Field struct {
	Name string
	// Path joins the names that lead to the field with dots, its own included.
	Path string
	// Depth is 0 for a top-level field.
	Depth int
	// Branch names the alternatives that the field lies in, outermost first, as in
	// "oneOf: Card". It is "" if the field is in none. Fields of different
	// branches can have the same Path.
	Branch string
	// Type is a short description such as "array<string>".
	Type     string
	Required bool
	// Default is JSON text, or "" if there is none.
	Default string
	Doc     string
}

// Codec converts the records of one message type between their Kafka body,
// which follows the frame's ID and selector, and JSON text. It is safe for
// concurrent use, and reports a record that does not fit as a *RecordError.
type Codec interface {
	// Name is the record name used by subject strategies, or "".
	Name() string
	// Selector is what a frame carries between ID and body: Protobuf's message
	// indexes, and nothing in the other formats. Callers must not change it.
	Selector() []byte
	// Validate reports whether body is exactly one valid record.
	Validate(body []byte) error
	// AppendJSON appends the record as one line of JSON.
	AppendJSON(dst, body []byte, options JSONOptions) ([]byte, error)
	// AppendBody appends the body of the record that text describes.
	AppendBody(dst, text []byte, options JSONOptions) ([]byte, error)
	// Sample returns the body of a plausible, valid record.
	Sample(random *rand.Rand) ([]byte, error)
}

// JSONOptions choose a record's text form. The zero value is that of
// Confluent's console tools.
type JSONOptions struct {
	// Readable prints Avro unions without wrappers and logical types as
	// dates, times and decimals.
	Readable bool
	// ProtoNames keeps Protobuf field names instead of lowerCamelCase.
	ProtoNames bool
	// SkipValidation takes any JSON document, whatever its JSON Schema says.
	SkipValidation bool
	// StrictFormats checks a JSON Schema's formats by the specification. By
	// default, every string is taken that Confluent's validator takes.
	StrictFormats bool
	// RefuseTrailing makes bytes after an Avro datum an error.
	RefuseTrailing bool
	// FillDefaults gives a JSON document the defaults of the properties that it lacks.
	FillDefaults bool
	// DropUnknownFields ignores the members of an Avro record that are none of its
	// fields, if all fields are given. Beside a missing field, one is taken for a typo.
	DropUnknownFields bool
}
