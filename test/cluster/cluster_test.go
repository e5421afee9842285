//go:build unix

package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func TestThreeNodes(t *testing.T) {
	kanontest.Binary(t) // Building is quicker before the brokers run.
	k := startKafka(t)
	t.Run("the REST suite passes through a follower", func(t *testing.T) { testSuiteThroughFollower(t, k) })
	t.Run("a late write is fenced", func(t *testing.T) {
		if err := lateWrite(t, k); err != nil {
			t.Error(err)
		}
	})
	t.Run("the same check fails with fencing off", func(t *testing.T) {
		err := lateWrite(t, k, "--unfenced")
		if err == nil || !strings.Contains(err.Error(), "is lost") || !strings.Contains(err.Error(), "not linearizable (Illegal)") {
			t.Errorf("the check found: %v", err)
		}
	})
	t.Run("a clean stop shows clients no error", func(t *testing.T) {
		r := k.startRegistry(t)
		if _, failures := r.failOver(t, func(leader *node) { leader.Stop(t) }); len(failures) > 0 {
			t.Errorf("clients were told: %+v", failures)
		}
	})
	t.Run("keys survive a change of leader and compaction", func(t *testing.T) { testKeys(t, k) })
	t.Run("webhooks outlast a killed leader", func(t *testing.T) { testWebhooks(t, k) })
	t.Run("reads go on while Kafka is away", func(t *testing.T) { testKafkaAway(t, k) })
	t.Run("a damaged topic stops writes", func(t *testing.T) { testDamagedTopic(t, k) })
	// This comes last, as the brokers that it restarts end with it.
	t.Run("faults lose nothing", func(t *testing.T) {
		h := survive(t, k, faultPlan())
		t.Logf("%d registrations acknowledged, %d writes of unknown outcome, %d subjects", len(h.acknowledged), h.unknown, len(h.operations))
	})
}

func testSuiteThroughFollower(t *testing.T, k *kafka) {
	r := k.startRegistry(t)
	scenario.Run(t, r.other(r.settle(t)).url, "rest/*.json")
}

// lateWrite delivers a leader's record after its successor has given the same
// version to another schema, and returns what the check makes of that.
func lateWrite(t *testing.T, k *kafka, flags ...string) error {
	r, h := k.startRegistry(t, append(flags, chaosFlags...)...), newHistory()
	old := r.settle(t)
	h.register(old, "first", 1)
	caught, answered := old.link.CutAt(carriesSchema), make(chan struct{})
	go func() {
		defer close(answered)
		h.register(old, "contested", 1)
	}()
	awaitBriefly(caught)
	if _, ok := h.register(r.successor(t, old), "contested", 2); !ok {
		t.Fatal("the new leader did not register a schema")
	}
	old.link.Heal()
	<-answered
	return h.check(r.agreedState(t))
}

// expect waits until a node's answer to a write holds some text.
func expect(t *testing.T, n *node, text string) {
	t.Helper()
	eventually(t, "a write to fail with: "+text, func() bool {
		a := n.call(http.MethodPut, "/config/probe", map[string]string{"compatibilityGroup": fmt.Sprint(probes.Add(1))})
		return a.status >= http.StatusInternalServerError && strings.Contains(a.body, text)
	})
	// A follower may pass on the leader's refusal before it has seen the fault itself.
	eventually(t, "its health to say: "+text, func() bool {
		return strings.Contains(n.call(http.MethodGet, "/health/ready", nil).body, text)
	})
	if a := n.call(http.MethodGet, "/schemas/ids/1", nil); a.status != http.StatusOK {
		t.Errorf("a read gave %+v", a)
	}
}

func (r *registry) registerFirst(t *testing.T) {
	t.Helper()
	if a := r.nodes[0].register("first", 1); a.status != http.StatusOK {
		t.Fatalf("registering: %+v", a)
	}
	r.settle(t)
}

func testKafkaAway(t *testing.T, k *kafka) {
	r := k.startRegistry(t, quick...)
	r.registerFirst(t)
	for _, n := range r.nodes {
		n.link.Set(faultproxy.Always(faultproxy.Hold))
	}
	for _, n := range r.nodes {
		expect(t, n, "cannot read topic")
		if a := n.register("first", 1); a.status != http.StatusOK {
			t.Errorf("a repeated registration gave %+v", a)
		}
	}
	for _, n := range r.nodes {
		n.link.Heal()
	}
	r.settle(t)
}

func testDamagedTopic(t *testing.T, k *kafka) {
	r := k.startRegistry(t, quick...)
	r.registerFirst(t)
	r.set(t, "cleanup.policy", "delete")
	for _, n := range r.nodes {
		expect(t, n, "cleanup.policy=delete")
	}
	r.set(t, "cleanup.policy", "compact")
	r.settle(t)

	if _, err := r.admin.DeleteTopic(t.Context(), r.name); err != nil {
		t.Fatal(err)
	}
	if _, err := r.admin.CreateTopic(t.Context(), 1, 3, map[string]*string{"cleanup.policy": new("compact")}, r.name); err != nil {
		t.Fatal(err)
	}
	for _, n := range r.nodes {
		expect(t, n, "was deleted and created again")
	}
}
