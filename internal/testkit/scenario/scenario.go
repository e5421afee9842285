// Package scenario runs the HTTP scenarios of testdata/conformance against a
// registry or a REST Proxy. testdata/README.md describes their format.
package scenario

import (
	"crypto/rand"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/testkit/fixture"
)

// Run runs each scenario of the files that match pattern, which is relative to
// testdata/conformance, as a subtest named "file/scenario". They run one at a
// time, because some change global settings.
func Run(t *testing.T, baseURL, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(fixture.Path(t, "conformance", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios match %s (%v)", pattern, err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file := parse(string(text))
		if file == nil {
			t.Fatalf("%s is not JSON", path)
		}
		for _, scenario := range file.Get("scenarios").Items {
			name := strings.TrimSuffix(filepath.Base(path), ".json") + "/" + scenario.Get("name").Text
			t.Run(name, func(t *testing.T) { play(t, baseURL, file.Get("vars"), scenario) })
		}
	}
}

// player holds the state of one scenario.
type player struct {
	baseURL   string
	variables variables
}

func play(t *testing.T, baseURL string, fileVariables, scenario *jsontree.Value) {
	p := player{baseURL, variables{"p": text("k" + strings.ToLower(rand.Text()[:12])), "base_url": text(baseURL)}}
	for _, variable := range members(fileVariables) {
		value, err := p.variables.expand(variable.Value)
		if err != nil {
			t.Fatal(err)
		}
		p.variables[variable.Key] = value
	}
	for i, step := range scenario.Get("steps").Items {
		if err := p.check(step); err != nil {
			t.Errorf("step %d, %s: %v", i+1, step.Get("call"), err)
			break
		}
	}
	for _, step := range items(scenario.Get("finally")) {
		step, err := p.variables.expand(step)
		if err == nil {
			_, err = p.send(step)
		}
		if err != nil {
			t.Logf("cleaning up: %v", err)
		}
	}
}

// check sends a step, compares the answer with it, and saves what it names.
func (p player) check(template *jsontree.Value) error {
	step, err := p.variables.expand(template)
	if err != nil {
		return err
	}
	status := integer(step.Get("status"), integer(step.Get("error"), 20000)/100)
	got, err := p.await(step, status)
	if err != nil {
		return err
	}
	wrong := func(what string, want any) error {
		return fmt.Errorf("\nsent %v\nwant %s %v\ngot  %d %s %.800s", step.Get("send"), what, want, got.status, got.mediaType, got.text)
	}
	if got.status != status {
		return wrong("status", status)
	}
	if code := step.Get("error"); code != nil {
		want := parse(`{"error_code":` + code.Text + `,"message":{"$string":true}}`)
		if !matches(want, got.body) {
			return wrong("error", code)
		}
	}
	for field, value := range map[string]*jsontree.Value{"want": got.body, "text": text(got.text), "type": text(got.mediaType)} {
		if want := step.Get(field); want != nil && !matches(want, value) {
			return wrong(field, want)
		}
	}
	for _, save := range members(step.Get("save")) {
		value := pick(got.body, save.Value.Text)
		if value == nil || value.Kind == jsontree.Null {
			return wrong("a value at", save.Value)
		}
		p.variables[save.Key] = value
	}
	return nil
}

type answer struct {
	status          int
	mediaType, text string
	// body is nil if the text is not JSON.
	body *jsontree.Value
}

// await sends a step, and again while its "wait" lasts and only its "want" fails.
func (p player) await(step *jsontree.Value, status int) (answer, error) {
	deadline := time.Now().Add(time.Duration(integer(step.Get("wait"), 0)) * time.Second)
	gathered := &jsontree.Value{Kind: jsontree.Array}
	for {
		got, err := p.send(step)
		if err != nil || step.Get("wait") == nil || got.status != status {
			return got, err
		}
		if step.Get("gather") != nil {
			gathered.Items = append(gathered.Items, items(got.body)...)
			got.body, got.text = gathered, gathered.String()
		}
		if matches(step.Get("want"), got.body) || time.Now().After(deadline) {
			return got, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}

var client = http.Client{Timeout: time.Minute}

func (p player) send(step *jsontree.Value) (answer, error) {
	var lines []string
	if body := step.Get("send"); body != nil {
		lines = append(lines, body.String())
	}
	for _, part := range items(step.Get("stream")) {
		lines = append(lines, part.String())
	}
	method, path, _ := strings.Cut(step.Get("call").Text, " ")
	request, err := http.NewRequest(method, p.baseURL+path, strings.NewReader(strings.Join(lines, "\n")))
	if err != nil {
		return answer{}, err
	}
	if lines != nil {
		request.Header.Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	}
	for _, header := range members(step.Get("headers")) {
		request.Header.Set(header.Key, header.Value.Text)
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)

	got := answer{status: response.StatusCode, text: string(body), body: parse(string(body))}
	got.mediaType, _, _ = mime.ParseMediaType(response.Header.Get("Content-Type"))
	if step.Get("stream") != nil {
		got.body = parse("[" + strings.ReplaceAll(strings.TrimSpace(got.text), "\n", ",") + "]")
	}
	return got, err
}

// pick follows a path such as "data.0.id", and returns nil if it leads nowhere.
func pick(value *jsontree.Value, path string) *jsontree.Value {
	for key := range strings.SplitSeq(path, ".") {
		index, err := strconv.Atoi(key)
		if err == nil && index < len(items(value)) {
			value = value.Items[index]
		} else {
			value = value.Get(key)
		}
	}
	return value
}
