package avrocodec_test

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/avro/avrocodec"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func parse(t testing.TB, text string) *avro.Schema {
	t.Helper()
	schema, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return schema.(*avro.Schema)
}

// record spells a record from the names and types of its fields. Further
// members of a field may follow its type.
func record(name string, namesAndTypes ...string) string {
	var fields []string
	for i := 0; i < len(namesAndTypes); i += 2 {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":%s}`, namesAndTypes[i], namesAndTypes[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func array(items string) string  { return `{"type":"array","items":` + items + `}` }
func mapOf(values string) string { return `{"type":"map","values":` + values + `}` }

func logical(kind, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, kind, name)
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func encode[T any](schema *avro.Schema, value T) ([]byte, error) {
	encoder, err := avrocodec.NewEncoder[T](schema, nil)
	if err != nil {
		return nil, err
	}
	return encoder.Append(nil, &value)
}

func decode[T any](reader, writer *avro.Schema, body []byte) (value T, err error) {
	decoder, err := avrocodec.NewDecoder[T](reader, writer, nil)
	if err != nil {
		return value, err
	}
	decoder.RefuseTrailing = true
	err = decoder.Decode(body, &value)
	return value, err
}

// writes checks that a value encodes as the given bytes.
func writes[T any](t *testing.T, schema string, value T, want string) {
	t.Helper()
	if got, err := encode(parse(t, schema), value); err != nil || string(got) != string(unhex(t, want)) {
		t.Errorf("%T %v as %s: got %x, %v; want %s", value, value, schema, got, err, want)
	}
}

// resolves checks that bytes decode to a value that outlives them.
func resolves[T any](t *testing.T, reader, writer, body string, want T) {
	t.Helper()
	data := unhex(t, body)
	got, err := decode[T](parse(t, reader), parse(t, writer), data)
	clear(data)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s as %s: got %#v, %v; want %#v", body, reader, got, err, want)
	}
}

// both checks a value and its bytes in both directions.
func both[T any](t *testing.T, schema string, value T, body string) {
	t.Helper()
	writes(t, schema, value, body)
	resolves(t, schema, schema, body, value)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func cannotWrite[T any](t *testing.T, schema string, value T, want string) {
	t.Helper()
	_, err := encode(parse(t, schema), value)
	wantError(t, err, want)
}

func cannotRead[T any](t *testing.T, reader, writer, body, want string) {
	t.Helper()
	_, err := decode[T](parse(t, reader), parse(t, writer), unhex(t, body))
	wantError(t, err, want)
}
