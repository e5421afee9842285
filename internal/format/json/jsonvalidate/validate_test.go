package jsonvalidate

import (
	"context"
	"encoding/json"
	"testing"
	"unicode/utf8"

	v5 "github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/kanon/kanon/internal/base/jsonscan"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/internal/testkit/jsontest"
	"github.com/kanon/kanon/schemas"
)

func load(t testing.TB, text string) *jsonmodel.Node {
	t.Helper()
	root, err := jsonmodel.Load(schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return root
}

func quickVerdict(root *jsonmodel.Node, data []byte) verdict {
	return new(pass).run(root, data, schemas.Limits{}.WithDefaults(), new(recordBudget(context.Background(), data)))
}

// The library compiles the text itself here, so the loader is checked too.
func TestPassAndReferenceAgreeWithTheLibrary(t *testing.T) {
	var verdicts [3]int
	for seed := range uint64(300) {
		g := jsontest.New(seed)
		text, _ := g.Pair()
		library, err := v5.CompileString("mem://test/schema.json", text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		validator := New(load(t, text), schemas.Limits{})
		for range 25 {
			data := []byte(g.Document())
			document, _ := decode(data)
			want := library.Validate(document) == nil
			failures, err := validator.Failures(data)
			quick := quickVerdict(validator.root, data)
			if verdicts[quick]++; err != nil || (len(failures) == 0) != want || quick != undecided && (quick == accepted) != want {
				t.Fatalf("%s under %s: valid is %t, but the pass gave %d and the reference %v, %v", data, text, want, quick, failures, err)
			}
		}
	}
	if verdicts[accepted] < 1000 || verdicts[refused] < 1000 || verdicts[undecided] > 750 {
		t.Errorf("accepted, refused, undecided: %v", verdicts)
	}
}

func FuzzPassAcceptsOnlyWhatTheReferenceDoes(f *testing.F) {
	for seed := range uint64(40) {
		g := jsontest.New(seed)
		schema, _ := g.Pair()
		f.Add(schema, []byte(g.Document()))
	}
	f.Add(`{"not":{"properties":{"a":{"type":"string"}}}}`, []byte(`{"a":1,"\u0061":"last"}`))
	f.Add(`{"minProperties":2}`, []byte(`{"a":1,"a":2}`))
	f.Add(`{"not":{"items":{"type":"string"}}}`, []byte(`[1,]`))
	f.Add(`{"type":"integer","maximum":9007199254740992}`, []byte(`9007199254740993.0e0`))
	f.Add(`{"items":{"maxLength":1}}`, []byte(`["\ud83d\ude00", "\ud83d"] `))
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		wellFormed := quickVerdict(anything, data)
		if want := json.Valid(data) && utf8.Valid(data); wellFormed != undecided && (wellFormed == accepted) != want {
			t.Fatalf("%q: well-formed is %t, the pass gave %d", data, want, wellFormed)
		}
		root, err := jsonmodel.Load(schemas.Source{Text: schema}, schemas.ParseOptions{Lenient: true})
		if err != nil {
			return
		}
		failures, err := New(root, schemas.Limits{}).Failures(data)
		if quickVerdict(root, data) == accepted && (len(failures) > 0 || wellFormed != accepted) {
			t.Fatalf("%q under %s: accepted, but the reference gave %v, %v", data, schema, failures, err)
		}
	})
}

func FuzzShortcutsAgreeWithThePlainChecks(f *testing.F) {
	for _, text := range []string{
		"0", "-0", "129.99", "-0.1", "0.0000000000007", "999999999999999", "9007199254740993", "1e-2", "-1.5E+3", "1e999",
		"2026-03-14T09:26:53.589Z", "2024-02-29T23:59:59Z", "2026-02-29T00:00:00Z", "2026-03-14T9:26:53.5Z",
		"2026-03-14T09:26:53,589Z", "2026-03-14T24:00:00Z", "2026-03-14T09:26:53.Z", "2026-03-14T09:26:53+24:00",
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if isUTCDateTime(text) && !v5.Formats["date-time"](string(text)) {
			t.Errorf("%q is taken for a date-time", text)
		}
		if end, _, _ := jsonscan.Number(text, 0); end == len(text) && toFloat(text) != parseFloat(text) {
			t.Errorf("%s is read as %v", text, toFloat(text))
		}
	})
}
