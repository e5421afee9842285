package kafkaclients

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/peers"
	"github.com/twmb/franz-go/pkg/kgo"
)

const patience = 3 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, broker string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// readCommitted hands a topic's committed records to more until that says false.
func readCommitted(t *testing.T, broker, topic string, more func(*kgo.Record) bool) {
	t.Helper()
	client, ctx := connect(t, broker, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), patient(t)
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for _, record := range fetches.Records() {
			if !more(record) {
				return
			}
		}
	}
}

func java(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", peers.Classpath(t)}, args...)...)
}

// output runs a program to its end.
func output(t *testing.T, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(os.Environ(), env...)
	must(t, cmd.Start())
	defer context.AfterFunc(patient(t), func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd.Args, err, &stdout, &stderr)
	}
	return stdout.String()
}
