//go:build unix

package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/testkit/certtest"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// Every user has the same password. The subject "probe" is for takesWrites.
const (
	teamPassword     = "correct horse"
	teamPasswordHash = "$2b$04$XvTAYpj2ojD5oFkGvnXHV.9cUz5/e6UxKzbWR5wr82ZjP/tz/q9/u"
	teamRights       = `
groups:
  shop: [user:sam]
  billing: [user:bea]
  shipping: [user:sid]
grants:
  - {who: [group:shop], right: admin, subjects: ["orders*"], topics: ["orders*"]}
  - {who: [group:billing], right: write, subjects: ["invoices*"]}
  - {who: [group:shipping], right: write, subjects: ["parcels*"]}
  - {who: [group:billing, group:shipping], right: read, subjects: ["orders*"], topics: ["orders*"]}
  - {who: [user:root], right: admin, contexts: ["*"], subjects: ["*"], topics: ["*"]}
  - {who: [anonymous], right: admin, subjects: [probe]}
`
)

// week is a primary site of three nodes on Apache Kafka, and a standby.
type week struct {
	*testing.T
	*registry
	standby  *kanontest.Server
	follower *kanontest.Process
	// delivered holds the type and subject of each event that the webhook has had.
	delivered sync.Map
}

// member runs the command line as one user, against one node.
type member struct {
	t         *testing.T
	user, url string
}

func (m member) try(args ...string) (output string, ok bool) {
	printed, err := exec.Command(kanontest.Binary(m.t), append(args, "--registry", m.url, "--registry-auth", m.user+":"+teamPassword)...).CombinedOutput()
	return string(printed), err == nil
}

func (m member) does(args ...string) string {
	m.t.Helper()
	output, ok := m.try(args...)
	if !ok {
		m.t.Fatalf("%s: kanon %v: %s", m.user, args, output)
	}
	return output
}

func (m member) isRefused(reason string, args ...string) string {
	m.t.Helper()
	output, ok := m.try(args...)
	if ok || !strings.Contains(strings.Join(strings.Fields(output), " "), reason) {
		m.t.Fatalf("%s: kanon %v: got %s, want a refusal with %q", m.user, args, output, reason)
	}
	return output
}

func (m member) reads(into any, args ...string) {
	m.t.Helper()
	rt.Must(m.t, json.Unmarshal([]byte(m.does(append(args, "--json")...)), into))
}

// register adds a record, and returns its ID.
func (m member) register(subject, record string) int {
	m.t.Helper()
	var result kanonapi.Result
	m.reads(&result, "versions", "register", subject, schemaFile(m.t, subject, record))
	return result.ID
}

// schemaFile writes a record into a folder of its own, under the name that plan expects.
func schemaFile(t *testing.T, subject, record string, fields ...string) string {
	return schemaFolder(t, subject, record, fields...) + "/" + subject + ".avsc"
}

func schemaFolder(t *testing.T, subject, record string, fields ...string) string {
	return rt.WriteFiles(t, t.TempDir(), map[string]string{subject + ".avsc": rt.Record(record, fields...)})
}

func (w *week) as(user string, n *node) member { return member{w.T, user, n.url} }

func startWeek(t *testing.T) *week {
	binary := kanontest.Binary(t) // Building is quicker before the broker runs.
	k := &kafka{Cluster: kafkatest.Start(t, kafkatest.Options{})}
	k.client = k.Client(t)
	k.admin = kadm.NewClient(k.client)
	w := &week{T: t, registry: &registry{kafka: k, name: "week"}}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event kanonapi.CloudEvent
		if json.NewDecoder(r.Body).Decode(&event) == nil {
			w.delivered.Store(event.Type+" "+event.Subject, true)
		}
	}))
	t.Cleanup(receiver.Close)
	var users strings.Builder
	for _, user := range []string{"sam", "bea", "sid", "root"} {
		fmt.Fprintf(&users, "%s:%s\n", user, teamPasswordHash)
	}
	access := []string{"--htpasswd", certtest.File(t, []byte(users.String())), "--access-file", certtest.File(t, []byte(teamRights))}
	for range nodeCount {
		n := newNode(t, slices.Concat(access, []string{
			"--bootstrap-server", k.Bootstrap(), "--group", "week", "--session-timeout=5s", "--heartbeat-interval=300ms",
			"--webhook", receiver.URL, "--webhook-secret-file", certtest.File(t, []byte("secret")),
		})...)
		n.start(t)
		w.nodes = append(w.nodes, n)
	}
	w.settle(t)
	w.standby = kanontest.Serve(t, access...)
	root := "root:" + teamPassword
	w.follower = kanontest.Start(t, exec.Command(binary, "migrate", "--follow", "--interval=300ms",
		"--from", w.nodes[0].url+","+w.nodes[1].url+","+w.nodes[2].url, "--from-auth", root, "--to", w.standby.URL, "--to-auth", root))
	return w
}

func TestAWeekOfThreeTeams(t *testing.T) {
	w := startWeek(t)
	w.plansBesideEachOther()
	w.aReaderStopsAChange()
	w.usageIsTheSameOnEveryNode()
	w.aMistakenDeleteIsUndone()
	w.webhooksOutlastAFailover()
	w.thePrimarySiteIsLost()
}

