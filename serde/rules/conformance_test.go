package rules_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
)

// vector is one line of rules.jsonl: what Confluent's clients make of a record.
type vector struct {
	Name, Subject, Message, Hex string
	Type                        schemas.Type
	Versions                    []map[string]any
	Write, Read                 int
	Settings                    map[string]string
	Exact                       bool
	Input, Stored, Output       json.RawMessage
	WriteError, ReadError       *struct{ Rule string }
	Keys                        struct {
		Secret     string
		KEKs, DEKs []map[string]any
	}
}

func TestConformance(t *testing.T) {
	r := startRegistry(t)
	for line := range strings.Lines(fixture.Read(t, "conformance", "rules.jsonl")) {
		var v vector
		must(t, json.Unmarshal([]byte(line), &v))
		t.Run(v.Name, func(t *testing.T) { v.run(t, r) })
	}
}

func (v vector) run(t *testing.T, r *testRegistry) {
	ids := v.load(t, r)
	settings := map[string]string{"rule.executors._default_.param.secret": v.Keys.Secret}
	maps.Copy(settings, v.Settings)
	ruled := binding.Settings{Rules: allrules.Config(allrules.Options{Keys: encryption.Remote(r.client), Drivers: []kms.Driver{localkms.Driver{}}, Settings: settings})}
	topic := v.Name

	// A JSON Schema record keeps its text, so the file's escapes have to go.
	input, err := jsontree.Parse(string(v.Input), jsontree.Options{MaxDepth: 100})
	must(t, err)
	written := &kgo.Record{Topic: topic}
	encoder := recordjson.NewEncoder(serde.BindRegistry(r.client), ruled, recordjson.WriterOptions{})
	target, err := encoder.Target(t.Context(), recordjson.Choice{Topic: topic, Version: v.Write, Message: v.Message})
	if err == nil {
		err = target.Set(t.Context(), written, &recordjson.Input{Text: input.Append(nil)})
	}
	if v.WriteError != nil {
		wantRule(t, err, v.WriteError.Rule)
		return
	}
	must(t, err)

	// The vector's frame has the ID that its schema had where it was made.
	frame, err := hex.DecodeString(fmt.Sprintf("00%08x", ids[v.Write-1]) + v.Hex[10:])
	must(t, err)
	if v.Exact && !bytes.Equal(written.Value, frame) {
		t.Errorf("wrote %x\nwant  %x", written.Value, frame)
	}
	read := func(settings binding.Settings, data []byte) ([]byte, error) {
		decoder, err := recordjson.NewDecoder(serde.BindRegistry(r.client), settings, recordjson.Options{})
		must(t, err)
		return decoder.AppendJSON(t.Context(), nil, &kgo.Record{Topic: topic, Value: data})
	}
	if v.Stored != nil {
		text, err := read(binding.Settings{IgnoreRules: true}, frame)
		must(t, err)
		wantJSON(t, text, v.Stored)
	}
	if v.Read != 0 {
		serde.UseLatestWithMetadata(map[string]string{"major": strconv.Itoa(v.Read)})(&ruled)
	}
	for _, data := range [][]byte{frame, written.Value} {
		text, err := read(ruled, data)
		if v.ReadError != nil {
			wantRule(t, err, v.ReadError.Rule)
			continue
		}
		must(t, err)
		wantJSON(t, text, v.Output)
	}
}

// load registers the vector's keys and versions, and returns the versions' IDs.
func (v vector) load(t *testing.T, r *testRegistry) (ids []int) {
	for _, kek := range v.Keys.KEKs {
		r.call(t, http.MethodPost, "/dek-registry/v1/keks", kek, http.StatusConflict)
	}
	for _, dek := range v.Keys.DEKs {
		delete(dek, "keyMaterial")
		r.call(t, http.MethodPost, fmt.Sprintf("/dek-registry/v1/keks/%s/deks/%s", dek["kekName"], dek["subject"]), dek)
	}
	for _, version := range v.Versions {
		delete(version, "id")
		version["schemaType"] = v.Type
		ids = append(ids, r.register(t, v.Subject, version))
	}
	return ids
}

// testRegistry is a real registry that checks no compatibility.
type testRegistry struct {
	*registrytest.Server
	client *serde.Client
}

func startRegistry(t *testing.T) *testRegistry {
	r := &testRegistry{Server: registrytest.Start(t)}
	var err error
	r.client, err = serde.NewClient(r.URL)
	must(t, err)
	r.call(t, http.MethodPut, "/config", map[string]any{"compatibility": "NONE"})
	return r
}

// call returns the ID in the answer, if it has one.
func (r *testRegistry) call(t *testing.T, method, path string, body map[string]any, tolerated ...int) int {
	t.Helper()
	text, err := json.Marshal(body)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, r.URL+path, bytes.NewReader(text))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var answer struct {
		ID      int
		Message string
	}
	must(t, json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK && !slices.Contains(tolerated, response.StatusCode) {
		t.Fatalf("%s %s: %d %s", method, path, response.StatusCode, answer.Message)
	}
	return answer.ID
}

func (r *testRegistry) register(t *testing.T, subject string, version map[string]any) int {
	t.Helper()
	return r.call(t, http.MethodPost, "/subjects/"+subject+"/versions", version)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRule(t *testing.T, err error, name string) {
	t.Helper()
	if failure, ok := errors.AsType[*rules.Error](err); !ok || failure.Rule != name {
		t.Errorf("got the error %v; want one of the rule %q", err, name)
	}
}

func wantJSON(t *testing.T, got, want []byte) {
	t.Helper()
	var a, b any
	must(t, errors.Join(json.Unmarshal(got, &a), json.Unmarshal(want, &b)))
	if !reflect.DeepEqual(a, b) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
