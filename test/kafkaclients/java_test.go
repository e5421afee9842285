package kafkaclients

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkasOwnTools(t *testing.T) {
	t.Parallel()
	server := kanontest.Serve(t)
	const topics, configs, groups = "org.apache.kafka.tools.TopicCommand", "kafka.admin.ConfigCommand", "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	run := func(tool, args string, wanted ...string) {
		t.Helper()
		got := strings.Join(strings.Fields(output(t, java(t, append([]string{tool, "--bootstrap-server", server.Broker}, strings.Fields(args)...)...))), " ")
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Fatalf("%s printed %q, without %q", args, got, want)
			}
		}
	}
	run(topics, "--create --topic orders --partitions 1 --config retention.ms=3600000", "Created topic orders")
	client := connect(t, server.Broker, kgo.DefaultProduceTopic("orders"))
	must(t, client.ProduceSync(t.Context(), kgo.StringRecord("a"), kgo.StringRecord("b"), kgo.StringRecord("c")).FirstErr())
	run(topics, "--alter --topic orders --partitions 2")
	run(configs, "--alter --topic orders --add-config max.message.bytes=2000 --delete-config retention.ms", "Completed updating config")
	run(configs, "--describe --topic orders", "max.message.bytes=2000")
	run(topics, "--describe", "Topic: _schemas", "PartitionCount: 2", "Topic: orders Partition: 1 Leader: 1")
	run(groups, "--reset-offsets --group audit --topic orders:0 --to-offset 1 --execute", "audit orders 0 1")
	run(groups, "--describe --group audit", "audit orders 0 1 3 2")
	run(groups, "--reset-offsets --group audit --topic orders:0 --by-duration PT1H --execute", "audit orders 0 0")
	run(groups, "--list --state", "audit Empty")
	run(groups, "--delete --group audit", "was successful")
	run(topics, "--delete --topic orders")
	if listed, err := kadm.NewClient(connect(t, server.Broker)).ListTopics(t.Context()); err != nil || listed.Has("orders") {
		t.Errorf("after the delete: %v, %v", listed, err)
	}
}

func TestStreamsCountsExactlyOnceAcrossKills(t *testing.T) {
	t.Parallel()
	server, ctx := kanontest.Serve(t), patient(t)
	client := connect(t, server.Broker, kgo.DefaultProduceTopic("lines"))
	_, err := kadm.NewClient(client).CreateTopics(ctx, 2, -1, nil, "lines", "counts")
	must(t, err)
	want := map[string]int{}
	for round := range 2 {
		for i := range 100 {
			line := fmt.Sprintf("all word%d round%d", i%7, round)
			client.Produce(ctx, kgo.KeyStringRecord(strconv.Itoa(i), line), nil)
			for word := range strings.FieldsSeq(line) {
				want[word]++
			}
		}
		must(t, client.Flush(ctx))
		// Each round has an empty state folder, so the counts come back from the changelog.
		application := kanontest.Start(t, java(t, "testdata/WordCount.java", server.Broker, t.TempDir()))
		got := map[string]int{}
		readCommitted(t, server.Broker, "counts", func(r *kgo.Record) bool {
			word := string(r.Key)
			if got[word], _ = strconv.Atoi(string(r.Value)); got[word] > want[word] {
				t.Fatalf("%s was counted %d times, not %d", word, got[word], want[word])
			}
			return !maps.Equal(got, want)
		})
		application.Kill()
		server.Kill()
		server.Start(t)
	}
}

func TestConnectWorkerCopiesAFile(t *testing.T) {
	t.Parallel()
	server, dir, rest := kanontest.Serve(t), t.TempDir(), "http://"+kanontest.FreeAddr(t)
	const lines = "one\ntwo\nthree\n"
	source, sink, settings := filepath.Join(dir, "source"), filepath.Join(dir, "sink"), filepath.Join(dir, "worker.properties")
	must(t, os.WriteFile(source, []byte(lines), 0o600))
	must(t, os.WriteFile(settings, []byte(strings.Join([]string{
		"bootstrap.servers=" + server.Broker, "listeners=" + rest, "group.id=workers", "plugin.discovery=service_load",
		"config.storage.topic=connect-configs", "offset.storage.topic=connect-offsets", "status.storage.topic=connect-status",
		"key.converter=org.apache.kafka.connect.storage.StringConverter", "value.converter=org.apache.kafka.connect.storage.StringConverter",
		"exactly.once.source.support=enabled", "offset.flush.interval.ms=200",
	}, "\n")), 0o600))
	worker := kanontest.Start(t, java(t, "org.apache.kafka.connect.cli.ConnectDistributed", settings))
	for name, config := range map[string]string{
		"source": fmt.Sprintf(`{"connector.class": "FileStreamSource", "file": %q, "topic": "copied"}`, source),
		"sink":   fmt.Sprintf(`{"connector.class": "FileStreamSink", "file": %q, "topics": "copied"}`, sink),
	} {
		worker.Await(t, func() bool {
			time.Sleep(200 * time.Millisecond)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, rest+"/connectors/"+name+"/config", strings.NewReader(config))
			must(t, err)
			request.Header.Set("Content-Type", "application/json")
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusMultipleChoices
		})
	}
	worker.Await(t, func() bool {
		copied, _ := os.ReadFile(sink)
		return string(copied) == lines
	})
}
