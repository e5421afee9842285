// Package remotetest helps to test the tools, against a real Kanon or a stand-in for
// another registry.
package remotetest

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/serde"
)

// Must stops the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Client returns a client that repeats no request.
func Client(t testing.TB, address string) *remote.Client {
	t.Helper()
	transport, err := serde.NewClient(address, serde.Retries(0, 0, 0), serde.Transport(connections(t)))
	Must(t, err)
	return remote.New(transport)
}

// connections closes its spare ones with the test, or a stopping server would wait for them.
func connections(t testing.TB) *http.Transport {
	transport := &http.Transport{MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// Behind returns a client that reaches a registry through a gate. The gate may
// change a request, or return a status with which to refuse it; 0 lets it pass.
func Behind(t testing.TB, address string, gate func(*http.Request) int) *remote.Client {
	t.Helper()
	target, err := url.Parse(address)
	Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = connections(t), log.New(t.Output(), "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := gate(r); status != 0 {
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error_code":%d,"message":"refused at the gate"}`, status)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return Client(t, server.URL)
}

// NotKanon is a gate that leaves only Confluent's routes.
func NotKanon(r *http.Request) int {
	if strings.HasPrefix(r.URL.Path, "/kanon/") {
		return http.StatusNotFound
	}
	return 0
}

// Register registers a schema and returns its ID.
func Register(t testing.TB, client *remote.Client, v remote.Version) int {
	t.Helper()
	id, err := client.Register(t.Context(), v, false)
	Must(t, err)
	return id
}

// Record returns an Avro record whose fields are given as "name type", or as
// "name type default".
func Record(name string, fields ...string) string {
	for i, field := range fields {
		parts := strings.Fields(field)
		fields[i] = fmt.Sprintf(`{"name":%q,"type":%q`, parts[0], parts[1])
		if len(parts) > 2 {
			fields[i] += `,"default":` + parts[2]
		}
		fields[i] += "}"
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

// WriteFiles writes texts under dir, by their slash-separated paths, and returns dir.
func WriteFiles(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

// NoProgress ignores progress.
func NoProgress(string, int64, int64) {}

// Association returns a weak association of a topic's values with a subject.
func Association(topic, subject string) remote.Association {
	return remote.Association{
		Subject: subject, ResourceName: topic, ResourceNamespace: "c1", ResourceID: topic + "-id",
		ResourceType: "topic", AssociationType: "value", Lifecycle: "WEAK",
	}
}

// AddKey creates a KEK that is named after a subject, and the subject's data key.
func AddKey(t testing.TB, client *remote.Client, subject string) keyset.DEK {
	t.Helper()
	_, err := client.CreateKEK(t.Context(), keyset.KEK{Name: subject, KMSType: "local-kms", KMSKeyID: "key"}, false)
	Must(t, err)
	id := keyset.DEKID{KEK: subject, Subject: subject, Version: 1, Algorithm: keyset.AES256GCM}
	_, err = client.CreateDEK(t.Context(), keyset.DEK{DEKID: id, Wrapped: "AAAA"}, false)
	Must(t, err)
	stored, err := client.DEK(t.Context(), id, false)
	Must(t, err)
	return stored
}
