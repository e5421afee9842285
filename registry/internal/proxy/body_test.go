package proxy

import (
	"encoding/json"
	"testing"
	"unicode/utf8"
)

func FuzzBodyAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"value":{"a":[1,-2.5e3,"\u00e9",true,null,{}]},"n":"7","flag":"TRUE","list":[1,"2"]}`, `{"value":[1,]}`, `{"n":{}}`, `{"list":nul}`, `{"value":-}`, `{"value":{"a"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var value raw
		var n int64
		var flag bool
		err := readBody(text, func(b *body) []field {
			return []field{{"value", &value}, {"n", &n}, {"flag", &flag}, {"list", b.list(func() error { return b.value(new(int32)) })}}
		})
		if err == nil && value != nil && !json.Valid(value) {
			t.Errorf("%q was taken for JSON", value)
		}
		if wrapped := []byte(`{"value":` + string(text) + `}`); json.Valid(text) && utf8.Valid(text) && len(text) < maxBodyDepth {
			if err := readBody(wrapped, func(*body) []field { return []field{{"value", &value}} }); err != nil {
				t.Errorf("%q was refused: %v", text, err)
			}
		}
		_ = readEntry(text, new(entry), "t") // It must not panic.
	})
}
