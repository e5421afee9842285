package standby

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// The values of the label "side".
const (
	sideSource = "source"
	sideTarget = "target"
)

type metrics struct {
	gathered *prometheus.Registry
	failures *prometheus.CounterVec
	written  prometheus.Counter
	unread   prometheus.Gauge
	// asOf is the time up to which the standby is known to have every change. Until
	// the first round has succeeded, it is the start of the follower.
	asOf atomic.Pointer[time.Time]
	// synced is 1 if the last round succeeded.
	synced prometheus.Gauge
}

func newMetrics() *metrics {
	m := &metrics{gathered: prometheus.NewRegistry()}
	m.asOf.Store(new(time.Now()))
	with := promauto.With(m.gathered)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "kanon_follow_lag_seconds", Help: "The age of the oldest change that the standby may lack.",
	}, func() float64 { return time.Since(*m.asOf.Load()).Seconds() })
	m.synced = with.NewGauge(prometheus.GaugeOpts{Name: "kanon_follow_in_step", Help: "1 if the last round left the standby equal to what was read."})
	m.unread = with.NewGauge(prometheus.GaugeOpts{Name: "kanon_follow_unread", Help: "Things that the source holds and that cannot be copied."})
	m.written = with.NewCounter(prometheus.CounterOpts{Name: "kanon_follow_records_total", Help: "Records written to the standby."})
	m.failures = with.NewCounterVec(prometheus.CounterOpts{
		Name: "kanon_follow_failures_total", Help: "Rounds that failed, by the side that was being read or written.",
	}, []string{"side"})
	m.failures.WithLabelValues(sideSource)
	m.failures.WithLabelValues(sideTarget)
	return m
}

// failed counts a failed round, and returns its error.
func (m *metrics) failed(side string, err error) error {
	m.failures.WithLabelValues(side).Inc()
	m.synced.Set(0)
	return err
}

func (m *metrics) inStep(with view) {
	m.asOf.Store(&with.asOf)
	m.synced.Set(1)
	m.unread.Set(float64(len(with.warnings)))
}

// Metrics serves the follower's metrics to Prometheus. It may be used while the follower runs.
func (f *Follower) Metrics() http.Handler {
	return promhttp.HandlerFor(f.metrics.gathered, promhttp.HandlerOpts{})
}
