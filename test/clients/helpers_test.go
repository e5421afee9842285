package clients

import (
	"bytes"
	"context"
	"encoding/json"
	"os/exec"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/test/internal/kanontest"
)

// patience bounds one command or read on a busy machine.
const patience = 3 * time.Minute

// result lets a call's value be used in place: try(f()).or(t).
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) or(t testing.TB) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

// output runs a command on some input, and fails the test if the command does.
func output(t testing.TB, cmd *exec.Cmd, input string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return string(stdout)
}

// tool prepares "produce" or "consume" for a topic, with further properties.
func tool(t testing.TB, name, registry, broker, topic string, properties ...string) *exec.Cmd {
	args := []string{name, "--registry", registry, "--bootstrap-server", broker, "--topic", topic}
	for _, property := range properties {
		args = append(args, "--property", property)
	}
	return exec.CommandContext(t.Context(), kanontest.Binary(t), args...)
}

// consume returns the console consumer's first lines.
func consume(t testing.TB, registry, broker, topic string, count int) []string {
	t.Helper()
	cmd := tool(t, "consume", registry, broker, topic)
	cmd.Args = append(cmd.Args, "--from-beginning", "--max-messages", strconv.Itoa(count), "--timeout-ms", strconv.Itoa(int(patience.Milliseconds())))
	lines := strings.Split(strings.TrimSuffix(output(t, cmd, ""), "\n"), "\n")
	if len(lines) != count {
		t.Fatalf("consumed %q, want %d lines", lines, count)
	}
	return lines
}

func kafka(t testing.TB, broker, topic string) *kgo.Client {
	t.Helper()
	client := try(kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic), kgo.AllowAutoTopicCreation())).or(t)
	t.Cleanup(client.Close)
	return client
}

func nextRecord(t testing.TB, client *kgo.Client) *kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	fetches := client.PollRecords(ctx, 1)
	return try(fetches.Records(), fetches.Err()).or(t)[0]
}

// wantJSON compares texts as values: whole numbers exactly, and others as doubles.
func wantJSON(t testing.TB, what, got, want string) {
	t.Helper()
	if !reflect.DeepEqual(jsonValue(t, got), jsonValue(t, want)) {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func jsonValue(t testing.TB, text string) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return withNumbers(value)
}

func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil && (whole > 1<<53 || whole < -1<<53) {
			return whole
		}
		double, _ := v.Float64()
		return double
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return value
}
