package serde_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	jsonrules "github.com/kanon/kanon/compat/jsonschema"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas/jsonschema"
	"github.com/kanon/kanon/serde"
)

const (
	wholeNumber = `{"title":"Count","type":"integer"}`
	anyNumber   = `{"title":"Count","type":"number"}`
	anyText     = `{"title":"Note","type":"string"}`
)

// front stands before a real registry. It lists the requests, and lets a test
// answer them instead.
type front struct {
	URL string
	// admin reaches the registry directly.
	admin *serde.Client

	mutex     sync.Mutex
	requests  []string
	intercept func(http.ResponseWriter, *http.Request) (answered bool)
}

func newFront(t testing.TB) *front {
	t.Helper()
	registry := registrytest.Start(t)
	f := &front{admin: must(serde.NewClient(registry.URL))}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(registry.URL)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		f.requests = append(f.requests, r.Method+" "+r.URL.RequestURI())
		intercept := f.intercept
		f.mutex.Unlock()
		if intercept == nil || !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

func (f *front) set(intercept func(http.ResponseWriter, *http.Request) bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.intercept = intercept
}

func outage(w http.ResponseWriter, _ *http.Request) bool {
	w.WriteHeader(http.StatusServiceUnavailable)
	return true
}

// take returns the requests since it was last called.
func (f *front) take() []string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	requests := f.requests
	f.requests = nil
	return requests
}

// client makes no retries, and remembers a 404 for the whole test.
func (f *front) client(options ...serde.ClientOption) *serde.Client {
	return must(serde.NewClient(f.URL, append([]serde.ClientOption{serde.Retries(0, 0, 0), serde.NotFoundTTL(time.Hour)}, options...)...))
}

func (f *front) register(t testing.TB, subject string, schema sr.Schema) int {
	t.Helper()
	schema.Type = sr.TypeJSON
	id, err := f.admin.SR().RegisterSchema(t.Context(), subject, schema, -1, -1)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

// newSerializer binds encoding/json, the least that a format package can do.
func newSerializer[T any](client *serde.Client, options ...serde.Option) (*serde.Serializer[T], error) {
	settings, err := binding.Read(&struct{}{}, options)
	if err != nil {
		return nil, err
	}
	encode := func(dst []byte, value *T) ([]byte, error) {
		if raw, ok := any(value).(*json.RawMessage); ok {
			return append(dst, *raw...), nil
		}
		body, err := json.Marshal(value)
		return append(dst, body...), err
	}
	return serde.BindSerializer(client, settings, binding.Encoder[T]{
		Local:   binding.Local{Format: jsonschema.Format{}},
		Checker: jsonrules.Checker{},
		Plan:    func(binding.Encoding) (binding.Encode[T], error) { return encode, nil },
	})
}

func newDeserializer[T any](client *serde.Client, options ...serde.Option) *serde.Deserializer[T] {
	decode := func(body []byte, into *T) error {
		if first, ok := any(into).(*byte); ok {
			*first = body[0]
			return nil
		}
		return json.Unmarshal(body, into)
	}
	return must(serde.BindDeserializer(client, must(binding.Read(&struct{}{}, options)), binding.Decoder[T]{
		Local: binding.Local{Format: jsonschema.Format{}},
		Plan:  func(binding.Decoding) (binding.Decode[T], error) { return decode, nil },
	}))
}

func framed(id int, body string) []byte {
	return append([]byte{0, 0, 0, byte(id >> 8), byte(id)}, body...)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// wantKinds checks which of the package's errors err matches.
func wantKinds(t testing.TB, err error, kinds ...error) {
	t.Helper()
	for _, kind := range []error{
		serde.ErrBadRecord, serde.ErrUnavailable, serde.ErrNotFound, serde.ErrIncompatible,
		serde.ErrUnauthorized, serde.ErrUnsupportedRule, serde.ErrUnknownEvent, serde.ErrTombstone,
	} {
		if got, want := errors.Is(err, kind), errors.Is(errors.Join(kinds...), kind); got != want {
			t.Errorf("errors.Is(%v, %q) = %v", err, kind, got)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}
