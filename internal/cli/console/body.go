package console

import (
	"errors"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// errNull stands for a valid Avro null, which Confluent's tools send as a null
// key or value. It is their usual way to write a tombstone.
var errNull = errors.New("null")

// maxNullSize is the most bytes of an Avro null: the index of its branch.
const maxNullSize = 5

func encodeWith(e binding.Encoding, message string, options schemas.JSONOptions) binding.Encode[input] {
	isAvro, parse := e.Target.Format().Type() == schemas.Avro, bodyParser(e, message, options)
	return func(dst []byte, in *input) ([]byte, error) {
		if in.random != nil {
			body, err := e.Codec.Sample(in.random)
			return append(dst, body...), err
		}
		data, err := parse(dst, []byte(in.text))
		if err != nil {
			return dst, err
		}
		if body := data[len(dst):]; isAvro && len(body) <= maxNullSize {
			if text, _ := e.Codec.AppendJSON(nil, body, schemas.JSONOptions{}); string(text) == "null" {
				return dst, errNull
			}
		}
		return data, nil
	}
}

// bodyParser returns what appends the target's body for a text. As in
// Confluent's tools the text is in the schema that the user gave, which picks
// the branch of a union and keeps a field's old name. Any other text must be in
// the target, whose verdict is the one reported.
func bodyParser(e binding.Encoding, message string, options schemas.JSONOptions) func(dst, text []byte) ([]byte, error) {
	inTarget := func(dst, text []byte) ([]byte, error) { return e.Codec.AppendBody(dst, text, options) }
	if e.Local == nil || e.Local == e.Target {
		return inTarget
	}
	given, err := e.Local.Codec(message)
	convert := func(body []byte) ([]byte, error) {
		_, err := e.Codec.AppendJSON(nil, body, options)
		return body, err
	}
	if converter, ok := e.Target.(schemas.Converter); ok && err == nil {
		convert, err = converter.Convert(e.Local)
	}
	if err != nil {
		return inTarget
	}
	return func(dst, text []byte) ([]byte, error) {
		body, err := given.AppendBody(nil, text, options)
		if err == nil {
			body, err = convert(body)
		}
		if err != nil {
			return inTarget(dst, text)
		}
		return append(dst, body...), nil
	}
}
