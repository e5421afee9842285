package ui_test

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/registrytest"
)

func TestRecordsAreReadInTheContextOfTheAssociatedSubject(t *testing.T) {
	server := registrytest.Start(t)
	post := func(path, mediaType, body string) string {
		t.Helper()
		answer, err := http.Post(server.URL+path, mediaType, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		if err != nil || answer.StatusCode != http.StatusOK {
			t.Fatalf("%s gives %d %s, %v", path, answer.StatusCode, text, err)
		}
		return html.UnescapeString(string(text))
	}
	const asJSON, asForm = "application/json", "application/x-www-form-urlencoded"
	// Each has the ID 1 in its context.
	post("/subjects/counts/versions", asJSON, `{"schema":"\"int\""}`)
	post("/subjects/:.eu:names/versions", asJSON, `{"schema":"\"string\""}`)
	post("/associations", asJSON, `{"resourceName":"t","resourceNamespace":"c","resourceId":"1","resourceType":"topic",
		"associations":[{"subject":":.eu:names","associationType":"value","lifecycle":"WEAK"}]}`)
	post("/ui/topics", asForm, "name=t")

	page := post("/ui/topic", asForm, url.Values{"name": {"t"}, "value": {`"Ada Lovelace"`}}.Encode())
	if !strings.Contains(page, `"Ada Lovelace"`) || strings.Contains(page, "name=counts") {
		t.Errorf("the record that was sent is shown as %s", page)
	}
}
