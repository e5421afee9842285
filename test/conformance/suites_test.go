package conformance

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runSuite(t *testing.T, runner, url, cases string) {
	t.Helper()
	output, err := exec.Command("python3", "-B", kanontest.Shared(t, "conformance", runner), url, kanontest.Shared(t, "conformance", cases)).CombinedOutput()
	if t.Logf("%s: %s", cases, output); err != nil {
		t.Error(err)
	}
}

func TestREST(t *testing.T) {
	server := kanontest.Serve(t)
	runSuite(t, "rest.py", server.URL, "basics.json")
	runSuite(t, "rest.py", server.URL, "rest")
}

func TestVerdicts(t *testing.T) { runSuite(t, "compat.py", kanontest.Serve(t).URL, "compat") }

func kafkaClient(t *testing.T, broker string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func registryClient(t *testing.T, url string) *sr.Client {
	t.Helper()
	client, err := sr.NewClient(sr.URLs(url))
	must(t, err)
	return client
}

func TestReplayOfAnotherWritersTopic(t *testing.T) {
	dump, err := os.ReadFile(fixture.Path(t, "conformance", "schemas-topic.jsonl"))
	must(t, err)
	broker, listen := kanontest.FreeAddr(t), kanontest.FreeAddr(t)
	client := kafkaClient(t, broker)
	kanontest.Start(t, exec.Command(kanontest.Binary(t), "broker", "--data-dir", t.TempDir(), "--broker-listen", broker)).
		Await(t, func() bool { return client.Ping(t.Context()) == nil })
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "_schemas")
	must(t, err)
	for line := range strings.Lines(string(dump)) {
		var dumped kanonapi.Record
		must(t, json.Unmarshal([]byte(line), &dumped))
		record := &kgo.Record{Topic: "_schemas", Key: []byte(*dumped.Key)}
		if dumped.Value != nil {
			record.Value = []byte(*dumped.Value)
		}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	// The second start also replays the repairs that the first one wrote.
	for range 2 {
		node := kanontest.Start(t, exec.Command(kanontest.Binary(t), "serve", "--bootstrap-server", broker, "--listen", listen))
		node.Await(t, func() bool { return kanontest.Ready("http://" + listen) })
		scenario.Run(t, "http://"+listen, "schemas-topic.expected.json")
		must(t, registryClient(t, "http://"+listen).SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatFull}, "written")[0].Err)
		if status := node.Stop(t); status != 0 {
			t.Fatalf("exit status %d", status)
		}
	}
}

func TestPublicSchemasRegisterAndReadBack(t *testing.T) {
	dir := kanontest.Shared(t, "conformance", "real")
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return string(text)
	}
	var manifest []struct {
		File       string
		Type       sr.SchemaType
		References []struct {
			Name, File string
			References []string
		}
	}
	must(t, json.Unmarshal([]byte(read("manifest.json")), &manifest))
	client, ctx := registryClient(t, kanontest.Serve(t).URL), t.Context()
	for _, entry := range manifest {
		t.Run(entry.File, func(t *testing.T) {
			schema := sr.Schema{Schema: read(entry.File), Type: entry.Type}
			registered := map[string]sr.SchemaReference{}
			for _, reference := range entry.References {
				part := sr.Schema{Schema: read(reference.File), Type: entry.Type}
				for _, name := range reference.References {
					part.References = append(part.References, registered[name])
				}
				created, err := client.CreateSchema(ctx, reference.File, part)
				must(t, err)
				registered[reference.Name] = sr.SchemaReference{Name: reference.Name, Subject: created.Subject, Version: created.Version}
				schema.References = append(schema.References, registered[reference.Name])
			}
			created, err := client.CreateSchema(ctx, entry.File, schema)
			must(t, err)
			stored, err := client.SchemaByID(ctx, created.ID)
			must(t, err)
			// What is read back is the same schema: it gets the same ID elsewhere.
			if id, err := client.RegisterSchema(ctx, entry.File+"-copy", stored, -1, 0); err != nil || id != created.ID {
				t.Errorf("the stored text got ID %d, %v; want %d", id, err, created.ID)
			}
			if verdict, err := client.CheckCompatibility(ctx, entry.File, -1, schema); err != nil || !verdict.Is {
				t.Errorf("it is not compatible with itself: %v, %v", verdict, err)
			}
		})
	}
}
