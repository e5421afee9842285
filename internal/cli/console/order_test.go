package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/registrytest"
)

// manyLines is enough for several batches, pages and polls.
const manyLines = 8300

// tools runs the console tools on one topic of a new server.
type tools struct {
	*testing.T
	server *registrytest.Server
	client *kgo.Client
}

func startTools(t *testing.T) tools {
	server := registrytest.Start(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Broker), kgo.DefaultProduceTopic("t"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return tools{t, server, client}
}

// config takes further properties as pairs of a name and a value.
func (t tools) config(pairs ...string) Config {
	c := Config{
		Topic: "t", Warn: t.Errorf,
		Properties: map[string]string{"schema.registry.url": t.server.URL},
		Kafka:      map[string]string{"bootstrap.servers": t.server.Broker},
	}
	for i := 0; i < len(pairs); i += 2 {
		c.Properties[pairs[i]] = pairs[i+1]
	}
	return c
}

func (t tools) produce(input string, pairs ...string) error {
	config := t.config(append(pairs, "value.schema", `{"type":"record","name":"R","fields":[{"name":"n","type":"int"}]}`)...)
	return Producer{Config: config, Input: strings.NewReader(input)}.Run(t.Context())
}

func (t tools) consume(c Consumer) (string, error) {
	var printed strings.Builder
	c.Output, c.Partition, c.Idle, c.Kafka["auto.offset.reset"] = &printed, -1, -1, "earliest"
	_, err := c.Run(t.Context())
	return printed.String(), err
}

func (t tools) wantRecords(topic string, want int64) {
	t.Helper()
	ends, err := kadm.NewClient(t.client).ListEndOffsets(t.Context(), topic)
	if end, _ := ends.Lookup(topic, 0); err != nil || end.Offset != want {
		t.Errorf("%s holds %d records (%v), want %d", topic, end.Offset, err, want)
	}
}

func (t tools) wantError(err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func (t tools) succeeds(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbered returns a line for each number from first up to end.
func numbered(first, end int) string {
	var lines strings.Builder
	for n := first; n < end; n++ {
		lines.WriteString(`{"n":` + strconv.Itoa(n) + "}\n")
	}
	return lines.String()
}

func TestLinesArriveInOrderUpToABadOne(plain *testing.T) {
	for _, serializer := range []string{"PrefixSchemaIdSerializer", "HeaderSchemaIdSerializer"} {
		t, good := startTools(plain), numbered(0, manyLines)
		input := "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n\n") + "{}\n" + good + "bad\n"
		t.wantError(t.produce(input, "value.schema.id.serializer", serializer), fmt.Sprintf("line %d: ", 2*manyLines+1))
		t.wantRecords("t", manyLines)
		if got, err := t.consume(Consumer{Config: t.config(), MaxRecords: manyLines}); err != nil || got != good {
			t.Errorf("printed %d bytes of %d: %v", len(got), len(good), err)
		}
	}
}

func TestAGroupStopsAtABadRecordAndSkipsItOnRequest(plain *testing.T) {
	const bad = pollSize + pageSize + 7
	t := startTools(plain)
	t.succeeds(t.produce(numbered(0, bad)))
	t.succeeds(t.client.ProduceSync(t.Context(), kgo.StringRecord("\x00\x00\x00\x00\x01")).FirstErr())
	t.succeeds(t.produce(numbered(bad, manyLines)))

	consumer := Consumer{Config: t.config(), MaxRecords: -1}
	consumer.Kafka["group.id"] = "g"
	got, err := t.consume(consumer)
	t.wantError(err, fmt.Sprintf("offset %d: ", bad))
	if got != numbered(0, bad) {
		t.Errorf("printed %d lines before the bad record", strings.Count(got, "\n"))
	}

	warnings := 0
	consumer.SkipBad, consumer.Filter, consumer.MaxRecords = true, "message.n >= 8000", 1+manyLines-8000
	consumer.Warn = func(string, ...any) { warnings++ }
	if got, err := t.consume(consumer); err != nil || got != numbered(8000, manyLines) || warnings != 1 {
		t.Errorf("printed %d lines with %d warnings: %v", strings.Count(got, "\n"), warnings, err)
	}
}

func TestNoRuleRunsAfterTheRecordThatEndsARun(plain *testing.T) {
	const bad = pollSize + 10
	t := startTools(plain)
	rule := func(mode string) string {
		return fmt.Sprintf(`{"name":"%[1]s","kind":"CONDITION","mode":"%[1]s","type":"CEL","expr":"message.n < %[2]d","onFailure":"DLQ","params":{"dlq.topic":"%[1]s"}}`, mode, bad)
	}
	rules := `{"domainRules":[` + rule("WRITE") + "," + rule("READ") + `]}`
	t.wantError(t.produce(numbered(0, manyLines), "value.rule.set", rules), fmt.Sprintf(`line %d: rule "WRITE" failed`, bad+1))
	t.wantRecords("t", bad)
	t.wantRecords("WRITE", 1)

	t.succeeds(t.produce(numbered(bad, manyLines), "value.rule.set", rules, "ignore.rules", "true"))
	got, err := t.consume(Consumer{Config: t.config(), MaxRecords: -1})
	t.wantError(err, fmt.Sprintf(`offset %d: rule "READ" failed`, bad))
	t.wantRecords("READ", 1)
	if got != numbered(0, bad) {
		t.Errorf("printed %d lines", strings.Count(got, "\n"))
	}
}

func TestATypedLineIsPrintedBeforeTheNextIsTyped(plain *testing.T) {
	t := startTools(plain)
	t.succeeds(t.produce(""))
	ctx, stop := context.WithCancel(t.Context())
	input, keyboard := io.Pipe()
	screen, output := io.Pipe()
	ended := make(chan error, 2)
	go func() { ended <- Producer{Config: t.config(), Input: input, Sync: true}.Run(ctx) }()
	go func() {
		_, err := Consumer{Config: t.config(), Output: output, Offset: "earliest", MaxRecords: -1, Idle: -1}.Run(ctx)
		ended <- err
	}()
	lines := bufio.NewReader(screen)
	// Each write also holds the start of the next line.
	for n, typed := range []string{"{\"n\":0}\n{", "\"n\":1}\n{\"n\"", ":2}\n"} {
		fmt.Fprint(keyboard, typed)
		if got, _ := lines.ReadString('\n'); got != numbered(n, n+1) {
			t.Errorf("got %q for line %d", got, n)
		}
	}
	stop()
	t.succeeds(<-ended)
	t.succeeds(<-ended)
	keyboard.Close()
}

func TestLongRecordsTakeSeveralWrites(plain *testing.T) {
	t := startTools(plain)
	var lines strings.Builder
	for n := range 12 {
		lines.WriteString(strings.Repeat(strconv.Itoa(n%10), pageBytes/5) + "\n")
	}
	config := t.config()
	config.Plain = true
	t.succeeds(Producer{Config: config, Input: strings.NewReader(lines.String())}.Run(t.Context()))
	run := consumption{Consumer: Consumer{Output: new(writes)}, printer: &printer{lineEnd: "\n", value: &decoder{plain: asText}}}
	t.client.AddConsumeTopics("t")
	var records []*kgo.Record
	for len(records) < 12 {
		records = append(records, t.client.PollFetches(t.Context()).Records()...)
	}
	t.succeeds(run.print(t.Context(), records))
	if got := *run.Output.(*writes); len(got) != 3 || strings.Join(got, "") != lines.String() || run.count != 12 {
		t.Errorf("%d records were counted in %d writes", run.count, len(got))
	}
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestARefusedRecordNamesItsLine(plain *testing.T) {
	t := startTools(plain)
	config := t.config("value.serializer", "StringSerializer")
	config.Kafka["max.request.size"] = "2000"
	err := Producer{Config: config, Input: strings.NewReader(numbered(0, batchLines+5) + "\n" + strings.Repeat("x", 3000))}.Run(t.Context())
	t.wantError(err, fmt.Sprintf("line %d: not delivered", batchLines+7))
}
