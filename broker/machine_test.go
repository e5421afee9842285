package broker

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kanon/kanon/broker/internal/disk/simdisk"
)

// machine is a broker on a simulated disk and clock. It does no background work
// unless the test calls for it.
type machine struct {
	wire
	broker *Broker
	config Config
	disk   *simdisk.Disk
	millis atomic.Int64
}

func newMachine(t testing.TB, seed uint64, settings map[string]string) *machine {
	m := &machine{wire: wire{t: t}, disk: simdisk.New(seed), config: Config{Dir: "/", Settings: settings, Logger: slog.New(slog.DiscardHandler)}}
	m.millis.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())
	return m
}

func startMachine(t testing.TB, settings map[string]string) *machine {
	t.Helper()
	m := newMachine(t, 1, settings)
	check(t, m.boot())
	t.Cleanup(m.halt)
	return m
}

func (m *machine) now() int64           { return m.millis.Load() }
func (m *machine) clock() time.Time     { return time.UnixMilli(m.now()) }
func (m *machine) pass(d time.Duration) { m.millis.Add(d.Milliseconds()) }

func (m *machine) boot() error {
	b, err := newBroker(m.config, m.disk, m.clock)
	if err == nil {
		err = b.recover()
	}
	if err == nil {
		m.broker, m.wire = b, dialWire(m.t, b)
	}
	return err
}

// halt ends the broker without letting it touch the disk again.
func (m *machine) halt() {
	if m.disk.Halt(); m.broker != nil {
		_ = m.broker.Close() // Its last checkpoint fails.
		m.broker = nil
	}
}

func (m *machine) cutPower() {
	m.t.Helper()
	m.halt()
	m.disk.CutPower()
	check(m.t, m.boot())
}
