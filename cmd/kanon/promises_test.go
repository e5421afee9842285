package main

import (
	"encoding/json"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/registry/registrytest"
)

func TestReleasedFlagsRemain(t *testing.T) {
	for _, row := range fixture.Rows(t, 4, "releases", "flags-1.txt") {
		command, name, letter, kind := row[0], row[1], row[2], row[3]
		cmd, _, err := newRootCommand().Find(strings.Fields(command))
		if err != nil || cmd.CommandPath() != "kanon "+command {
			t.Fatalf("the command %q is gone: %v", command, err)
		}
		cmd.InitDefaultHelpFlag()
		flag := cmd.Flag(name)
		switch {
		case flag == nil:
			t.Errorf("kanon %s lost --%s", command, name)
		case letter != "" && flag.Shorthand != letter:
			t.Errorf("kanon %s lost -%s", command, letter)
		// A flag may become repeatable, as it then still takes one value.
		case flag.Value.Type() != kind && flag.Value.Type() != kind+"Array":
			t.Errorf("kanon %s --%s takes a %s, and took a %s", command, name, flag.Value.Type(), kind)
		}
	}
}

// The description is made from the table that the router serves, so a route
// that is described is also served.
func TestReleasedRoutesRemain(t *testing.T) {
	response, err := http.Get(registrytest.Start(t).URL + "/kanon/v1/openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	type parameter struct {
		Name string
		Ref  string `json:"$ref"`
	}
	var description struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components struct{ Parameters map[string]parameter }
	}
	if err := json.NewDecoder(response.Body).Decode(&description); err != nil {
		t.Fatal(err)
	}

	variable := regexp.MustCompile(`\{\w+\}`)
	served := map[string][]string{}
	for template, operations := range description.Paths {
		for method, operation := range operations {
			names := []string{}
			for _, p := range operation.Parameters {
				names = append(names, p.Name, description.Components.Parameters[path.Base(p.Ref)].Name)
			}
			served[strings.ToUpper(method)+" "+variable.ReplaceAllString(template, "{}")] = names
		}
	}
	for _, row := range fixture.Rows(t, 3, "releases", "routes-1.txt") {
		route := row[0] + " " + variable.ReplaceAllString(row[1], "{}")
		if served[route] == nil {
			t.Errorf("the route %s is gone", route)
			continue
		}
		for name := range strings.FieldsSeq(row[2]) {
			if !slices.Contains(served[route], name) {
				t.Errorf("%s lost the parameter %s", route, name)
			}
		}
	}
}
