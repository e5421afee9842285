package tools

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// follower is a running "kanon migrate --follow".
type follower struct {
	*kanontest.Process
	metrics string
}

func startFollower(t *testing.T, from, to *kanontest.Server) follower {
	listen := kanontest.FreeAddr(t)
	cmd := exec.Command(kanontest.Binary(t), "migrate", "--follow", "--from", from.URL, "--to", to.URL, "--interval", "20ms", "--metrics-listen", listen)
	return follower{kanontest.Start(t, cmd), "http://" + listen + "/metrics"}
}

func (f follower) awaitMetric(t *testing.T, line string) {
	t.Helper()
	f.Await(t, func() bool {
		response, err := http.Get(f.metrics)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // A short read is tried again.
		return strings.Contains(string(text), "\n"+line)
	})
}

func (f follower) awaitID(t *testing.T, standby *remote.Client, id int) {
	t.Helper()
	f.Await(t, func() bool {
		_, err := standby.ByID(t.Context(), id, "")
		return err == nil
	})
}

// TestTheRunbookOfASecondSite follows docs/standby.md.
func TestTheRunbookOfASecondSite(t *testing.T) {
	first, second := kanontest.Serve(t), kanontest.Serve(t)
	primary, standby := rt.Client(t, first.URL), rt.Client(t, second.URL)
	register := func(client *remote.Client, name string) int {
		t.Helper()
		return rt.Register(t, client, remote.Version{Subject: name, Schema: rt.Record(name)})
	}
	key := rt.AddKey(t, primary, "orders")
	f := startFollower(t, first, second)
	f.awaitID(t, standby, register(primary, "orders"))
	f.awaitMetric(t, "kanon_follow_lag_seconds ")

	// Either side is killed and comes back.
	for name, server := range map[string]*kanontest.Server{"afterPrimary": first, "afterStandby": second} {
		f.awaitMetric(t, "kanon_follow_in_step 1")
		server.Kill()
		f.awaitMetric(t, "kanon_follow_in_step 0")
		server.Start(t)
		f.awaitID(t, standby, register(primary, name))
	}

	// The primary gives out one more ID, of which the standby never hears, and is lost.
	f.Kill()
	kanon(t, 1, "read-only standby", "config", "set", "--registry", second.URL, "--level", "NONE")
	lost := register(primary, "last")
	backup := filepath.Join(t.TempDir(), "last.jsonl")
	kanon(t, 0, "4 versions of 4 subjects and 2 keys", "backup", "--registry", first.URL, backup)
	first.Kill()
	kanon(t, 0, `New IDs in context "." start at 10004`, "promote", "--registry", second.URL)
	if id := register(standby, "next"); id != 10004 {
		t.Errorf("a new schema got the ID %d, and the lost primary had given out %d", id, lost)
	}
	if got, err := standby.DEK(t.Context(), key.DEKID, false); err != nil || got.Wrapped != key.Wrapped || got.Timestamp != key.Timestamp {
		t.Errorf("the standby has the key %+v, %v; want %+v", got, err, key)
	}
	kanon(t, 2, "it has been promoted", "migrate", "--follow", "--from", first.URL, "--to", second.URL)

	// The old primary comes back, gives up its last schema, and becomes the standby.
	first.Start(t)
	kanon(t, 2, `it has "last" version 1`, "migrate", "--follow", "--from", second.URL, "--to", first.URL)
	kanon(t, 0, `Restored "last" version 1`, "restore", "--registry", second.URL, "--subject", "last", backup)
	f = startFollower(t, second, first)
	f.awaitID(t, primary, 10004)

	// A planned switch back.
	register(standby, "late")
	kanon(t, 0, "READONLY", "mode", "set", "READONLY", "--registry", second.URL)
	kanon(t, 0, "start at 10006", "promote", "--registry", first.URL, "--from", second.URL, "--skip-ids", "0")
	if id := register(primary, "home"); id != 10006 {
		t.Errorf("a new schema got the ID %d, want 10006", id)
	}
}
