package registrybench

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/testkit/fixture"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	proxyConnections = 32
	batchSize        = 100
	avroHeaders      = "Content-Type: application/vnd.kafka.avro.v2+json\r\n"
)

// proxyBench holds a proxy in a process of its own, on Kanon's broker and registry.
type proxyBench struct {
	server        *kanontest.Server
	url, baseline string

	rounds int
	turn   time.Duration
	// backlog is the number of records that a consumer reads in one turn.
	backlog int
}

// BenchmarkProxy wants -benchtime=1x. KANON_BENCH_PROXY may hold the command of
// another proxy, to which the path of a kafka-rest.properties is added.
func BenchmarkProxy(b *testing.B) {
	p := &proxyBench{server: kanontest.Serve(b), url: "http://" + kanontest.FreeAddr(b), rounds: 1, turn: 50 * time.Millisecond, backlog: 1000}
	p.baseline, _ = startBaseline(b)
	if kanontest.Full() {
		p.rounds, p.turn, p.backlog = 7, 500*time.Millisecond, 100_000
	}
	settings := filepath.Join(b.TempDir(), "kafka-rest.properties")
	must(b, os.WriteFile(settings, fmt.Appendf(nil, "listeners=%s\nbootstrap.servers=%s\nschema.registry.url=%s\nproducer.acks=all\n", p.url, p.server.Broker, p.server.URL), 0o600))
	command := append(strings.Fields(cmp.Or(os.Getenv("KANON_BENCH_PROXY"), kanontest.Binary(b)+" proxy --config")), settings)
	process := kanontest.Start(b, exec.Command(command[0], command[1:]...))
	process.Await(b, func() bool {
		c, err := connect(p.url, "")
		if err == nil {
			defer c.conn.Close()
			_, err = c.do(request{http.MethodGet, "/topics", nil})
		}
		return err == nil
	})

	payloads := []*proxyPayload{p.prepare(b, "position", "position.json"), p.prepare(b, "order", "order.avro.json")}
	for _, payload := range payloads {
		b.Run("one-record/"+payload.name, payload.oneRecord)
	}
	b.Run("memory", func(b *testing.B) { reportMemory(b, process) })
	for _, payload := range payloads {
		b.Run("batch/"+payload.name, payload.batches)
		b.Run("consume/"+payload.name, payload.consume)
	}
	b.Run("memory-at-the-end", func(b *testing.B) { reportMemory(b, process) })
}

// proxyPayload is one record, with the topics that it is written to and read from.
type proxyPayload struct {
	*proxyBench
	name  string
	text  []byte
	id    int
	codec schemas.Codec
	kafka *kgo.Client
}

func (p *proxyBench) prepare(b *testing.B, name, recordFile string) *proxyPayload {
	payload, schemaText := &proxyPayload{proxyBench: p, name: name}, fixture.Read(b, "bench", name+".avsc")
	var compact bytes.Buffer
	must(b, json.Compact(&compact, []byte(fixture.Read(b, "bench", recordFile))))
	payload.text = compact.Bytes()
	schema, err := avro.Format{}.Parse(schemas.Source{Text: schemaText}, schemas.ParseOptions{})
	must(b, err)
	payload.codec, err = schema.Codec("")
	must(b, err)

	registration, _ := json.Marshal(map[string]string{"schema": schemaText})
	var registered struct{ ID int }
	must(b, json.Unmarshal(once(b, p.server.URL, request{http.MethodPost, "/subjects/" + name + "-value/versions", registration}), &registered))
	payload.id = registered.ID
	payload.kafka = p.connectKafka(b, kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	b.Cleanup(payload.kafka.Close)
	_, err = kadm.NewClient(payload.kafka).CreateTopics(b.Context(), 1, 1, nil, name, name+"-backlog")
	must(b, err)
	return payload
}

func (p *proxyBench) connectKafka(b *testing.B, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(p.server.Broker))...)
	must(b, err)
	return client
}

