package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/kanon/kanon/"

// TestLayers holds the order of imports that docs/architecture.md describes.
// Each rule says what the packages that match it must not import themselves.
func TestLayers(t *testing.T) {
	requireNone(t, "Imports", map[string][]string{
		`internal/base/.*`:   {`kanon/internal/(format|client|cli)/`, `kanon/(compat|serde|registry|broker|schemas/)`},
		`internal/format/.*`: {`kanon/internal/(client|cli)/`, `kanon/(registry|broker)\b`, `kanon/serde$`},
		`internal/client/.*`: {`kanon/internal/cli/`, `kanon/(registry|broker)\b`},

		`(schemas|compat|broker)(/.*)?`:                {`kanon/internal/client/`},
		`(schemas|compat|broker|serde|registry)(/.*)?`: {`kanon/internal/cli/`},

		`(cmd|schemas|compat|broker|serde|registry|internal/(base|format|client|cli))(/.*)?`: {`kanon/internal/testkit/`, `kanon/testdata/`},
	})
}

// TestDependencies keeps what a program compiles down to what it asked for.
// Each rule says what the packages that match it must not reach at any depth.
func TestDependencies(t *testing.T) {
	const (
		server     = `kanon/(registry|broker|cmd)\b|gorilla|prometheus|cobra`
		avro       = `kanon/.*avro`
		protobuf   = `protobuf|protocompile`
		jsonSchema = `jsonschema|jsonmodel|regexp2`
		hamba      = `hamba`
		ruleEngine = `cel-go|jsonata|tink|kanon/serde/rules/`
		anyFormat  = avro + "|" + protobuf + "|" + jsonSchema
	)
	requireNone(t, "Deps", map[string][]string{
		`schemas|compat|serde`:                 {anyFormat, ruleEngine},
		`schemas(/.*)?`:                        {server, `kanon/(compat|serde)\b`},
		`compat(/.*)?`:                         {server, `kanon/serde\b`},
		`serde(/.*)?`:                          {server},
		`(schemas|compat|serde)/avro`:          {protobuf, jsonSchema, hamba, ruleEngine},
		`(schemas|compat|serde)/protobuf`:      {avro, jsonSchema, hamba, ruleEngine},
		`(schemas|compat|serde)/jsonschema`:    {avro, protobuf, hamba, ruleEngine},
		`serde/hamba`:                          {protobuf, jsonSchema, ruleEngine},
		`broker(/.*)?`:                         {`kanon/(schemas|compat|serde|registry|cmd|internal/format)\b`},
		`(cmd|registry|internal|broker)(/.*)?`: {hamba, `twmb/avro`, `kfake`},
	})
}

// requireNone checks a field of "go list" against rules, which map a pattern of
// Kanon's packages to patterns of the import paths that are barred to them.
func requireNone(t *testing.T, field string, rules map[string][]string) {
	t.Helper()
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, module+"...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for packages, barred := range rules {
		applies := regexp.MustCompile("^" + module + "(?:" + packages + ")$")
		forbids := regexp.MustCompile(strings.Join(barred, "|"))
		matched := false
		for line := range strings.Lines(string(listing)) {
			paths := strings.Fields(line)
			if !applies.MatchString(paths[0]) {
				continue
			}
			matched = true
			if i := slices.IndexFunc(paths[1:], forbids.MatchString); i >= 0 {
				t.Errorf("%s must not use %s", paths[0], paths[1+i])
			}
		}
		if !matched {
			t.Errorf("no package matches %s", packages)
		}
	}
}
