package jsonschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/format/json/jsonvalidate"
	"github.com/kanon/kanon/schemas"
)

type audit struct {
	At     time.Time `json:"at"`
	Shadow int       `json:"name"`
	Tie    int
}

type Extra struct {
	Note string `json:"note"`
	Tie  int
}

type tree map[string]tree

type everything struct {
	audit
	*Extra
	Name     string `json:"name"`
	Untagged bool
	Skipped  func() `json:"-"`
	Small    int8   `json:"small,omitempty"`
	Count    uint16
	Big      int64              `json:"big,string"`
	Ratio    float32            `json:"ratio"`
	Bytes    []byte             `json:"bytes"`
	Pair     [2]string          `json:"pair"`
	Children []*everything      `json:"children"`
	ByID     map[int][]float64  `json:"byId"`
	Hosts    map[netip.Addr]int `json:"hosts"`
	Addr     netip.Addr         `json:"addr"`
	Tree     tree               `json:"tree"`
	Any      any                `json:"any"`
	Raw      json.RawMessage    `json:"raw,omitempty"`
	Number   json.Number        `json:"number"`
}

var full = everything{
	audit: audit{At: time.Date(2026, 3, 14, 9, 26, 53, 0, time.UTC)}, Extra: &Extra{Note: "\"é\"\n"},
	Name: "n", Untagged: true, Small: -128, Count: 65535, Big: 1<<63 - 1, Ratio: 0.1, Bytes: []byte{0, 255}, Pair: [2]string{"a", "b"},
	Children: []*everything{nil, {Children: []*everything{}, Number: "0"}}, ByID: map[int][]float64{-1: {1e300}, 2: nil},
	Hosts: map[netip.Addr]int{netip.IPv6Loopback(): 1}, Addr: netip.IPv6Loopback(), Tree: tree{"a": {"b": nil}},
	Any: map[string]any{"l": []any{json.Number("9007199254740993"), nil, false, "s"}}, Raw: json.RawMessage(`[{}]`), Number: "1.10",
}

var (
	decodeEverything = decoders{}.of(reflect.TypeFor[everything]())
	wellFormed       = jsonvalidate.New(new(jsonmodel.Node), schemas.Limits{}).WellFormed
)

func decodeText(text string) (value everything, err error) {
	err = read(decodeEverything, []byte(text), reflect.ValueOf(&value).Elem(), 1<<20, false)
	return value, err
}

func TestRoundTripUnderTheDerivedSchema(t *testing.T) {
	text, err := SchemaOf[everything]()
	if err != nil {
		t.Fatal(err)
	}
	root, err := jsonmodel.Load(schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, value := range []everything{full, {Number: "0"}} {
		data, _ := appendJSON(nil, value)
		if err := jsonvalidate.New(root, schemas.Limits{}).Validate(data); err != nil {
			t.Errorf("%s under %s: %v", data, text, err)
		}
		var got everything
		err := read(decodeEverything, data, reflect.ValueOf(&got).Elem(), 1<<20, false)
		if clear(data); err != nil || !reflect.DeepEqual(got, value) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	if _, err := SchemaOf[struct{ C []chan int }](); !strings.Contains(fmt.Sprint(err), "field C: chan int cannot be written as JSON") {
		t.Errorf("got %v", err)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	for text, want := range map[string]string{
		`{"children":[{},{"small":128}]}`: `field children[1].small: "128" does not fit the Go type int8`,
		`{"Count":-1}`:                    "field Count:",
		`{"Count":1.5}`:                   "field Count:",
		`{"ratio":1e39}`:                  "field ratio:",
		`{"byId":{"x":[]}}`:               "field byId.x:",
		`{"pair":["a","b","c"]}`:          "field pair: there are more items",
		`{"at":"noon"}`:                   "field at: parsing time",
		`{"name":"a","NAME":"b"}`:         "field NAME: the Go type",
		`[]`:                              "does not fit the Go type jsonschema.everything",
		`{"children":[` + strings.Repeat("{},", 10_000) + `{}]}`: "more memory than the limit of 1048576",
		`{"any":[` + strings.Repeat("{},", 50_000) + `{}]}`:      "more memory than the limit of 1048576",
	} {
		if _, err := decodeText(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestLooserThanTheLibrary(t *testing.T) {
	got, err := decodeText(` {"tree":{"a":{}}, "count":1.0e2, "name":"a", "tree":{"b":{}}, "name":null} `)
	if want := (everything{Count: 100, Tree: tree{"b": {}}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// Whatever decodes must come out again as text that the library reads alike.
func FuzzDecode(f *testing.F) {
	data, _ := json.MarshalIndent(full, "", " ")
	f.Add(string(data))
	f.Add(`{"bytes":[1,2],"big":"null","any":-0.5e3,"at":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		if wellFormed([]byte(text)) != nil {
			return
		}
		value, err := decodeText(text)
		if err != nil {
			return
		}
		data, err := json.Marshal(value)
		if err != nil {
			return
		}
		var want everything
		library := json.NewDecoder(bytes.NewReader(data))
		library.UseNumber()
		wantErr := library.Decode(&want)
		if got, err := decodeText(string(data)); err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v, %v; the library gives %+v, %v", data, got, err, want, wantErr)
		}
	})
}
