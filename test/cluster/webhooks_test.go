//go:build unix

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/testkit/certtest"
)

// testWebhooks kills the leader right after a write, before it has saved the
// event. Every change must still be delivered, and all nodes tell one history.
func testWebhooks(t *testing.T, k *kafka) {
	var delivered sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event kanonapi.CloudEvent
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			t.Error(err)
		}
		if earlier, again := delivered.Swap(event.Subject, event.ID); again && earlier != event.ID && event.Type == "kanon."+kanonapi.VersionRegistered {
			t.Errorf("%s came as event %s and as event %s", event.Subject, earlier, event.ID)
		}
	}))
	defer receiver.Close()
	r := k.startRegistry(t, "--webhook", receiver.URL, "--webhook-secret-file", certtest.File(t, []byte("\ufeffsecret\r\n\r\n")))
	for round := range 2 {
		leader, subject := r.settle(t), fmt.Sprint("hooked-", round)
		if a := r.other(leader).register(subject, round+1); a.status != http.StatusOK {
			t.Fatalf("registering: %+v", a)
		}
		leader.Kill()
		r.successor(t, leader)
		eventually(t, "the webhook of "+subject, func() bool {
			_, ok := delivered.Load(subject)
			return ok
		})
		leader.start(t)

		id, _ := delivered.Load(subject)
		for _, n := range r.nodes {
			var history kanonapi.History
			a := n.call(http.MethodGet, "/kanon/v1/subjects/"+subject+"/history", nil)
			if !a.into(&history) || len(history.Events) != 1 || fmt.Sprint(history.Events[0].ID) != id || history.Events[0].Principal != "anonymous" {
				t.Errorf("%s: the webhook gave event %s, and the history is %+v", n.url, id, a)
			}
		}
	}
}
