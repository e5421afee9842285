package protobuf_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/protobuf"
)

// refusingEditions stands in front of a registry, and refuses editions as Confluent's does.
func refusingEditions(t *testing.T, registryURL string) string {
	proxy := httputil.NewSingleHostReverseProxy(check(url.Parse(registryURL)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := check(io.ReadAll(r.Body))
		if bytes.Contains(body, []byte("edition = ")) {
			http.Error(w, `{"error_code":42201,"message":"Invalid schema"}`, http.StatusUnprocessableEntity)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEditionIsKeptWhereTheRegistryTakesIt(t *testing.T) {
	files := map[string]string{
		"part.proto": `edition = "2023"; message Part { int32 n = 1; }`,
		"box.proto":  `edition = "2023"; import "part.proto"; message Box { Part part = 1 [features.message_encoding = DELIMITED]; }`,
	}
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(files)}}
	box := dynamicpb.NewMessage(check(compiler.Compile(t.Context(), "box.proto"))[0].Messages().Get(0))
	if err := protojson.Unmarshal([]byte(`{"part":{"n":0}}`), box); err != nil {
		t.Fatal(err)
	}
	// write returns the record, and the text of the subject's only version.
	write := func(registryURL string, options ...serde.Option) ([]byte, string) {
		t.Helper()
		client := check(serde.NewClient(registryURL))
		serializer := check(protobuf.NewSerializer[dynamicpb.Message](client, append(options, protobuf.Descriptor(box.Descriptor()))...))
		data, err := serializer.Serialize(t.Context(), "boxes", box)
		if err != nil {
			t.Fatal(err)
		}
		if versions := check(client.SR().SubjectVersions(t.Context(), "boxes-value")); len(versions) != 1 {
			t.Errorf("the subject has the versions %v", versions)
		}
		return data, check(client.SchemaByVersion(t.Context(), "boxes-value", 1)).Source.Text
	}

	kanon := registrytest.Start(t).URL
	data, text := write(kanon)
	got := check(check(protobuf.NewDeserializer[dynamicpb.Message](check(serde.NewClient(kanon)))).Deserialize(t.Context(), "boxes", data))
	if !strings.HasPrefix(text, `edition = "2023";`) || !got.Has(got.Descriptor().Fields().Get(0)) || !sameBytes(got, box) {
		t.Errorf("read %v with\n%s", got, text)
	}
	write(kanon, serde.NoAutoRegister())

	migrated := registrytest.Start(t).URL
	if _, text := write(refusingEditions(t, migrated)); !strings.Contains(text, "optional .Part part = 1") {
		t.Errorf("a registry without editions got\n%s", text)
	}
	write(migrated)
	write(migrated, serde.NoAutoRegister())
	write(migrated, serde.UseLatest())
}
