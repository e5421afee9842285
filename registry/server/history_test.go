package server_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func (r running) history(path string) (history kanonapi.History) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.want("GET /kanon/v1/"+path, "", 200).body), &history))
	return history
}

// wantHistory compares a history, oldest first, with lines of "principal subject type before -> after".
func (r running) wantHistory(path string, want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range slices.Backward(r.history(path).Events) {
		got = append(got, fmt.Sprintf("%s %s %s %s -> %s", e.Principal, e.Subject, e.Type, e.Before, e.After))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s:\n%s\nwant:\n%s", path, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// awaitMetric waits until a line is among the metrics.
func (r running) awaitMetric(line string) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(r.call("GET /metrics", "").body, line+"\n"); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("the metrics lack %s; the log has %s", line, r.log)
		}
	}
}

func TestHistorySaysWhoChangedWhatFromWhatToWhat(t *testing.T) {
	config := server.Config{Security: security(t), Broker: server.BrokerConfig{Dir: t.TempDir()}}
	r := startWithSecret(t, config)
	writer, owner := r.as("writer"), r.as("owner")
	writer.want("POST /subjects/orders/versions", schemaBody(userV1), 200)
	writer.want("POST /subjects/orders/versions", schemaBody(userV1), 200)
	writer.want("POST /subjects/orders/versions", schemaBody(userV2), 409)
	owner.want("PUT /config/orders", `{"compatibility":"FULL","normalize":true}`, 200)
	owner.want("PUT /config/orders", `{"compatibility":"NONE"}`, 200)
	writer.want("POST /subjects/orders/versions", schemaBody(userV2), 200)
	owner.want("PUT /kanon/v1/subjects/orders/strict", `{"strict":true}`, 200)
	writer.want("DELETE /subjects/orders/versions/2", "", 200)
	owner.want("DELETE /subjects/orders/versions/2?permanent=true", "", 200)
	owner.want("PUT /mode/orders", `{"mode":"READONLY"}`, 200)
	orders := []string{
		"user:writer orders version.registered none -> id=2 version=1",
		"user:owner orders config.changed none -> compatibilityLevel=FULL normalize=true",
		"user:owner orders config.changed compatibilityLevel=FULL -> compatibilityLevel=NONE",
		"user:writer orders version.registered id=2 version=1 -> id=3 version=2",
		"user:owner orders strict.changed strict=false -> strict=true",
		"user:writer orders version.deleted id=3 version=2 -> none",
		"user:owner orders version.removed id=3 version=2 -> none",
		"user:owner orders mode.changed none -> mode=READONLY",
	}
	reader := r.as("reader")
	reader.wantHistory("subjects/orders/history", orders...)
	reader.wantHistory("history", orders...)
	reader.want("GET /kanon/v1/subjects/secret/history", "", 403)
	reader.want("GET /ui/subject/history?name=orders", "", 200, "user:owner", "compatibilityLevel=NONE")
	newest := reader.history("subjects/orders/history?limit=6")
	reader.wantHistory(fmt.Sprint("subjects/orders/history?before=", newest.Events[5].ID), orders[:2]...)
	if !newest.More {
		t.Error("a page that was cut short does not say so")
	}

	before := r.as("root").want("GET /kanon/v1/history", "", 200).body
	must(t, r.Close())
	start(t, config).as("root").wantExactly("GET /kanon/v1/history", "", before)
}

func TestAuditLinesNameEachChangeWithoutAccessControl(t *testing.T) {
	r := start(t, server.Config{History: server.HistoryConfig{Off: true}})
	r.want("POST /kanon/v1/apply", `{"changes":[{"subject":"a","level":"NONE","schema":"\"int\""},{"subject":"a","schema":"\"string\""}]}`, 200)
	r.want("PUT /config", `{"defaultRuleSet":{"domainRules":[{"name":"hide","type":"CEL","kind":"CONDITION","mode":"WRITE","expr":"true","params":{"secret":"hunter2"}}]}}`, 200)
	r.want("DELETE /subjects/a", "", 200)
	for _, want := range []string{
		`outcome=changed principal=anonymous request="POST /kanon/v1/apply"`,
		`change=config.changed subject=a before=none after="compatibilityLevel=NONE"`,
		`change=version.registered subject=a before="id=1 version=1" after="id=2 version=2"`,
		`defaultRuleSet=hide,sha256:`,
		`change=subject.deleted subject=a before="versions=[1 2]" after=none`,
	} {
		if log := r.log.String(); !strings.Contains(log, want) || strings.Contains(log, "hunter2") {
			t.Errorf("want %s in\n%s", want, log)
		}
	}
	r.want("GET /kanon/v1/history", "", 404)
}

