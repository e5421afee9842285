package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is a running proxy as one user sees it.
type site struct {
	t *testing.T
	*server.Server
	log            *syncBuffer
	user, proxyURL string
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// patient makes reads wait long enough on a busy machine. They still end as soon as they have records.
var patient = map[string]string{"consumer.request.timeout.ms": "20000"}

func start(t *testing.T, adjust ...func(*server.Config)) *site {
	t.Parallel()
	log := new(syncBuffer)
	config := server.Config{
		Listen: "127.0.0.1:0", Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"},
		Proxy: &server.ProxyConfig{Listen: "127.0.0.1:0", Properties: patient}, Logger: slog.New(slog.NewTextHandler(log, nil)),
	}
	for _, change := range adjust {
		change(&config)
	}
	s := &site{t: t, Server: must(server.Start(t.Context(), config)), log: log}
	s.proxyURL = s.ProxyURL()
	t.Cleanup(func() {
		if err := s.Close(); err != nil || strings.Contains(log.String(), "panicked") {
			t.Errorf("stopping: %v\n%s", err, log)
		}
	})
	return s
}

func (s site) as(user string) *site {
	s.user = user
	return &s
}

// request takes "METHOD /path", with a media type's format such as "avro" as a
// third word. A path that starts with "registry" goes to the registry.
func (s *site) request(call string, body io.Reader) *http.Request {
	words := strings.Fields(call)
	url := s.proxyURL + words[1]
	if path, ok := strings.CutPrefix(words[1], "registry"); ok {
		url = s.URL() + path
	}
	r := must(http.NewRequestWithContext(s.t.Context(), words[0], url, body))
	r.Header.Set("Content-Type", "application/json")
	if len(words) > 2 {
		r.Header.Set("Content-Type", "application/vnd.kafka."+words[2]+".v2+json")
	}
	if s.user != "" {
		r.SetBasicAuth(s.user, s.user)
	}
	return r
}

// open returns an answer's status and its body, which is closed when the test ends.
func (s *site) open(request *http.Request) (int, io.ReadCloser) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, response.Body
}

func (s *site) do(call, body string) (int, string) {
	status, answer := s.open(s.request(call, strings.NewReader(body)))
	return status, string(must(io.ReadAll(answer)))
}

// want requires a status, and an answer that holds each of the parts.
func (s *site) want(call, body string, status int, parts ...string) string {
	s.t.Helper()
	got, answer := s.do(call, body)
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			s.t.Fatalf("%s %.300s\ngave %d %.1000s\nwant %s", call, body, got, answer, part)
		}
	}
	if got != status {
		s.t.Fatalf("%s %.300s\ngave %d %.1000s\nwant status %d", call, body, got, answer, status)
	}
	return answer
}

// cluster returns the path of the cluster in v3.
func (s *site) cluster() string {
	var list struct {
		Data []struct {
			ID string `json:"cluster_id"`
		}
	}
	must(0, json.Unmarshal([]byte(s.want("GET /v3/clusters", "", 200)), &list))
	return "/v3/clusters/" + list.Data[0].ID
}

func (s *site) createTopic(name string, partitions int) {
	s.t.Helper()
	s.want("POST "+s.cluster()+"/topics", fmt.Sprintf(`{"topic_name":%q,"partitions_count":%d}`, name, partitions), 201)
}

// produceNumbers writes from, from+1 and so on as JSON.
func (s *site) produceNumbers(path string, from, count int) {
	s.t.Helper()
	var records []string
	for n := range count {
		records = append(records, fmt.Sprintf(`{"value":%d}`, from+n))
	}
	answer := s.want("POST "+path+" json", `{"records":[`+strings.Join(records, ",")+`]}`, 200)
	if strings.Count(answer, `"error":null`) != count {
		s.t.Fatal(answer)
	}
}

// subscribe makes an instance that starts at the earliest record, and returns its path.
func (s *site) subscribe(group, name, format, topic string) string {
	s.t.Helper()
	s.want("POST /consumers/"+group, fmt.Sprintf(`{"name":%q,"format":%q,"auto.offset.reset":"earliest"}`, name, format), 200)
	path := "/consumers/" + group + "/instances/" + name
	s.want("POST "+path+"/subscription", fmt.Sprintf(`{"topics":[%q]}`, topic), 204)
	return path
}

// readNumbers makes one read.
func (s *site) readNumbers(instance, query string) (numbers []int) {
	s.t.Helper()
	var records []struct{ Value int }
	must(0, json.Unmarshal([]byte(s.want("GET "+instance+"/records"+query, "", 200)), &records))
	for _, record := range records {
		numbers = append(numbers, record.Value)
	}
	return numbers
}

func (s *site) kafka(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.BrokerAddr()))...))
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("never: %s", what)
		}
	}
}

// metric returns the value of a series, or 0 if it has none yet.
func (s *site) metric(series string) float64 {
	_, rest, _ := strings.Cut(s.want("GET /metrics", "", 200), "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

func (s *site) awaitZero(series string) {
	s.t.Helper()
	s.eventually(series+" is 0", func() bool { return s.metric(series) == 0 })
}

func quote(text string) string { return string(must(json.Marshal(text))) }

func upTo(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}
