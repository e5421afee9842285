package consolebench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	// firstCustomer is the payload's customer ID. Each line has the next one, so that a
	// record which is lost, repeated or out of order shows in the output.
	firstCustomer = 48213377
	// patience bounds one run of a tool.
	patience = time.Minute
)

// printedProtobuf is order.json in the proto3 JSON of Confluent's consumer.
const printedProtobuf = `{"orderId":"7f3c9a52-1b6e-4d08-9c41-e25a8b07d6f3","customerId":"48213377","createdAt":"2026-03-14T09:26:53.589Z",` +
	`"status":"PAID","currency":"EUR","total":"312.39",` +
	`"shipping":{"street":"12 Ermou Street","city":"Athens","postalCode":"10563","country":"GR"},"items":[` +
	`{"sku":"SKU-10001","name":"Mechanical keyboard","quantity":1,"unitPrice":129.99},` +
	`{"sku":"SKU-10442","name":"USB-C cable, 2 m","quantity":3,"unitPrice":9.5},` +
	`{"sku":"SKU-20817","name":"Laptop stand","quantity":1,"unitPrice":54.9},` +
	`{"sku":"SKU-30265","name":"Notebook, A5 dotted","quantity":4,"unitPrice":7.25},` +
	`{"sku":"SKU-41190","name":"Desk lamp","quantity":2,"unitPrice":35.0}],"coupon":"SPRING26","referrerId":"90210",` +
	`"attributes":{"campaign":"spring-sale","device":"mobile","locale":"el-GR"},"gift":true,"priority":2,"weightKg":3.25}`

// bench holds the server, and the size of a run.
type bench struct {
	server        *kanontest.Server
	admin         *kadm.Client
	kanon, dir    string
	rounds, lines int
}

// cost is what one run of a tool took, from the start of its process to the end.
type cost struct{ wall, cpu time.Duration }

// BenchmarkConsole wants -benchtime=1x. In each round kanon and kcat write the same
// file of lines, each to a new topic of one partition. Then both print kanon's topic
// to a file, kanon as JSON and kcat as it is stored.
func BenchmarkConsole(b *testing.B) {
	c := &bench{server: kanontest.Serve(b), dir: b.TempDir(), rounds: 1, lines: 3000}
	c.kanon = cmp.Or(os.Getenv("KANON_BENCH_CONSOLE"), kanontest.Binary(b))
	if kanontest.Full() {
		c.rounds, c.lines = 7, 300_000
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(c.server.Broker))
	must(b, err)
	defer client.Close()
	c.admin = kadm.NewClient(client)

	avro, plain := compact(b, "order.avro.json"), compact(b, "order.json")
	b.Run("avro", func(b *testing.B) { c.compare(b, "avro", "order.avsc", avro, avro) })
	b.Run("protobuf", func(b *testing.B) { c.compare(b, "protobuf", "order.proto", plain, printedProtobuf) })
	b.Run("json", func(b *testing.B) { c.compare(b, "json", "order.schema.json", plain, plain) })
}