// follow opens the feed, and returns a function that gives each next event, or "end".
func (r running) follow(query string) (next func() (id, change string)) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.URL()+"/kanon/v1/events"+query, nil)
	must(r.t, err)
	request.Header = r.with("Accept", "text/event-stream").header
	response, err := r.client.Do(request) //nolint:bodyclose // The test's context ends it.
	must(r.t, err)
	lines := bufio.NewScanner(response.Body)
	return func() (string, string) {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				var event kanonapi.CloudEvent
				must(r.t, json.Unmarshal([]byte(data), &event))
				return event.ID, strings.TrimSpace(event.Type + " " + event.Subject)
			}
		}
		return "", "end"
	}
}

func wantNext(t *testing.T, next func() (string, string), want string) (id string) {
	t.Helper()
	id, got := next()
	if got != want {
		t.Fatalf("the feed gave %s, want %s", got, want)
	}
	return id
}

func TestFeedIsFilteredByRightsAndResumes(t *testing.T) {
	config := server.Config{Security: security(t), Broker: server.BrokerConfig{Dir: t.TempDir()}}
	r := start(t, config)
	register := func(subjects ...string) {
		for _, subject := range subjects {
			r.as("root").want("POST /subjects/"+subject+"/versions", schemaBody(userV1), 200)
		}
	}
	register("orders-0")
	feed := r.as("reader").follow("")
	register("secret", "orders-1", "orders-2")
	seen := wantNext(t, feed, "kanon.version.registered orders-1")
	wantNext(t, feed, "kanon.version.registered orders-2")
	must(t, r.Close())
	wantNext(t, feed, "end")

	r = start(t, config)
	feed = r.as("reader").with("Last-Event-ID", seen).follow("?after=0")
	wantNext(t, feed, "kanon.version.registered orders-2")
	r.as("reader").want("GET /kanon/v1/events?after=0&limit=1", "", 200, `"specversion":"1.0"`, "orders-0", `"next":1}`)
	wantNext(t, r.as("reader").follow("?after=999999"), "kanon.history.gap")

	must(t, os.WriteFile(config.AccessFile, []byte(strings.ReplaceAll(accessFile, "user:reader", "user:gone")), 0o600))
	r.Reload()
	register("orders-3")
	wantNext(t, feed, "end")
}

func TestHistoryKeepsToItsLimitAndNamesTheGap(t *testing.T) {
	config := server.Config{History: server.HistoryConfig{Limit: 2}, Broker: server.BrokerConfig{Dir: t.TempDir()}}
	for _, subjects := range []string{"abc", "d"} {
		r := start(t, config)
		for _, subject := range subjects {
			r.want("PUT /mode/"+string(subject), `{"mode":"READONLY"}`, 200)
		}
		must(t, r.Close())
	}
	r := start(t, config)
	r.wantHistory("history", "anonymous c mode.changed none -> mode=READONLY", "anonymous d mode.changed none -> mode=READONLY")
	feed := r.follow("?after=1")
	wantNext(t, feed, "kanon.history.gap")
	wantNext(t, feed, "kanon.mode.changed c")
}

// cluster is a broker alone, on which nodes can be started.
func cluster(t *testing.T, config server.Config) (kafka *server.Server, node func(server.Config, ...kgo.Opt) running) {
	config.Logger = slog.New(slog.DiscardHandler)
	config.Broker = server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0", Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}}
	kafka, err := server.StartBroker(config, nil)
	must(t, err)
	t.Cleanup(func() { must(t, kafka.Close()) })
	return kafka, func(config server.Config, options ...kgo.Opt) running {
		config.Kafka = &server.KafkaConfig{Client: append(options, kgo.SeedBrokers(kafka.BrokerAddr())), HeartbeatInterval: 100 * time.Millisecond}
		return start(t, config)
	}
}

