package jsontree

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestParseKeepsOrderAndDigits(t *testing.T) {
	many := `"a":0,"b":0,"c":0,"d":0,"e":0,"f":0,"g":0,"h":0,"i":0,"j":0,"k":0,"l":0,"m":0,"n":0,"o":0,"p":0`
	for text, want := range map[string]string{
		"\ufeff{ \"b\" : 1.10,\r\n \"a\": [true, null] }": `{"b":1.10,"a":[true,null]}`,
		`{"a":1,"b":2,"a":3}`:                             `{"a":3,"b":2}`,
		`{"z":1,` + many + `,"z":2}`:                      `{"z":2,` + many + `}`,
		`"\u00e9\/\u001f\n\ud83d\ude00"`:                  `"é/\u001F\n😀"`,
		"/* x */ [1, // y\n 2]":                           `[1,2]`,
	} {
		value, err := Parse(text, Options{MaxDepth: 4, Comments: true})
		if err != nil || value.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, value, err, want)
		}
	}
}

func TestParseNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"é\": x}": "line 2, column 8: expected a JSON value",
		`[1,]`:           "line 1, column 4: expected a JSON value",
		`{"a":1} 2`:      "line 1, column 9: expected the end",
		`[[[]]]`:         "line 1, column 3: nesting is deeper than the limit of 2",
		`"a\`:            "line 1, column 1: the string is never closed",
		`01`:             `"01" is not a number`,
		"\"\xff\"":       "not valid UTF-8",
		`/**/1`:          "expected a JSON value",
	} {
		if _, err := Parse(text, Options{MaxDepth: 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v; want %s", text, err, want)
		}
	}
}

func TestBorrowedTreesEqualParsedOnes(t *testing.T) {
	// The long texts outgrow the reused memory, and the short ones follow them in it.
	for _, count := range []int{3, 700, 0, 200, 1} {
		text := "[" + strings.Repeat(`{"a":[1,{}],"b":"x","a":[]},`, count) + "null]"
		want, _ := Parse(text, Options{MaxDepth: 9})
		got, release, err := Borrow(text, Options{MaxDepth: 9})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %d items: %.200v, %v", count, got, err)
		}
		release()
	}
}

func FuzzParseAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,"x\n\"\u00e9"],"b":{"c":null}}`, `"\q"`, `[1 2]`, `{"a"}`} {
		f.Add(seed)
	}
	decode := func(text string) (value any) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return err
		}
		return value
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse(text, Options{MaxDepth: 10000})
		text = strings.TrimPrefix(text, "\ufeff")
		if valid := json.Valid([]byte(text)) && utf8.ValidString(text); valid != (err == nil) {
			t.Fatalf("valid is %v, but Parse gives %v", valid, err)
		}
		if err == nil && !reflect.DeepEqual(decode(text), decode(value.String())) {
			t.Fatalf("%s became %s", text, value)
		}
	})
}

func TestLongStringsSurviveEscaping(t *testing.T) {
	for _, unit := range []string{`"`, `a\`, "é\n", strings.Repeat("x", chunk+7) + "\x01"} {
		for _, count := range []int{1, chunk - 1, chunk, chunk + 1, 20 * chunk} {
			text := strings.Repeat(unit, count)
			quoted := AppendString(nil, text)
			var decoded string
			value, err := Parse(string(quoted), Options{})
			if err != nil || value.Text != text || json.Unmarshal(quoted, &decoded) != nil || decoded != text {
				t.Errorf("%d of %q: %v", count, unit, err)
			}
		}
	}
}