// compare reports the median of each figure over the rounds. A figure that ends in
// x-kcat is kanon's rate over kcat's in the same round.
func (c *bench) compare(b *testing.B, format, schemaFile, given, printed string) {
	input, schema := filepath.Join(c.dir, "input"), filepath.Join(c.dir, schemaFile)
	must(b, os.WriteFile(input, c.numbered(given), 0o600))
	must(b, os.WriteFile(schema, []byte(fixture.Read(b, "bench", schemaFile)), 0o600))
	want, count := c.numbered(printed), strconv.Itoa(c.lines)
	results := map[string][]float64{}
	note := func(work string, kanon, kcat cost) {
		for unit, value := range map[string]float64{
			"x-kcat":           kcat.wall.Seconds() / kanon.wall.Seconds(),
			"lines/s":          float64(c.lines) / kanon.wall.Seconds(),
			"cpu-µs/line":      float64(kanon.cpu.Microseconds()) / float64(c.lines),
			"kcat-cpu-µs/line": float64(kcat.cpu.Microseconds()) / float64(c.lines),
		} {
			results[work+"-"+unit] = append(results[work+"-"+unit], value)
		}
	}
	for round := range c.rounds {
		topic, rawTopic := fmt.Sprint(format, round), fmt.Sprint(format, round, "-raw")
		_, err := c.admin.CreateTopics(b.Context(), 1, 1, nil, topic, rawTopic)
		must(b, err)
		kanon := []string{"--bootstrap-server", c.server.Broker, "--registry", c.server.URL, "--topic", topic}

		ours, _ := c.run(b, input, c.kanon, append([]string{"produce", "--format", format, "--property", "value.schema.file=" + schema}, kanon...)...)
		theirs, _ := c.run(b, input, "kcat", "-P", "-b", c.server.Broker, "-t", rawTopic)
		note("produce", ours, theirs)
		c.checkEnds(b, topic, rawTopic)

		ours, output := c.run(b, os.DevNull, c.kanon, append([]string{"consume", "--from-beginning", "--max-messages", count}, kanon...)...)
		if !bytes.Equal(output, want) {
			b.Fatalf("kanon printed %d bytes in place of %d, starting with %.1000s", len(output), len(want), output)
		}
		// With its default queue, kcat sleeps for a second whenever it has fetched far ahead.
		theirs, output = c.run(b, os.DevNull, "kcat", "-C", "-b", c.server.Broker, "-t", topic, "-o", "beginning", "-c", count,
			"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151")
		if got := bytes.Count(output, []byte("12 Ermou Street")); got != c.lines {
			b.Fatalf("kcat printed %d records of %d", got, c.lines)
		}
		note("consume", ours, theirs)

		_, err = c.admin.DeleteTopics(b.Context(), topic, rawTopic)
		must(b, err)
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range results {
		b.ReportMetric(kanontest.Median(values), unit)
	}
}

// run runs a tool with files as its input and output, and returns what it printed.
func (c *bench) run(b *testing.B, inputPath, tool string, args ...string) (cost, []byte) {
	input, err := os.Open(inputPath)
	must(b, err)
	defer input.Close()
	output, err := os.CreateTemp(c.dir, "output")
	must(b, err)
	defer os.Remove(output.Name())
	defer output.Close()

	ctx, cancel := context.WithTimeout(b.Context(), patience)
	defer cancel()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, tool, args...)
	command.Stdin, command.Stdout, command.Stderr = input, output, &complaints
	start := time.Now()
	err = command.Run()
	wall := time.Since(start)
	if err != nil {
		b.Fatalf("%s: %v\n%s", command, err, &complaints)
	}
	printed, err := os.ReadFile(output.Name())
	must(b, err)
	return cost{wall, command.ProcessState.UserTime() + command.ProcessState.SystemTime()}, printed
}

// checkEnds fails unless each topic holds one record for each line.
func (c *bench) checkEnds(b *testing.B, topics ...string) {
	ends, err := c.admin.ListEndOffsets(b.Context(), topics...)
	must(b, err)
	for _, topic := range topics {
		if end, _ := ends.Lookup(topic, 0); end.Offset != int64(c.lines) {
			b.Fatalf("%s holds %d records of %d", topic, end.Offset, c.lines)
		}
	}
}

// numbered repeats a line, with the next customer ID each time.
func (c *bench) numbered(line string) []byte {
	before, after, _ := strings.Cut(line, strconv.Itoa(firstCustomer))
	text := make([]byte, 0, c.lines*(len(line)+1))
	for i := range c.lines {
		text = fmt.Appendf(text, "%s%d%s\n", before, firstCustomer+i, after)
	}
	return text
}

func compact(b *testing.B, file string) string {
	var line bytes.Buffer
	must(b, json.Compact(&line, []byte(fixture.Read(b, "bench", file))))
	return line.String()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
