//go:build unix

package cluster

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/dependants"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/peers"
)

// startHostedKafka runs a broker that limits the settings of new topics.
func startHostedKafka(t *testing.T) *kafkatest.Cluster {
	classes := t.TempDir()
	output, err := exec.Command("javac", "-proc:none", "-cp", peers.Classpath(t), "-d", classes, "testdata/HostedPolicy.java").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return kafkatest.Start(t, kafkatest.Options{Plugins: classes, Settings: map[string]string{"create.topic.policy.class.name": "HostedPolicy"}})
}

func TestOnAHostedCluster(t *testing.T) {
	cluster := startHostedKafka(t)
	client := cluster.Client(t)
	admin := kadm.NewClient(client)
	n := newNode(t, "--bootstrap-server", cluster.Bootstrap())
	n.start(t)
	user := member{t, "anyone", n.url}

	// These make the topics of history, usage, readers and keys.
	user.register("orders-value", "Order")
	user.does("readers", "add", "orders-value", "billing", schemaFile(t, "orders-value", "Order"))
	rt.AddKey(t, rt.Client(t, n.url), "orders-value")
	eventually(t, "the usage to be saved", func() bool {
		if strings.Contains(n.Output(), "cannot create topic") {
			t.Fatal("the cluster has refused a topic")
		}
		ends, err := admin.ListEndOffsets(t.Context(), "_kanon_usage")
		return err == nil && ends["_kanon_usage"][0].Offset > 0
	})
	if !strings.Contains(n.Output(), "segment.bytes must be at least") {
		t.Error("the log does not say why the usage topic has the cluster's own settings")
	}
	n.Stop(t)
	n.start(t)

	var usage dependants.Usage
	user.reads(&usage, "usage")
	if len(usage.Versions) != 1 || usage.Versions[0].LastRegistered == nil || len(usage.Versions[0].Readers) != 1 {
		t.Errorf("after a restart the usage is %+v", usage)
	}

	_, err := admin.CreateTopic(t.Context(), 1, 1, nil, "orders")
	rt.Must(t, err)
	rt.Must(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Key: []byte("order-17"), Value: []byte{0, 0, 0, 0, 1}}).FirstErr())
	for page, want := range map[string]string{
		"topics":                            ">orders<",
		"topic?name=orders":                 "order-17",
		"subject/usage?name=orders-value":   "billing",
		"subject/history?name=orders-value": "anonymous",
		"keys":                              "local-kms",
		"nodes":                             n.url,
	} {
		if got := n.call(http.MethodGet, "/ui/"+page, nil); got.status != http.StatusOK || !strings.Contains(got.body, want) {
			t.Errorf("the page %s lacks %q: %+v", page, want, got)
		}
	}
}
