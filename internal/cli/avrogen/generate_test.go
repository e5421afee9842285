package avrogen_test

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/cli/avrogen"
	"github.com/kanon/kanon/internal/testkit/testtypes"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

func parse(text string) (*avro.Schema, error) {
	schema, err := avro.Format{}.Parse(schemas.Source{Text: text}, schemas.ParseOptions{Lenient: true})
	parsed, _ := schema.(*avro.Schema)
	return parsed, err
}

func generate(t *testing.T, texts ...string) (string, error) {
	t.Helper()
	return generateWith(t, avrogen.Options{}, texts...)
}

func generateWith(t *testing.T, options avrogen.Options, texts ...string) (string, error) {
	t.Helper()
	var inputs []avrogen.Input
	for i, text := range texts {
		schema, err := parse(text)
		if err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, avrogen.Input{Origin: string(rune('a'+i)) + ".avsc", Schema: schema})
	}
	code, err := avrogen.Generate("p", inputs, options)
	return string(code), err
}

func TestCommittedCodeIsCurrent(t *testing.T) {
	inputs, err := avrogen.FromFiles([]string{"../../testkit/testtypes/everything.avsc", "../../testkit/testtypes/hostile.avsc"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	code, err := avrogen.Generate("testtypes", inputs, avrogen.Options{})
	if committed, _ := os.ReadFile("../../testkit/testtypes/avro.go"); err != nil || string(code) != string(committed) {
		t.Errorf("run go generate in internal/testkit/testtypes (%v)", err)
	}
}

func TestHostileDocSurvivesInTheSchema(t *testing.T) {
	schema, err := parse(new(testtypes.AFunc).AvroSchema())
	if want := "*/ ` \" %s\nfunc init() { panic(1) }\r\n//go:embed x\x00\ufeff\u202e"; err != nil || schema.Root().Doc != want {
		t.Errorf("got %q, %v", schema.Root().Doc, err)
	}
}

func TestNames(t *testing.T) {
	const shared = `{"name":"s","type":{"type":"fixed","name":"MD5","size":16}}`
	code, err := generate(t,
		`{"type":"record","name":"v1.order_line","fields":[{"name":"HTTP_url","type":"int"},{"name":"名前","type":"int"},`+shared+`]}`,
		`{"type":"record","name":"v1.OrderLine","fields":[`+shared+`]}`,
		`{"type":"enum","name":"com.v2.OrderLine","symbols":["NOT_SET","e2e"]}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"type OrderLine struct", "type OrderLine2 struct", "type V2OrderLine string", "type MD5 [16]byte",
		"HTTPURL ", "X名前 ", "V2OrderLineNotSet ",
	} {
		if !strings.Contains(code, want) {
			t.Errorf("no %q in\n%s", want, code)
		}
	}
}

func TestASecondSchemaRenamesNothing(t *testing.T) {
	const order = `{"type":"record","name":"shop.%s.Order","fields":[{"name":"url","type":{"type":"enum","name":"Status","symbols":["PAID"]}}]}`
	first, second := fmt.Sprintf(order, "v1"), fmt.Sprintf(order, "v2")
	for _, names := range []map[string]string{
		{"shop.v2.*": "V2*"},
		{"shop.v1.*": "*"},
		{"shop.v2.Order": "V2Order", "shop.v1.Status": "Status", "shop.v2.Order.url": "Link"},
	} {
		code, err := generateWith(t, avrogen.Options{Names: names}, second, first)
		for _, want := range []string{"Order is the Avro record shop.v1.Order", "Status is the Avro enum shop.v1.Status", "V2Order is", "V2Status is"} {
			if !strings.Contains(code, "// "+want) {
				t.Errorf("%v gives no %q (%v)", names, want, err)
			}
		}
	}
	for want, options := range map[string]avrogen.Options{
		`no type or field "Order"`: {Names: map[string]string{"Order": "A"}},
		`cannot be named "A"`:      {Names: map[string]string{"shop.v1.*": "A"}},
		`"date" is not uuid`:       {Types: map[string]string{"date": "time.Time"}},
		"is not a Go type":         {Types: map[string]string{"uuid": "x\"y.T"}},
	} {
		if _, err := generateWith(t, options, first); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, texts := range map[string][]string{
		"a.avsc: the schema has no record":            {`"string"`},
		"always holds itself":                         {`{"type":"record","name":"R","fields":[{"name":"r","type":"R"}]}`},
		"a union without branches":                    {`{"type":"record","name":"R","fields":[{"name":"u","type":[]}]}`},
		"b.avsc: F is defined differently in a.avsc;": {`{"type":"fixed","name":"F","size":1}`, `{"type":"fixed","name":"F","size":2}`},
	} {
		if _, err := generate(t, texts...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
	if _, err := avrogen.Generate("func", nil, avrogen.Options{}); err == nil {
		t.Error("a keyword can name the package")
	}
}

func TestWorkIsLinearInTheNumberOfRecords(t *testing.T) {
	allocations := func(records int) float64 {
		fields := make([]string, records)
		for i := range fields {
			fields[i] = fmt.Sprintf(`{"name":"f%d","type":{"type":"record","name":"R%[1]d","fields":[{"name":"n","type":"int"}]}}`, i)
		}
		text := `{"type":"record","name":"Top","fields":[` + strings.Join(fields, ",") + `]}`
		return testing.AllocsPerRun(1, func() {
			if _, err := generate(t, text); err != nil {
				t.Fatal(err)
			}
		})
	}
	if few, many := allocations(50), allocations(400); many > 10*few {
		t.Errorf("50 records take %.0f allocations, and 400 take %.0f", few, many)
	}
}

func TestWriteFileKeepsOtherFiles(t *testing.T) {
	code, _ := generate(t, `{"type":"fixed","name":"F","size":1}`)
	path := filepath.Join(t.TempDir(), "new", "avro.go")
	for _, content := range []string{code, "package p\n"} {
		if err := avrogen.WriteFile(path, []byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	if err := avrogen.WriteFile(path, []byte(code)); err == nil {
		t.Error("a file without the marker was replaced")
	}
}

// FuzzText puts any text where a stored schema may have it. The code must keep
// its declarations, and gain no directive.
func FuzzText(f *testing.F) {
	f.Add("n`s\"\n%d", "\n//go:build x\n// +build x\n*/ func init() {}")
	f.Add("", "+build\tignore")
	f.Fuzz(func(t *testing.T, namespace, doc string) {
		quoted := func(text string) string {
			encoded, _ := json.Marshal(text)
			return string(encoded)
		}
		schema, err := parse(`{"type":"record","name":"R","namespace":` + quoted(namespace) + `,"doc":` + quoted(doc) +
			`,"fields":[{"name":"f","type":["int","R"],"doc":` + quoted(doc) + `}]}`)
		if err != nil || strings.Contains(namespace, ",") {
			return
		}
		code, err := avrogen.Generate("p", []avrogen.Input{{Schema: schema}}, avrogen.Options{})
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(token.NewFileSet(), "", code, parser.ParseComments)
		if err != nil || len(file.Decls) != 10 {
			t.Fatalf("%v in\n%s", err, code)
		}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if !strings.HasPrefix(comment.Text, "// ") || strings.HasPrefix(comment.Text, "// +") {
					t.Fatalf("the comment %q could be a directive", comment.Text)
				}
			}
		}
	})
}
