//go:build unix

package cluster

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/testkit/scenario"
)

const keks = "/dek-registry/v1/keks"

// testKeys writes keys through followers, ends the leader twice, and has Kafka
// compact the topic. Every node must then serve each key as it was acknowledged.
func testKeys(t *testing.T, k *kafka) {
	const topic = "keys"
	r := k.startRegistry(t, "--keys-topic", topic)
	leader := r.settle(t)
	scenario.Run(t, r.other(leader).url, "contracts/keys.json")

	acknowledged := map[string]string{}
	create := func(n *node, collection, path string, body map[string]string) {
		t.Helper()
		a := n.call(http.MethodPost, collection, body)
		if a.status != http.StatusOK {
			t.Fatalf("POST %s: %+v", collection, a)
		}
		acknowledged[path] = a.body
	}
	createDEK := func(n *node) (path string) {
		t.Helper()
		path = fmt.Sprint(keks, "/k/deks/subject-", len(acknowledged))
		create(n, path, path, map[string]string{"encryptedKeyMaterial": path})
		return path
	}
	create(r.other(leader), keks, keks+"/k", map[string]string{"name": "k", "kmsType": "local-kms", "kmsKeyId": "id"})
	for _, end := range []func(*node){(*node).Kill, func(n *node) { n.Stop(t) }} {
		path := createDEK(r.other(leader))
		end(leader)
		next := r.successor(t, leader)
		if a := next.call(http.MethodPost, path, map[string]string{"encryptedKeyMaterial": "other"}); a.status != http.StatusConflict {
			t.Errorf("the new leader answered a second key with %+v", a)
		}
		createDEK(next)
		leader.start(t)
		leader = r.settle(t)
	}

	var settings []kadm.AlterConfig
	for name, value := range map[string]string{"segment.ms": "100", "min.cleanable.dirty.ratio": "0"} {
		settings = append(settings, kadm.AlterConfig{Name: name, Value: &value})
	}
	if _, err := k.admin.AlterTopicConfigs(t.Context(), settings, topic); err != nil {
		t.Fatal(err)
	}
	// The scenarios wrote several values for some keys.
	eventually(t, "compaction", func() bool { return onlyLastValues(t, k, topic, createDEK(leader)) })
	restarted := r.other(leader)
	restarted.Kill()
	restarted.start(t)
	for _, n := range r.nodes {
		for path, want := range acknowledged {
			if a := n.call(http.MethodGet, path, nil); a.body != want {
				t.Errorf("%s%s: got %+v, want %s", n.url, path, a, want)
			}
		}
	}
}

// onlyLastValues reports whether no key has two values in the topic, up to the
// value that holds some text.
func onlyLastValues(t *testing.T, k *kafka, topic, upTo string) bool {
	client := k.Client(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	seen := map[string]bool{}
	for {
		fetches := client.PollFetches(t.Context())
		if err := fetches.Err(); err != nil {
			t.Fatal(err)
		}
		for record := range fetches.RecordsAll() {
			if record.Value != nil && seen[string(record.Key)] {
				return false
			}
			if bytes.Contains(record.Value, []byte(upTo+`"`)) {
				return true
			}
			seen[string(record.Key)] = record.Value != nil
		}
	}
}
