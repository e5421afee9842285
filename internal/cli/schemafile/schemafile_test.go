package schemafile_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/cli/schemafile"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/schemas"
)

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		path, text string
		want       schemas.Type
	}{
		{"a.AVSC", `{"type":"string"}`, schemas.Avro},
		{"a.proto", ``, schemas.Protobuf},
		{"a.json", rt.Record("A"), schemas.Avro},
		{"a.json", `["null","string"]`, schemas.Avro},
		{"a.json", `{"type":"array","items":"string"}`, schemas.Avro},
		{"a.json", `{"type":"string","logicalType":"uuid"}`, schemas.Avro},
		{"a.json", `{"type":"array","items":{"type":"integer"}}`, schemas.JSON},
		{"a.json", `{"type":"string","maxLength":3}`, schemas.JSON},
		{"a.json", `{"type":["string","null"]}`, schemas.JSON},
		{"a.json", `{"properties":{"type":{}}}`, schemas.JSON},
		{"a.json", `{"type":"objekt","properties":{}}`, schemas.JSON},
		{"a.json", `{"type":"string"}`, ""},
		{"a.json", `{"type":"array","items":{"type":"boolean"}}`, ""},
		{"a.json", `syntax`, ""},
		{"a", `true`, schemas.JSON},
		{"a", "// A note.\nmessage A {}", schemas.Protobuf},
		{"a", `{"type":`, ""},
		{"a.json", `{"protocol":"P","types":[]}`, schemas.Avro},
		{"a", "/** Doc. */ protocol P {}", schemas.Avro},
		{"a.json", `{"title":"Anything"}`, schemas.JSON},
		{"package.json", `{"name":"app","type":"module","description":"x","dependencies":{}}`, ""},
		{"a.yaml", "type: object", ""},
	} {
		if got := schemafile.Detect(c.path, c.text); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.path, c.text, got, c.want)
		}
	}
}

func TestReferencesBetweenFiles(t *testing.T) {
	const header = "syntax = \"proto3\";\n"
	for name, c := range map[string]struct {
		files map[string]string
		// want is a field of the referenced schema, or else the start of an error.
		main, want string
	}{
		"an Avro name beside the file, in its own file first": {
			files: map[string]string{
				"a.avsc":   rt.Record("A", "b shop.B"),
				"b.avsc":   rt.Record("shop.B", "own int"),
				"old.avsc": `{"type":"record","name":"A","fields":[{"name":"b","type":` + rt.Record("shop.B", "inline int") + `}]}`,
			},
			main: "a.avsc", want: "own",
		},
		"an Avro name in an included folder": {
			files: map[string]string{"app/a.avsc": rt.Record("A", "b B"), "lib/deep/b.avsc": rt.Record("B", "far int")},
			main:  "app/a.avsc", want: "far",
		},
		"an import from a folder above": {
			files: map[string]string{
				"shop/a.proto": header + `import "shop/b.proto"; message A { B b = 1; }`,
				"shop/b.proto": header + `message B { int32 cents = 1; }`,
			},
			main: "shop/a.proto", want: "cents",
		},
		"a $ref to an $id": {
			files: map[string]string{
				"a.json":   `{"type":"object","properties":{"b":{"$ref":"https://example.com/b"}}}`,
				"any.json": `{"$id":"https://example.com/b","type":"object","properties":{"lat":{"type":"number"}}}`,
			},
			main: "a.json", want: "lat",
		},
		"two definitions": {
			files: map[string]string{"a.avsc": rt.Record("A", "b B"), "b1.avsc": rt.Record("B"), "b2.avsc": rt.Record("B", "n int")},
			main:  "a.avsc", want: `a.avsc: "B" is defined in both b1.avsc and b2.avsc`,
		},
		"a relative $ref to an $id": {
			files: map[string]string{"a.json": `{"$id":"https://example.com/s/a","$ref":"/s/b"}`, "x.json": `{"$id":"https://example.com/s/b","title":"lat"}`},
			main:  "a.json", want: "lat",
		},
		"a URL beside the file's own $id": {
			files: map[string]string{"a.json": `{"$id":"https://example.com/s/a.json","$ref":"https://example.com/s/p/b.json"}`, "p/b.json": `{"title":"lat"}`},
			main:  "a.json", want: "lat",
		},
		"an escaped name without its extension": {
			files: map[string]string{"a.json": `{"$ref":"my%20b#"}`, "my b.json": `{"title":"lat"}`},
			main:  "a.json", want: "lat",
		},
		"a name on the class path": {
			files: map[string]string{"s/a.json": `{"$ref":"classpath:/s/b.json"}`, "s/b.json": `{"title":"lat"}`},
			main:  "s/a.json", want: "lat",
		},
		"an Avro name without a namespace": {
			files: map[string]string{"a.avsc": rt.Record("shop.A", "b B"), "b.avsc": rt.Record("B", "bare int")},
			main:  "a.avsc", want: "bare",
		},
		"a fault in imported IDL": {
			files: map[string]string{"a.avdl": `import idl "b.avdl"; record A { B b; }`, "b.avdl": "record B {\n  int n, n; }"},
			main:  "a.avdl", want: "b.avdl:2:10: the record B has two fields",
		},
		"a cycle": {
			files: map[string]string{"a.avsc": rt.Record("A", "b B"), "b.avsc": rt.Record("B", "c C"), "c.avsc": rt.Record("C", "b B")},
			main:  "a.avsc", want: "b.avsc: references form a cycle, which a registry cannot hold: b.avsc -> c.avsc -> b.avsc",
		},
		"a missing import": {
			files: map[string]string{"a.proto": header + `import "b.proto"; message A { B b = 1; }`},
			main:  "a.proto", want: "a.proto:2:31: the type B is not defined",
		},
		"a missing $ref of a referenced file": {
			files: map[string]string{"a.json": `{"$ref":"b.json"}`, "b.json": `{"$ref":"c.json"}`},
			main:  "a.json", want: `b.json:1:9: $ref "c.json" names a schema that is not among the references`,
		},
		"a missing import of options": {
			files: map[string]string{
				"a.proto": header + `import "b.proto"; import "rules.proto"; message A { B b = 1 [(rules).set = true]; }`,
				"b.proto": header + `message B { int32 cents = 1; }`,
			},
			main: "a.proto", want: "cents",
		},
		"a fault in a referenced file": {
			files: map[string]string{"a.proto": header + `import "b.proto";`, "b.proto": header + "\nmessage {"},
			main:  "a.proto", want: "b.proto:3:",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(rt.WriteFiles(t, t.TempDir(), c.files))
			file, err := schemafile.Read(filepath.FromSlash(c.main), "")
			rt.Must(t, err)
			library := schemafile.Library{Include: []string{"."}}
			schema, err := library.Parse(file, schemas.ParseOptions{Lenient: true})
			if err != nil {
				if !strings.HasPrefix(err.Error(), c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
			} else if text := schema.Source().References[0].Source.Text; !strings.Contains(text, c.want) {
				t.Errorf("got the reference %s, want one with %s", text, c.want)
			}
		})
	}
}

