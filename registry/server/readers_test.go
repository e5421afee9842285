package server_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

const (
	withTotal    = `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"},{"name":"total","type":"int"}]}`
	withoutTotal = `{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}`
)

func TestADeclarationBelongsToWhoeverMadeIt(t *testing.T) {
	config := server.Config{Security: security(t), Broker: server.BrokerConfig{Dir: t.TempDir()}}
	r := startWithSecret(t, config)
	const billing = " /kanon/v1/subjects/orders/readers/billing"
	r.as("writer").want("POST /subjects/orders/versions", schemaBody(withTotal), 200)
	r.as("root").want("PUT /config/orders-alias", `{"alias":"orders"}`, 200)
	r.as("root").want("PUT /kanon/v1/subjects/secret/readers/spy", schemaBody(secretSchema), 200)
	r.as("reader").want("PUT /kanon/v1/subjects/orders-alias/readers/billing", schemaBody(withTotal, `"owner":"user:root"`), 200, `"subject":"orders"`, `"owner":"user:reader"`)
	r.as("reader").want("PUT"+billing, schemaBody(`{"type":"nonsense"}`), 422)
	r.as("reader").want("PUT"+billing, schemaBody(withTotal, `"uses":[{"name":"X","import":0}]`), 422, "earlier import")
	r.as("reader").want("PUT"+billing, schemaBody(strings.Repeat(" ", 600_000)+withTotal), 422, "limit")
	r.as("writer").want("PUT"+billing, schemaBody(withoutTotal), 403, "belongs to user:reader")
	r.as("writer").want("DELETE"+billing, "", 403)
	r.as("writer").want("GET /kanon/v1/readers?complete=true", "", 403)
	if got := r.as("writer").want("GET /kanon/v1/readers", "", 200, "billing"); strings.Contains(got.body, "spy") {
		t.Errorf("a reader of a hidden subject is listed: %s", got.body)
	}
	if got := r.as("writer").call("POST /kanon/v1/subjects/:.:/check", schemaBody(withTotal)); strings.Contains(got.body, "spy") {
		t.Errorf("a check without a subject names a reader of a hidden one: %s", got.body)
	}
	r.as("reader").want("GET /schemas/ids/2", "", 200)
	must(t, r.Close())

	// Declarations and accesses outlast a restart.
	r = start(t, config)
	writer, owner := r.as("writer"), r.as("owner")
	writer.want("GET /kanon/v1/usage", "", 200, `"readers":["billing"]`, `"lastFetched":{"by":"user:reader"`, `"lastRegistered":{"by":"user:writer"`)
	writer.want("POST /kanon/v1/subjects/orders/check", schemaBody(withoutTotal), 200, `"compatible":true`, `"reader":"billing"`, `"example"`)
	writer.withForm().want("POST /ui/try", url.Values{"name": {"orders"}, "type": {"AVRO"}, "schema": {withoutTotal}}.Encode(), 200, "for the declared reader billing")
	writer.want("GET /ui/confirm?delete=soft&name=orders", "", 200, "billing has declared")
	owner.want("PUT /kanon/v1/subjects/orders/strict", `{"strict":true}`, 200)
	writer.want("POST /subjects/orders/versions", schemaBody(withoutTotal), 409, "READER_BREAKS", "billing", "user:reader", "A record that breaks")
	owner.want("DELETE"+billing, "", 204)
	writer.want("POST /subjects/orders/versions", schemaBody(withoutTotal), 200)
}

func TestADeserializerDeclaresItself(t *testing.T) {
	type order struct {
		ID    int32 `avro:"id"`
		Total int32 `avro:"total"`
	}
	r := start(t, server.Config{Security: security(t)})
	r.as("root").want("POST /subjects/orders-value/versions", schemaBody(withTotal), 200)
	var failures []error
	for _, user := range []string{"reader", "writer"} {
		hooks := serde.Hooks{Undeclared: func(_ string, err error) { failures = append(failures, err) }}
		client, err := serde.NewClient(r.URL(), serde.BasicAuth(user, password), serde.Observe(hooks))
		must(t, err)
		if _, err := avro.NewDeserializer[order](client, serde.DeclareReader("billing")); err == nil {
			t.Error("a deserializer without a schema has nothing to declare, and was accepted")
		}
		deserializer, err := avro.NewDeserializer[order](client, serde.Schema(withTotal), serde.DeclareReader("billing"))
		must(t, err)
		// A retry topic's records belong to the same subject.
		for _, topic := range []string{"orders-retry", "orders"} {
			got, err := deserializer.Deserialize(t.Context(), topic, []byte{0, 0, 0, 0, 1, 2, 4})
			if err != nil || *got != (order{1, 2}) {
				t.Fatalf("%s got %v, %v", user, got, err)
			}
		}
	}
	r.as("root").want("GET /kanon/v1/subjects/orders-value/readers", "", 200, `"name":"billing"`, `"owner":"user:reader"`, `"version":1`)
	if len(failures) == 0 || !strings.Contains(failures[0].Error(), "belongs to user:reader") {
		t.Errorf("got the failures %v, want a refusal of the second user", failures)
	}
}
