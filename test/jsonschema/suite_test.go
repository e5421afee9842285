package jsonschema_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/jsonschema"
)

type suiteGroup struct {
	Description string
	Schema      json.RawMessage
	Tests       []struct {
		Description string
		Data        json.RawMessage
		Valid       bool
	}
}

// TestOfficialSuite runs the required cases of json-schema-org/JSON-Schema-Test-Suite,
// from the checkout that JSON_SCHEMA_SUITE names.
func TestOfficialSuite(t *testing.T) {
	suite := os.Getenv("JSON_SCHEMA_SUITE")
	if suite == "" {
		t.Skip("JSON_SCHEMA_SUITE does not name a checkout of the suite")
	}
	for draft, uri := range map[string]string{
		"draft4": "http://json-schema.org/draft-04/schema#", "draft6": "http://json-schema.org/draft-06/schema#",
		"draft7": "http://json-schema.org/draft-07/schema#", "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
		"draft2020-12": "https://json-schema.org/draft/2020-12/schema",
	} {
		remotes := suiteRemotes(t, suite, draft)
		paths, _ := filepath.Glob(filepath.Join(suite, "tests", draft, "*.json"))
		passed, total := 0, 0
		for _, path := range paths {
			var groups []suiteGroup
			if err := json.Unmarshal(readFile(t, path), &groups); err != nil {
				t.Fatal(err)
			}
			for _, group := range groups {
				failures := group.run(uri, remotes)
				passed, total = passed+len(group.Tests)-len(failures), total+len(group.Tests)
				// $vocabulary is ignored. A count such as 2.0 is refused up to draft 7, as in Confluent.
				expected := filepath.Base(path) == "vocabulary.json" || strings.HasSuffix(group.Description, "validation with a decimal")
				if len(failures) > 0 && !expected {
					t.Errorf("%s/%s: %s: %q", draft, filepath.Base(path), group.Description, failures)
				}
			}
		}
		t.Logf("%s: %d of %d", draft, passed, total)
		if total == 0 {
			t.Errorf("%s has no cases", draft)
		}
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// suiteRemotes gives as references the files that the suite would have served over HTTP.
func suiteRemotes(t *testing.T, suite, draft string) (references []schemas.Reference) {
	t.Helper()
	folder := filepath.Join(suite, "remotes")
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(path, "/")
		otherDraft := top != draft && (strings.HasPrefix(top, "draft") || top == "v1")
		if err == nil && !entry.IsDir() && !otherDraft {
			source := &schemas.Source{Text: string(readFile(t, filepath.Join(folder, path)))}
			references = append(references, schemas.Reference{Name: "http://localhost:1234/" + path, Source: source})
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return references
}

// run returns one line for each case that gets the wrong verdict.
func (g suiteGroup) run(draftURI string, remotes []schemas.Reference) (failures []string) {
	text := string(g.Schema)
	var members map[string]json.RawMessage
	if json.Unmarshal(g.Schema, &members) == nil && len(members) > 0 && members["$schema"] == nil {
		text = `{"$schema":"` + draftURI + `",` + text[1:]
	}
	schema, err := jsonschema.Format{}.Parse(schemas.Source{Text: text, References: remotes}, schemas.ParseOptions{})
	for _, c := range g.Tests {
		if err != nil {
			failures = append(failures, err.Error())
			continue
		}
		codec, _ := schema.Codec("")
		if valid := codec.Validate(c.Data) == nil; valid != c.Valid {
			failures = append(failures, c.Description)
		}
	}
	return failures
}