func TestWhichSchemaAFileGives(t *testing.T) {
	t.Chdir(rt.WriteFiles(t, t.TempDir(), map[string]string{
		"one.avdl":    "namespace s; record Part {} record Box { Part p; } enum Spare { X }",
		"two.avdl":    "namespace s; record Box {} record Bag {}",
		"list.avsc":   "[" + rt.Record("s.Lid") + "," + rt.Record("s.Jar", "lid Lid") + "]",
		"record.json": `{"id":7,"type":"gift"}`,
		"notes.txt":   "Hello",
	}))
	for path, want := range map[string]string{
		"list.avsc#Jar": "s.Jar", "one.avdl": "s.Box", "one.avdl#Part": "s.Part", "two.avdl#s.Bag": "s.Bag",
		"two.avdl":     "several main types (s.Box, s.Bag); name one, as in two.avdl#s.Box",
		"two.avdl#Cup": `"Cup" does not name one of its types`,
		"record.json":  "does not look like", "notes.txt": "does not look like",
	} {
		var got string
		file, err := schemafile.Read(path, "")
		if err == nil {
			got, err = file.Member, file.Assume(schemas.JSON)
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
}

func TestNamesForConfluentsClients(t *testing.T) {
	for name, c := range map[string]struct {
		top, part, aliases string
		clash              bool
	}{
		"a nested relative name": {top: `{"$ref":"p/part.json"}`, part: `{"$ref":"size.json"}`, aliases: "p/size.json"},
		"a name that goes up":    {top: `{"$ref":"p/part.json"}`, part: `{"$ref":"../size.json"}`, aliases: "size.json"},
		"one name for two files": {top: `{"allOf":[{"$ref":"size.json"},{"$ref":"p/part.json"}]}`, part: `{"$ref":"size.json"}`, aliases: "p/size.json", clash: true},
		"an $id on top":          {top: `{"$id":"https://x.example/top","$ref":"p/part.json"}`, part: `{}`, aliases: "https://x.example/p/part.json"},
		"an $id on both":         {top: `{"$id":"https://x.example/top","$ref":"p/part.json"}`, part: `{"$id":"https://x.example/p/part.json"}`},
	} {
		dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"top.json": c.top, "p/part.json": c.part, "p/size.json": `{"minimum":1}`, "size.json": `{}`})
		file, err := schemafile.Read(filepath.Join(dir, "top.json"), "")
		rt.Must(t, err)
		schema, err := new(schemafile.Library).Parse(file, schemas.ParseOptions{})
		rt.Must(t, err)
		source := schema.Source()
		var aliases []string
		for _, alias := range file.Aliases(&source) {
			aliases = append(aliases, alias.Name)
		}
		if warnings := file.Warnings(&source); strings.Join(aliases, " ") != c.aliases || len(warnings) > 0 != c.clash {
			t.Errorf("%s: got the aliases %q and the warnings %q", name, aliases, warnings)
		}
	}
}

func TestNoFileOutsideTheRootIsRead(t *testing.T) {
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"outside.json": `{}`, "root/a.json": `{}`})
	from := &schemafile.File{Path: filepath.Join(dir, "root", "a.json"), Type: schemas.JSON}
	for _, name := range []string{"../outside.json", "outside.json"} {
		free, _ := new(schemafile.Library).Find(from, name)
		confined, err := (&schemafile.Library{Root: filepath.Join(dir, "root")}).Find(from, name)
		if free == nil || confined != nil || err != nil {
			t.Errorf("%s: found %v without a root and %v, %v with one", name, free, confined, err)
		}
	}
}
