package serde_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/serde"
)

func TestHooksTellOfRetriesFailoverMissesAndStaleVersions(t *testing.T) {
	f := newFront(t)
	f.register(t, "t-value", sr.Schema{Schema: wholeNumber})
	down := serve(t, func(w http.ResponseWriter, r *http.Request) { outage(w, r) })
	var mutex sync.Mutex
	var events []string
	note := func(format string, args ...any) {
		mutex.Lock()
		defer mutex.Unlock()
		events = append(events, strings.NewReplacer(down.URL, "down", f.URL, "up").Replace(fmt.Sprintf(format, args...)))
	}
	noted := func() string {
		mutex.Lock()
		defer mutex.Unlock()
		return strings.Join(events, "; ")
	}
	client := must(serde.NewClient(down.URL+","+f.URL, serde.Retries(1, 0, 0), serde.LatestTTL(time.Millisecond), serde.Observe(serde.Hooks{
		Request:   func(a serde.Attempt) { note("%s %d", a.URL, a.Status) },
		Retry:     func(a serde.Attempt, _ time.Duration) { note("retry after %s", a.Reason()) },
		Failover:  func(from, to string) { note("%s to %s", from, to) },
		CacheMiss: func(what string) { note("%s", what) },
		Stale:     func(topic string, _ error) { note("stale %s", topic) },
	})))
	serializer := must(newSerializer[int](client, serde.UseLatest()))
	must(serializer.Serialize(t.Context(), "t", new(1)))
	const want = `reading version latest of subject "t-value"; down 503; retry after 503 Service Unavailable; down 503; down to up; up 200`
	if got := noted(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	f.set(outage)
	eventually(t, "the stale hook", func() bool {
		must(serializer.Serialize(t.Context(), "t", new(1)))
		return strings.Contains(noted(), "stale t")
	})
}

// In an outage, the log says why a call is waiting.
func ExampleLogger() {
	registryURL, _, stop := startKanon()
	stop()
	onlyMessages := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key != slog.LevelKey && a.Key != slog.MessageKey {
			return slog.Attr{}
		}
		return a
	}
	log := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: onlyMessages}))

	registry := must(serde.NewClient(registryURL, serde.Logger(log), serde.Retries(1, 0, 0)))
	_, err := registry.SchemaByID(context.Background(), 1)
	fmt.Println(serde.ShouldRetry(err))
	// Output:
	// level=WARN msg="retrying a schema registry request"
	// true
}

// Hooks feed Prometheus metrics.
func ExampleObserve() {
	registryURL, _, stop := startKanon()
	defer stop()
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "schema_registry_requests_total"}, []string{"status"})
	misses := prometheus.NewCounter(prometheus.CounterOpts{Name: "schema_cache_misses_total"})
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(requests, misses)

	registry := must(serde.NewClient(registryURL, serde.Observe(serde.Hooks{
		Request:   func(a serde.Attempt) { requests.WithLabelValues(strconv.Itoa(a.Status)).Inc() },
		CacheMiss: func(string) { misses.Inc() },
	})))
	_, err := registry.SchemaByID(context.Background(), 7)
	fmt.Println(err)

	for _, family := range must(metrics.Gather()) {
		fmt.Println(family.GetName(), family.GetMetric()[0].GetCounter().GetValue())
	}
	// Output:
	// reading schema 7: Schema 7 not found.
	// schema_cache_misses_total 1
	// schema_registry_requests_total 1
}
