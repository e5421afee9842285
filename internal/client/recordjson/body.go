package recordjson

import (
	"bytes"
	"errors"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
)

// errTombstone is how an Encode says that the text stands for a null key or value.
var errTombstone = errors.New("null")

// maxNullSize is the most bytes of an Avro null: the index of its branch.
const maxNullSize = 5

func encodeWith(e binding.Encoding, options WriterOptions) binding.Encode[Input] {
	options.JSON.SkipValidation = options.JSON.SkipValidation || e.Ruled
	parse := bodyParser(e, options.Message, options.JSON)
	dropsNull := !options.KeepNull && e.Target.Format().Type() == schemas.Avro
	return func(dst []byte, in *Input) ([]byte, error) {
		if in.Random != nil {
			body, err := e.Codec.Sample(in.Random)
			return append(dst, body...), err
		}
		data, err := parse(dst, in.Text)
		if options.KeepNull && isNull(in.Text) && (err != nil || e.Codec.Validate(data[len(dst):]) != nil) {
			return dst, errTombstone
		}
		if err != nil {
			return dst, err
		}
		if body := data[len(dst):]; dropsNull && len(body) <= maxNullSize {
			if text, _ := e.Codec.AppendJSON(nil, body, schemas.JSONOptions{}); isNull(text) {
				return dst, errTombstone
			}
		}
		return data, nil
	}
}

func isNull(text []byte) bool { return string(bytes.TrimSpace(text)) == "null" }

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
