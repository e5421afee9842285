package datum

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/kanon/kanon/schemas"
)

// AnyJSON is the codec of a record between two versions: JSON text that need not
// fit either of them.
type AnyJSON struct{}

// Name returns "": the text has no schema.
func (AnyJSON) Name() string { return "" }

// Selector returns nil.
func (AnyJSON) Selector() []byte { return nil }

// Validate takes any JSON document.
func (AnyJSON) Validate(body []byte) error {
	if !json.Valid(body) {
		return &schemas.RecordError{Message: "the record is not JSON"}
	}
	return nil
}

// AppendJSON appends the text as it is.
func (AnyJSON) AppendJSON(dst, body []byte, _ schemas.JSONOptions) ([]byte, error) {
	return append(dst, body...), nil
}

// AppendBody appends the text as it is.
func (AnyJSON) AppendBody(dst, text []byte, _ schemas.JSONOptions) ([]byte, error) {
	return append(dst, text...), nil
}

// Sample fails: there is no schema to draw from.
func (AnyJSON) Sample(*rand.Rand) ([]byte, error) {
	return nil, errors.New("a record between two versions has no schema")
}

// Values implements Source.
func (AnyJSON) Values() Records {
	return &JSON{Root: &Type{Kind: Unknown}, Limits: schemas.Limits{}.WithDefaults()}
}

// AppendText appends a record as the JSON text that migration rules see.
func AppendText(codec schemas.Codec, dst, body []byte) ([]byte, error) {
	// JSON takes some three times the room of a binary body.
	dst = slices.Grow(dst, 3*len(body))
	return codec.AppendJSON(dst, body, schemas.JSONOptions{SkipValidation: true})
}

// AppendBody appends the body of the record that a migration rule returned. As in
// Confluent's clients, a rule may leave an old field beside a whole Avro record.
func AppendBody(codec schemas.Codec, dst, text []byte) ([]byte, error) {
	return codec.AppendBody(dst, text, schemas.JSONOptions{SkipValidation: true, DropUnknownFields: true})
}
