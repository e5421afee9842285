//go:build unix

// Package cluster tests several Kanon nodes on Apache Kafka.
package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/testkit/faultproxy"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	nodeCount = 3
	// patience is how long anything may take on a busy machine.
	patience = 4 * time.Minute
)

// quick are the flags for short elections.
var quick = []string{"--session-timeout=1500ms", "--heartbeat-interval=300ms", "--write-timeout=3s"}

// kafka is three brokers, with a network link of its own for each node.
type kafka struct {
	*kafkatest.Cluster
	client *kgo.Client
	admin  *kadm.Client
	links  map[string]*faultproxy.Link
	topics int
}

func listenerOf(node int) string { return fmt.Sprint("NODE", node) }

func startKafka(t testing.TB) *kafka {
	t.Helper()
	k := &kafka{links: map[string]*faultproxy.Link{}}
	listeners := map[string]string{}
	for i := range nodeCount {
		listeners[listenerOf(i)], k.links[listenerOf(i)] = "PLAINTEXT", faultproxy.New(t)
	}
	k.Cluster = kafkatest.Start(t, kafkatest.Options{
		Brokers: 3, Listeners: listeners,
		Advertise: func(listener, addr string) string { return k.links[listener].To(t, addr) },
		Settings: map[string]string{
			"broker.heartbeat.interval.ms": "500", "broker.session.timeout.ms": "4000", "log.cleaner.backoff.ms": "500",
		},
	})
	k.client = k.Client(t, kgo.MetadataMinAge(100*time.Millisecond))
	k.admin = kadm.NewClient(k.client)
	return k
}

// node is one `kanon serve`.
type node struct {
	*kanontest.Process
	url  string
	link *faultproxy.Link
	args []string
}

func newNode(t testing.TB, flags ...string) *node {
	listen := kanontest.FreeAddr(t)
	return &node{url: "http://" + listen, args: append([]string{"serve", "--listen", listen}, flags...)}
}

func (n *node) start(t testing.TB) {
	t.Helper()
	n.Process = kanontest.Start(t, exec.Command(kanontest.Binary(t), n.args...))
	n.Await(t, func() bool { return kanontest.Ready(n.url) })
}

// registry is three nodes on a topic and in a group of their own, both called name.
type registry struct {
	*kafka
	name  string
	nodes []*node
}

func (k *kafka) startRegistry(t testing.TB, flags ...string) *registry {
	t.Helper()
	k.topics++
	r := &registry{kafka: k, name: fmt.Sprint("schemas-", k.topics)}
	for i := range nodeCount {
		var brokers []string
		for _, b := range k.Brokers {
			brokers = append(brokers, b.Listeners[listenerOf(i)])
		}
		n := newNode(t, append([]string{"--bootstrap-server", strings.Join(brokers, ","), "--topic", r.name, "--group", r.name}, flags...)...)
		n.link = k.links[listenerOf(i)]
		n.link.Heal()
		n.start(t)
		r.nodes = append(r.nodes, n)
	}
	r.settle(t)
	return r
}

// elected asks Kafka, not the nodes, whom the group has chosen and how many members it has.
func (r *registry) elected() (leader *node, members int) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	response, err := (&kmsg.DescribeGroupsRequest{Groups: []string{r.name}}).RequestWith(ctx, r.client)
	if err != nil || len(response.Groups) != 1 || response.Groups[0].State != "Stable" {
		return nil, 0
	}
	var assignment struct {
		Identity struct {
			Scheme, Host string
			Port         int
		} `json:"master_identity"`
	}
	group := response.Groups[0]
	if json.Unmarshal(group.Members[0].MemberAssignment, &assignment) != nil {
		return nil, 0
	}
	for _, n := range r.nodes {
		if id := assignment.Identity; n.url == fmt.Sprintf("%s://%s:%d", id.Scheme, id.Host, id.Port) {
			leader = n
		}
	}
	return leader, len(group.Members)
}

// successor waits until a node other than old leads and has taken a write.
func (r *registry) successor(t testing.TB, old *node) (leader *node) {
	t.Helper()
	eventually(t, "a new leader", func() bool {
		leader, _ = r.elected()
		return leader != nil && leader != old && leader.takesWrites()
	})
	return leader
}

// settle waits until every node is in the group and takes writes, and returns the leader.
func (r *registry) settle(t testing.TB) (leader *node) {
	t.Helper()
	for _, n := range r.nodes {
		eventually(t, "a write through "+n.url, n.takesWrites)
	}
	eventually(t, "a full group", func() bool {
		var members int
		leader, members = r.elected()
		return leader != nil && members == len(r.nodes)
	})
	return leader
}

func (r *registry) other(than *node) *node {
	if r.nodes[0] == than {
		return r.nodes[1]
	}
	return r.nodes[0]
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s after %v", what, patience)
		}
	}
}

// answer is a node's reply. Its status is 0 if none came.
type answer struct {
	status int
	body   string
	// unsent says that the node cannot have seen the request.
	unsent bool
}

func (a answer) into(value any) bool {
	return a.status == http.StatusOK && json.Unmarshal([]byte(a.body), value) == nil
}

var httpClient = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

func (n *node) call(method, path string, body any) answer {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // Tests send only maps of strings.
	}
	request, err := http.NewRequest(method, n.url+path, bytes.NewReader(content))
	if err != nil {
		panic(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := httpClient.Do(request)
	if err != nil {
		dial, _ := errors.AsType[*net.OpError](err)
		return answer{body: err.Error(), unsent: dial != nil && dial.Op == "dial"}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{status: response.StatusCode, body: string(text)}
}

// schemaText is different for each number, and already in canonical form.
func schemaText(number int) string {
	return fmt.Sprintf(`{"const":%d}`, number)
}

func (n *node) register(subject string, schema int) answer {
	return n.call(http.MethodPost, "/subjects/"+subject+"/versions", map[string]string{"schemaType": "JSON", "schema": schemaText(schema)})
}

var probes atomic.Int64

// takesWrites changes a setting that nothing else uses.
func (n *node) takesWrites() bool {
	return n.call(http.MethodPut, "/config/probe", map[string]string{"compatibilityGroup": fmt.Sprint(probes.Add(1))}).status == http.StatusOK
}
