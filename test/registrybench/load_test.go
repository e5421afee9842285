package registrybench

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kanon/kanon/test/internal/kanontest"
)

const (
	connections = 16
	mediaType   = "application/vnd.schemaregistry.v1+json"
)

// client is one connection. It does less than net/http's client, so that more of
// the machine is left to the server under test.
type client struct {
	conn    net.Conn
	reader  *bufio.Reader
	headers string
	out     []byte
	body    bytes.Buffer
}

func connect(url, headers string) (*client, error) {
	host := strings.TrimPrefix(url, "http://")
	conn, err := net.DialTimeout("tcp", host, time.Minute)
	return &client{conn: conn, reader: bufio.NewReaderSize(conn, 16<<10), headers: "Host: " + host + "\r\n" + headers}, err
}

func dial(b *testing.B, url, headers string) *client {
	c, err := connect(url, headers)
	must(b, err)
	return c
}

type request struct {
	method, path string
	body         []byte
}

// do returns the answer's body, which is valid until the next call.
func (c *client) do(r request) ([]byte, error) {
	c.out = fmt.Appendf(c.out[:0], "%s %s HTTP/1.1\r\n%s", r.method, r.path, c.headers)
	if r.body != nil && !strings.Contains(c.headers, "Content-Type") {
		c.out = append(c.out, "Content-Type: "+mediaType+"\r\n"...)
	}
	if r.body != nil {
		c.out = fmt.Appendf(c.out, "Content-Length: %d\r\n", len(r.body))
	}
	c.out = append(append(c.out, "\r\n"...), r.body...)
	if _, err := c.conn.Write(c.out); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err = c.body.ReadFrom(response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", r.method, r.path, response.Status, &c.body)
	}
	return c.body.Bytes(), err
}

func once(b *testing.B, url string, r request) []byte {
	c := dial(b, url, "")
	defer c.conn.Close()
	body, err := c.do(r)
	if err != nil {
		b.Fatal(err)
	}
	return body
}

// sample is what some load came to.
type sample struct {
	took      time.Duration
	latencies []time.Duration
}

func (s *sample) add(other sample) {
	s.took, s.latencies = s.took+other.took, append(s.latencies, other.latencies...)
}

func (s *sample) rate() float64 { return float64(len(s.latencies)) / s.took.Seconds() }

func (s *sample) p99() time.Duration {
	slices.Sort(s.latencies)
	return s.latencies[len(s.latencies)*99/100]
}

// work gives a connection's nth request, or false when it has no more.
type work func(connection, n int) (request, bool)

// load keeps every connection busy until its work ends.
func load(b *testing.B, url, headers string, next work) sample {
	return loadOver(b, connections, url, headers, next)
}

func loadOver(b *testing.B, connections int, url, headers string, next work) (total sample) {
	samples := make([]sample, connections)
	var running sync.WaitGroup
	start := time.Now()
	for i := range connections {
		c := dial(b, url, headers)
		running.Go(func() {
			defer c.conn.Close()
			for n := 0; ; n++ {
				r, more := next(i, n)
				if !more {
					return
				}
				sent := time.Now()
				if _, err := c.do(r); err != nil {
					b.Error(err)
					return
				}
				samples[i].latencies = append(samples[i].latencies, time.Since(sent))
			}
		})
	}
	if running.Wait(); b.Failed() {
		b.FailNow()
	}
	total.took = time.Since(start)
	for _, s := range samples {
		total.add(s)
	}
	return total
}

// rush starts all clients at one moment. Each connects, makes its requests and
// stays connected until all are done. Its first latency includes the connecting.
func rush(b *testing.B, url string, clients, requests int, next func() request) (total sample) {
	total.latencies = make([]time.Duration, clients*requests)
	failures, signal, done := make(chan error, clients), make(chan struct{}), make(chan struct{})
	defer close(done)
	for i := range clients {
		go func() {
			<-signal
			sent := time.Now()
			c, err := connect(url, "")
			if err == nil {
				defer c.conn.Close()
				err = c.conn.SetDeadline(sent.Add(2 * time.Minute))
			}
			for n := 0; n < requests && err == nil; n++ {
				_, err = c.do(next())
				total.latencies[i*requests+n], sent = time.Since(sent), time.Now()
			}
			failures <- err
			<-done
		}()
	}
	start := time.Now()
	close(signal)
	for range clients {
		must(b, <-failures)
	}
	total.took = time.Since(start)
	return total
}

// lasting repeats requests for a time.
func lasting(duration time.Duration, next func() request) work {
	end := time.Now().Add(duration)
	return func(_, n int) (request, bool) { return next(), n == 0 || time.Now().Before(end) }
}

// comparison holds the rounds in which two loads took turns, so that both met the same machine.
type comparison struct {
	// measured and baseline are all rounds together.
	measured, baseline sample
	// rates and p99s hold each round's ratio of the measured load to the baseline.
	rates, p99s []float64
}

func alternate(rounds int, measured, baseline func() sample) (c comparison) {
	for range rounds {
		own, bare := measured(), baseline()
		c.rates = append(c.rates, own.rate()/bare.rate())
		c.p99s = append(c.p99s, float64(own.p99())/float64(bare.p99()))
		c.measured.add(own)
		c.baseline.add(bare)
	}
	return c
}

func (c *comparison) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(c.measured.rate(), "req/s")
	b.ReportMetric(c.baseline.rate(), "baseline-req/s")
	b.ReportMetric(kanontest.Median(c.rates), "x-baseline")
	b.ReportMetric(kanontest.Median(c.p99s), "x-p99")
}
