package server_test

import (
	"os"
	"testing"

	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kadm"
)

// The fixture is a data directory as the first release wrote it. It must
// open whole in every later one, so it is never written again.
func TestDataOfFormat1Opens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../testdata/releases/data-directory-1")))
	r := start(t, server.Config{Broker: server.BrokerConfig{Dir: dir, Settings: map[string]string{
		"log.retention.ms": "-1", "offsets.retention.minutes": "100000000",
	}}})
	r.wantExactly("GET /subjects?deleted=true", "", `["positions-value"]`)
	r.wantExactly("GET /config", "", `{"compatibilityLevel":"FULL"}`)
	r.wantExactly("GET /kanon/v1/subjects/positions-value/strict", "", `{"strict":true}`)
	r.wantExactly("GET /kanon/v1/highest-ids", "", `{".":2}`)
	r.want("GET /ui/topic?name=positions", "", 200, "offset 4", "37.9838")
	offsets, err := kadm.NewClient(kafkaClient(t, r.BrokerAddr())).FetchOffsets(t.Context(), "readers")
	if must(t, err); offsets["positions"][0].At != 2 {
		t.Errorf("the group is at %+v", offsets)
	}
}
