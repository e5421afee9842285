// Package metrics is what a registry tells Prometheus.
package metrics

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/store"
)

// Metrics holds one server's metrics, and serves them.
type Metrics struct {
	http.Handler
	// Factory makes further metrics, which are then served too.
	Factory promauto.Factory

	requests, refusals *prometheus.CounterVec
	durations          *prometheus.HistogramVec
}

// New returns the metrics of the process and of its HTTP requests.
func New() *Metrics {
	gathered := prometheus.NewRegistry()
	gathered.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(gathered)
	return &Metrics{
		Handler: promhttp.HandlerFor(gathered, promhttp.HandlerOpts{}),
		Factory: with,
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kanon_http_requests_total", Help: "Requests by route and status.",
		}, []string{"route", "status"}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "kanon_refusals_total", Help: "Error answers by error_code; 40901 is an incompatible schema.",
		}, []string{"code"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "kanon_http_request_duration_seconds", Help: "Time to answer, by route.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}, []string{"route"}),
	}
}

// Gauge adds a gauge whose value is read at each scrape.
func (m *Metrics) Gauge(name, help string, value func() int64) {
	m.Factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
}

// Flag adds a gauge that is 1 or 0.
func (m *Metrics) Flag(name, help string, value func() bool) {
	m.Gauge(name, help, func() int64 {
		if value() {
			return 1
		}
		return 0
	})
}

// WatchRegistry adds the gauges of a registry and its log.
func (m *Metrics) WatchRegistry(stats func() registry.Stats, status func() store.Status) {
	m.Gauge("kanon_subjects", "Subjects, soft-deleted ones included.", func() int64 { return int64(stats().Subjects) })
	m.Gauge("kanon_versions", "Versions of all subjects, soft-deleted ones included.", func() int64 { return int64(stats().Versions) })
	m.Gauge("kanon_skipped_records", "Records of the schemas topic that could not be applied.", func() int64 { return int64(stats().SkippedRecords) })
	m.Gauge("kanon_queued_writes", "Writes that wait for the schemas topic.", func() int64 { return int64(stats().QueuedWrites) })
	m.Gauge("kanon_applied_offset", "Offset of the last applied record.", func() int64 { return stats().Offset })
	m.Gauge("kanon_lag_offsets", "Offsets known to be committed and not yet applied.", func() int64 { return status().Lag })
	m.Flag("kanon_leader", "1 if this node takes the writes.", func() bool { return status().Leading })
	m.Flag("kanon_stale", "1 if this node cannot follow the schemas topic.", func() bool { return status().Stale })
	m.Flag("kanon_writes_stopped", "1 if a fault of the schemas topic or its disk stops writes.", func() bool { return status().Problem != "" })
}

// Refused counts an error answer.
func (m *Metrics) Refused(code int) { m.refusals.WithLabelValues(strconv.Itoa(code)).Inc() }

// Route returns the function that records a route's requests. The route's
// series appear with its first request.
func (m *Metrics) Route(name string) func(status int, took time.Duration) {
	series := sync.OnceValues(func() (prometheus.Counter, prometheus.Observer) {
		return m.requests.WithLabelValues(name, "200"), m.durations.WithLabelValues(name)
	})
	return func(status int, took time.Duration) {
		counter, duration := series()
		if status != http.StatusOK {
			counter = m.requests.WithLabelValues(name, strconv.Itoa(status))
		}
		counter.Inc()
		duration.Observe(took.Seconds())
	}
}
