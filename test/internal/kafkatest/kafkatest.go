// Package kafkatest runs Apache Kafka in KRaft mode on loopback.
package kafkatest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

// ClusterID is that of every cluster.
const ClusterID = "a2Fub24tdGVzdC1rYWZrYQ"

// Options describe a cluster. The zero value is one small broker.
type Options struct {
	// Brokers is the number of nodes, each both broker and controller.
	Brokers int
	// Stock runs the JVM and the broker as Kafka's own start script and sample
	// settings do, with a 1 GB heap. Otherwise both are trimmed to start quickly.
	Stock bool
	// Heap is the JVM's limit, such as "512m", in place of either default.
	Heap string
	// Settings are added to each broker's.
	Settings map[string]string
	// Plugins is a folder with classes that Settings may name.
	Plugins string
	// Listeners maps the names of further listeners to their security protocols.
	Listeners map[string]string
	// Advertise, if set, gives the address that clients are told for a further listener.
	Advertise func(listener, addr string) string
}

// Cluster ends with its test.
type Cluster struct {
	Brokers []*Broker
}

// Broker is one node. Its Process can be stopped, killed and started again.
type Broker struct {
	*kanontest.Process
	ID int
	// Addr is the plaintext listener, and Listeners holds the further ones as advertised.
	Addr      string
	Listeners map[string]string
	DataDir   string

	controllerAddr string
	javaArgs       []string
}

// Start runs a cluster and waits until all its brokers serve.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{}
	for id := range max(1, options.Brokers) {
		b := &Broker{
			ID: id + 1, Addr: kanontest.FreeAddr(t), Listeners: map[string]string{},
			DataDir: t.TempDir(), controllerAddr: kanontest.FreeAddr(t),
		}
		for name := range options.Listeners {
			b.Listeners[name] = kanontest.FreeAddr(t)
		}
		c.Brokers = append(c.Brokers, b)
	}
	classpath := peers.Classpath(t)
	if options.Plugins != "" {
		classpath += string(os.PathListSeparator) + options.Plugins
	}
	for _, b := range c.Brokers {
		settingsFile := filepath.Join(t.TempDir(), "server.properties")
		writeProperties(t, settingsFile, c.settings(b, options))
		c.format(t, b, classpath, settingsFile)
		b.javaArgs = append(options.jvm(), "-cp", classpath, "kafka.Kafka", settingsFile)
		b.Launch(t)
	}
	for _, b := range c.Brokers {
		b.Await(t, func() bool { return b.knownBrokers() == len(c.Brokers) })
	}
	return c
}

// format runs Kafka's storage tool for the first node, which turns on the
// release's features, and copies its work for the others.
func (c *Cluster) format(t testing.TB, b *Broker, classpath, settingsFile string) {
	t.Helper()
	if first := c.Brokers[0]; b != first {
		const features = "bootstrap.checkpoint"
		if err := os.Link(filepath.Join(first.DataDir, features), filepath.Join(b.DataDir, features)); err != nil {
			t.Fatal(err)
		}
		writeProperties(t, filepath.Join(b.DataDir, "meta.properties"),
			map[string]string{"version": "1", "cluster.id": ClusterID, "node.id": strconv.Itoa(b.ID)})
		return
	}
	args := append(Options{}.jvm(), "-cp", classpath, "kafka.tools.StorageTool", "format", "-t", ClusterID, "-c", settingsFile)
	if output, err := exec.Command("java", args...).CombinedOutput(); err != nil {
		t.Fatalf("formatting Kafka's storage: %v\n%s", err, output)
	}
}

// Bootstrap returns the plaintext addresses, separated by commas.
func (c *Cluster) Bootstrap() string {
	var addrs []string
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return strings.Join(addrs, ",")
}

// Client returns a client that is closed with the test.
func (c *Cluster) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(strings.Split(c.Bootstrap(), ",")...))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// Launch starts a stopped or killed broker's process and does not wait for it.
func (b *Broker) Launch(t testing.TB) {
	t.Helper()
	b.Process = kanontest.Start(t, exec.Command("java", b.javaArgs...))
}

// Start runs a stopped or killed broker again and waits until it serves.
func (b *Broker) Start(t testing.TB) {
	t.Helper()
	b.Launch(t)
	b.Await(t, b.Ready)
}

// Ready reports whether the broker answers.
func (b *Broker) Ready() bool { return b.knownBrokers() > 0 }

func (b *Broker) knownBrokers() int {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0))
	if err != nil {
		return 0
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	brokers, err := kadm.NewClient(client).ListBrokers(ctx)
	if err != nil {
		time.Sleep(50 * time.Millisecond) // A JVM that is starting needs the processor.
	}
	return len(brokers)
}

func (o Options) jvm() []string {
	if o.Stock {
		heap := cmp.Or(o.Heap, "1g")
		return []string{
			"-Xmx" + heap, "-Xms" + heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
			"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		}
	}
	return []string{"-Xmx" + cmp.Or(o.Heap, "256m"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto"}
}

// trimmed makes a cluster small, and quick to start and to hold elections.
var trimmed = map[string]string{
	"offsets.topic.num.partitions":         "1",
	"transaction.state.log.num.partitions": "1",
	"group.initial.rebalance.delay.ms":     "0",
	"group.min.session.timeout.ms":         "500",
	"log.cleaner.dedupe.buffer.size":       "8388608",
	"num.network.threads":                  "1",
	"num.io.threads":                       "2",
	"background.threads":                   "2",
}

func (c *Cluster) settings(b *Broker, options Options) map[string]string {
	var voters []string
	for _, voter := range c.Brokers {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.controllerAddr))
	}
	listeners, protocols := "PLAINTEXT://"+b.Addr, "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"
	advertised := listeners
	for name, protocol := range options.Listeners {
		listeners += "," + name + "://" + b.Listeners[name]
		if options.Advertise != nil {
			b.Listeners[name] = options.Advertise(name, b.Listeners[name])
		}
		advertised += "," + name + "://" + b.Listeners[name]
		protocols += "," + name + ":" + protocol
	}
	replicas := min(3, len(c.Brokers))
	settings := map[string]string{
		"node.id":                                  strconv.Itoa(b.ID),
		"process.roles":                            "broker,controller",
		"log.dirs":                                 b.DataDir,
		"controller.quorum.voters":                 strings.Join(voters, ","),
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "PLAINTEXT",
		"listeners":                                listeners + ",CONTROLLER://" + b.controllerAddr,
		"advertised.listeners":                     advertised,
		"listener.security.protocol.map":           protocols,
		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"transaction.state.log.min.isr":            strconv.Itoa(replicas/2 + 1),
	}
	if !options.Stock {
		maps.Copy(settings, trimmed)
	}
	maps.Copy(settings, options.Settings)
	return settings
}

func writeProperties(t testing.TB, path string, props map[string]string) {
	t.Helper()
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(props)) {
		fmt.Fprintf(&text, "%s=%s\n", name, props[name])
	}
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
}