// compare reports the median, over interleaved rounds, of each baseline's ratio. Each turn returns records a second.
func (p *proxyBench) compare(b *testing.B, measured func() float64, baselines map[string]func() float64) {
	// A first turn warms the caches, and a JVM's compiler.
	for range p.rounds {
		measured()
	}
	results := map[string][]float64{}
	for range p.rounds {
		rate := measured()
		results["records/s"] = append(results["records/s"], rate)
		for unit, baseline := range baselines {
			results[unit] = append(results[unit], rate/baseline())
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range results {
		b.ReportMetric(kanontest.Median(values), unit)
	}
}

// posting returns a turn of requests that each hold count records.
func (p *proxyPayload) posting(b *testing.B, url string, count int) func() float64 {
	records := strings.Repeat(`,{"value":`+string(p.text)+`}`, count)[1:]
	produce := request{http.MethodPost, "/topics/" + p.name, fmt.Appendf(nil, `{"value_schema_id":%d,"records":[%s]}`, p.id, records)}
	c := dial(b, p.url, avroHeaders)
	defer c.conn.Close()
	answer, err := c.do(produce)
	if must(b, err); bytes.Count(answer, []byte(`"error":null`)) != count {
		b.Fatalf("got %s", answer)
	}
	once(b, p.baseline, request{http.MethodPut, "/", answer})
	return func() float64 {
		turn := loadOver(b, proxyConnections, url, avroHeaders, lasting(p.turn, func() request { return produce }))
		return turn.rate() * float64(count)
	}
}

func (p *proxyPayload) oneRecord(b *testing.B) {
	p.compare(b, p.posting(b, p.url, 1), map[string]func() float64{"x-bare-http": p.posting(b, p.baseline, 1)})
}

func (p *proxyPayload) encode(b *testing.B) []byte {
	value, err := p.codec.AppendBody(binary.BigEndian.AppendUint32(make([]byte, 1, 512), uint32(p.id)), p.text, schemas.JSONOptions{})
	if err != nil {
		b.Error(err)
	}
	return value
}

func (p *proxyPayload) produce(b *testing.B, topic string, count int, value func() []byte) {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Value: value()}
	}
	if err := p.kafka.ProduceSync(b.Context(), records...).FirstErr(); err != nil {
		b.Error(err)
	}
}

// batches has two baselines: franz-go after encoding the same JSON, and with values that are encoded already.
func (p *proxyPayload) batches(b *testing.B) {
	directly := func(value func() []byte) func() float64 {
		return func() float64 {
			var sent atomic.Int64
			var producers sync.WaitGroup
			start := time.Now()
			for range proxyConnections {
				producers.Go(func() {
					for first := true; first || time.Since(start) < p.turn; first = false {
						p.produce(b, p.name, batchSize, value)
						sent.Add(batchSize)
					}
				})
			}
			producers.Wait()
			return float64(sent.Load()) / time.Since(start).Seconds()
		}
	}
	encoded := p.encode(b)
	p.compare(b, p.posting(b, p.url, batchSize), map[string]func() float64{
		"x-franz-go": directly(func() []byte { return p.encode(b) }), "x-franz-go-raw": directly(func() []byte { return encoded }),
	})
}

// consume reads the backlog from its start, with one new consumer in each turn. Its
// two baselines are franz-go printing each value as JSON, and doing nothing with it.
func (p *proxyPayload) consume(b *testing.B) {
	topic, encoded := p.name+"-backlog", p.encode(b)
	p.produce(b, topic, p.backlog, func() []byte { return encoded })
	timed := func(read func() int) float64 {
		start := time.Now()
		for got := 0; got < p.backlog; {
			got += read()
		}
		return float64(p.backlog) / time.Since(start).Seconds()
	}
	throughProxy := func() float64 {
		c := dial(b, p.url, avroHeaders+"Accept: application/vnd.kafka.avro.v2+json\r\n")
		defer c.conn.Close()
		do := func(method, path, body string) []byte {
			answer, err := c.do(request{method, "/consumers/g" + path, []byte(body)})
			must(b, err)
			return answer
		}
		do(http.MethodPost, "", `{"name":"a","format":"avro","auto.offset.reset":"earliest","auto.commit.enable":"false"}`)
		defer do(http.MethodDelete, "/instances/a", "")
		do(http.MethodPost, "/instances/a/assignments", `{"partitions":[{"topic":"`+topic+`","partition":0}]}`)
		return timed(func() int { return bytes.Count(do(http.MethodGet, "/instances/a/records", ""), []byte(`"offset":`)) })
	}
	directly := func(handle func(*kgo.Record)) func() float64 {
		return func() float64 {
			client := p.connectKafka(b, kgo.ConsumeTopics(topic))
			defer client.Close()
			return timed(func() int {
				fetches := client.PollFetches(b.Context())
				must(b, fetches.Err())
				fetches.EachRecord(handle)
				return fetches.NumRecords()
			})
		}
	}
	var line []byte
	printJSON := func(record *kgo.Record) {
		var err error
		if line, err = p.codec.AppendJSON(line[:0], record.Value[5:], schemas.JSONOptions{}); err != nil {
			b.Fatal(err)
		}
	}
	p.compare(b, throughProxy, map[string]func() float64{"x-franz-go": directly(printJSON), "x-franz-go-raw": directly(func(*kgo.Record) {})})
}