// plansBesideEachOther has all teams plan before any applies, each on another node.
func (w *week) plansBesideEachOther() {
	var applies []func()
	for i, team := range []struct{ user, subject, record string }{
		{"sam", "orders-value", "Order"}, {"bea", "invoices-value", "Invoice"}, {"sid", "parcels-value", "Parcel"},
	} {
		m, saved := w.as(team.user, w.nodes[i]), w.TempDir()+"/plan.json"
		m.does("plan", schemaFolder(w.T, team.subject, team.record, "id int", "total int"), "--output", saved)
		applies = append(applies, func() { m.does("apply", saved) })
	}
	for _, apply := range applies {
		apply()
	}
	w.as("bea", w.nodes[0]).isRefused("right", "plan", schemaFolder(w.T, "orders-value", "Order", "id int"))
}

func (w *week) aReaderStopsAChange() {
	sam, bea, sid := w.as("sam", w.nodes[0]), w.as("bea", w.nodes[1]), w.as("sid", w.nodes[2])
	slim := schemaFile(w.T, "orders-value", "Order", "id int")
	bea.does("readers", "add", "orders-value", "billing", schemaFile(w.T, "orders-value", "Order", "id int", "total int"))
	sid.does("readers", "add", "orders-value", "shipping", slim)
	sid.isRefused("not yours", "readers", "remove", "orders-value", "billing")
	sam.does("config", "set", "orders-value", "--strict")

	change := schemaFolder(w.T, "orders-value", "Order", "id int")
	refusal := sam.isRefused(`breaks the declared reader "billing" (user:bea)`, "plan", change)
	if strings.Contains(refusal, "shipping") {
		w.Errorf("a reader that does not break is named: %s", refusal)
	}
	sam.isRefused("billing", "versions", "register", "orders-value", slim)
	bea.does("readers", "add", "orders-value", "billing", slim)
	sam.does("apply", change)
}

func (w *week) usageIsTheSameOnEveryNode() {
	var versions []struct{ ID int }
	w.as("sam", w.nodes[0]).reads(&versions, "versions", "list", "orders-value")
	_, err := w.admin.CreateTopics(w.Context(), 1, 1, nil, "orders-retry", "salaries")
	rt.Must(w, err)
	record := &kgo.Record{Topic: "orders-retry", Value: []byte{0, 0, 0, 0, byte(versions[0].ID), 2, 4}}
	rt.Must(w, w.client.ProduceSync(w.Context(), record).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("orders-retry", 0, 0, -1)
	rt.Must(w, w.admin.CommitAllOffsets(w.Context(), "warehouse", offsets))
	w.as("sid", w.nodes[2]).does("versions", "show", "--id", fmt.Sprint(versions[0].ID))

	for _, n := range w.nodes {
		var usage dependants.Usage
		eventually(w, "the last fetch to show on "+n.url, func() bool {
			w.as("sam", n).reads(&usage, "usage")
			last := usage.Versions[0].LastFetched
			return last != nil && last.By == "user:sid"
		})
		old, current := usage.Versions[0], usage.Versions[1]
		if len(usage.Versions) != 2 || len(old.Topics) != 1 || !slices.Equal(old.Topics[0].Groups, []string{"warehouse"}) ||
			!slices.Equal(current.Readers, []string{"billing", "shipping"}) || len(usage.Gaps) != 1 || usage.Gaps[0].Cause != dependants.NoRights {
			w.Errorf("%s reports %s", n.url, w.as("sam", n).does("usage"))
		}
	}
	w.as("sam", w.nodes[1]).isRefused(`still in topic "orders-retry"`, "versions", "delete", "orders-value", "1", "--permanent", "--bootstrap-server", w.Bootstrap())
}

func (w *week) aMistakenDeleteIsUndone() {
	sid := w.as("sid", w.nodes[0])
	before := sid.does("versions", "list", "parcels-value")
	sid.does("subjects", "delete", "parcels-value")
	history := w.as("sid", w.nodes[1]).does("history", "parcels-value", "--limit", "1")
	if !strings.Contains(history, "user:sid") || !strings.Contains(history, "deleted") {
		w.Errorf("the history is %s", history)
	}
	w.as("sid", w.nodes[2]).does("subjects", "undelete", "parcels-value")
	if after := sid.does("versions", "list", "parcels-value"); after != before {
		w.Errorf("got %s, want %s", after, before)
	}
}

func (w *week) webhooksOutlastAFailover() {
	leader := w.settle(w)
	w.as("bea", leader).register("invoices-before", "Before")
	leader.Kill()
	w.as("bea", w.successor(w, leader)).register("invoices-after", "After")
	for _, subject := range []string{"orders-value", "invoices-value", "parcels-value", "invoices-before", "invoices-after"} {
		eventually(w, "the webhook of "+subject, func() bool {
			_, ok := w.delivered.Load("kanon." + kanonapi.VersionRegistered + " " + subject)
			return ok
		})
	}
}

func (w *week) thePrimarySiteIsLost() {
	root, sam := member{w.T, "root", w.standby.URL}, member{w.T, "sam", w.standby.URL}
	eventually(w, "the standby to catch up", func() bool { return strings.Contains(root.does("subjects", "list"), "invoices-after") })
	w.follower.Kill()
	// The standby never hears of this ID, the highest that the primary gave.
	lost := w.as("sam", w.successor(w, nil)).register("orders-lost", "Lost")
	for _, n := range w.nodes {
		n.Kill()
	}
	fresh := schemaFile(w.T, "orders-fresh", "Fresh")
	sam.isRefused("standby", "versions", "register", "orders-fresh", fresh)
	root.does("promote")
	if id := sam.register("orders-fresh", "Fresh"); id <= lost {
		w.Errorf("the promoted site gave the ID %d, and the lost one had given all up to %d", id, lost)
	}
	// The readers, their owners and the subject's strictness have come along.
	sam.isRefused(`"billing" (user:bea)`, "plan", schemaFolder(w.T, "orders-value", "Order"))
}
