package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// TestImportRules keeps what a program compiles down to what it asked for.
func TestImportRules(t *testing.T) {
	const (
		module     = "github.com/kanon/kanon/"
		server     = `kanon/(registry|broker|cmd)\b|gorilla|prometheus|cobra`
		avro       = `kanon/.*avro`
		protobuf   = `protobuf|protocompile`
		jsonSchema = `jsonschema|jsonmodel|regexp2`
		hamba      = `hamba`
		anyFormat  = avro + "|" + protobuf + "|" + jsonSchema
	)
	// Each rule says what the packages that match it must not depend on.
	rules := map[string][]string{
		`schemas`:                            {anyFormat},
		`compat`:                             {anyFormat},
		`serde`:                              {anyFormat},
		`schemas(/.*)?`:                      {server, `kanon/(compat|serde)\b`},
		`compat(/.*)?`:                       {server, `kanon/serde\b`},
		`serde(/.*)?`:                        {server},
		`(schemas|compat|serde)/avro`:        {protobuf, jsonSchema, hamba},
		`(schemas|compat|serde)/protobuf`:    {avro, jsonSchema, hamba},
		`(schemas|compat|serde)/jsonschema`:  {avro, protobuf, hamba},
		`serde/hamba`:                        {protobuf, jsonSchema},
		`broker(/.*)?`:                       {`kanon/(schemas|compat|serde|registry|cmd)\b`},
		`(cmd|registry|internal|broker)/?.*`: {hamba, `twmb/avro`, `kfake`},
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for packages, banned := range rules {
		applies, forbids := regexp.MustCompile("^"+module+"(?:"+packages+")$"), regexp.MustCompile(strings.Join(banned, "|"))
		matched := false
		for line := range strings.Lines(string(listing)) {
			paths := strings.Fields(line)
			if !applies.MatchString(paths[0]) {
				continue
			}
			matched = true
			for _, dependency := range paths[1:] {
				if forbids.MatchString(dependency) {
					t.Errorf("%s depends on %s", paths[0], dependency)
					break
				}
			}
		}
		if !matched {
			t.Errorf("no package matches %s", packages)
		}
	}
}