func TestWebhooksSurviveARefusalAFailoverAndARestart(t *testing.T) {
	var refusing atomic.Bool
	accepted, refused := make(chan string, 100), make(chan struct{}, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte("new secret"))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		var event kanonapi.CloudEvent
		if json.Unmarshal(body, &event) != nil || !strings.HasSuffix(r.Header.Get("Webhook-Signature"), " v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))) {
			t.Errorf("%s came with %v", body, r.Header)
		}
		if refusing.Load() {
			w.WriteHeader(http.StatusBadGateway)
			refused <- struct{}{}
			return
		}
		accepted <- event.Subject
	}))
	defer receiver.Close()
	// An event may come again, but none may be passed over.
	seen := map[string]bool{}
	wantDelivered := func(subject string) {
		t.Helper()
		for !seen[subject] {
			got := <-accepted
			if got != subject && !seen[got] {
				t.Fatalf("%s was delivered before %s", got, subject)
			}
			seen[got] = true
		}
	}

	_, node := cluster(t, server.Config{})
	config := server.Config{History: server.HistoryConfig{
		Webhooks:       []string{receiver.URL + "/private-path"},
		WebhookSecrets: []string{"old secret", "whsec_" + base64.StdEncoding.EncodeToString([]byte("new secret"))},
	}}
	first := node(config)
	first.want("POST /subjects/a/versions", schemaBody(userV1), 200)
	second := node(config)
	wantDelivered("a")

	refusing.Store(true)
	second.want("POST /subjects/b/versions", schemaBody(userV1), 200)
	<-refused
	must(t, first.Close())
	second.want("POST /subjects/c/versions", schemaBody(userV1), 200)
	refusing.Store(false)
	wantDelivered("b")
	wantDelivered("c")

	refusing.Store(true)
	second.want("POST /subjects/d/versions", schemaBody(userV1), 200)
	must(t, second.Close())
	refusing.Store(false)
	third := node(config)
	wantDelivered("d")
	if log := first.log.String() + third.call("GET /metrics", "").body; strings.Contains(log, "private-path") || !strings.Contains(log, "kanon_webhook_backlog_events{") {
		t.Error(log)
	}
}

func TestANodeWithoutRightsToTheHistoryTopicServesEverythingElse(t *testing.T) {
	rights := server.Config{Security: security(t), Topic: "unused"}
	limited := `grants: [{who: [anonymous], right: admin, topics: [_schemas]}]`
	rights.AccessFile = certtest.File(t, []byte(limited))
	kafka, node := cluster(t, rights)
	r := node(server.Config{})
	r.want("POST /subjects/a/versions", schemaBody(userV1), 200)
	r.want("GET /health/ready", "", 200, `"status":"ready"`)
	r.awaitMetric("kanon_writes_stopped 0")
	r.awaitMetric("kanon_history_unsaved_events 1")
	must(t, r.Close())

	// As after a crash, the next node finds the unsaved change in the schemas topic.
	must(t, os.WriteFile(rights.AccessFile, []byte(`grants: [{who: [anonymous], right: admin, topics: ["*"], contexts: ["*"], subjects: ["*"]}]`), 0o600))
	kafka.Reload()
	r = node(server.Config{})
	r.awaitMetric("kanon_history_unsaved_events 0")
	r.wantHistory("history", "anonymous a version.registered none -> id=1 version=1")
}

func TestHistoryGoesOnOverANewSchemasTopic(t *testing.T) {
	kafka, node := cluster(t, server.Config{})
	r := node(server.Config{})
	for _, subject := range []string{"a", "b"} {
		r.want("PUT /mode/"+subject, `{"mode":"READONLY"}`, 200)
	}
	r.awaitMetric("kanon_history_unsaved_events 0")
	must(t, r.Close())
	_, err := kadm.NewClient(kafkaClient(t, kafka.BrokerAddr())).DeleteTopic(t.Context(), server.DefaultTopic)
	must(t, err)

	r = node(server.Config{})
	r.want("PUT /mode/c", `{"mode":"READONLY"}`, 200)
	r.awaitMetric("kanon_history_unsaved_events 0")
	events := r.history("history").Events
	if len(events) != 3 || events[0].Subject != "c" || events[0].ID <= events[1].ID {
		t.Errorf("the history is %+v", events)
	}
}
