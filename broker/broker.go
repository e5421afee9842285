// Package broker is a durable, single-node Kafka broker that runs inside any Go
// program. It serves topics, consumer groups and transactions to ordinary Kafka
// clients, and acknowledges acks=all only after fsync.
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/kanon/kanon/broker/internal/catalog"
	"github.com/kanon/kanon/broker/internal/disk"
	"github.com/kanon/kanon/broker/internal/group"
	"github.com/kanon/kanon/broker/internal/journal"
	"github.com/kanon/kanon/broker/internal/partition"
	"github.com/kanon/kanon/broker/internal/settings"
	"github.com/kanon/kanon/broker/internal/txn"
	"github.com/kanon/kanon/broker/internal/watermark"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// Broker is a Kafka broker. Its methods may be called concurrently.
type Broker struct {
	config    Config
	settings  *settings.Broker
	env       partition.Env
	advertise address
	clusterID string
	lock      *flock.Flock

	journal      *journal.Journal
	topics       *catalog.Catalog
	groups       *group.Coordinator
	transactions *txn.Coordinator

	// These bound the memory of large requests. A request takes bytes before entries.
	queuedBytes, queuedEntries *quota

	// ctx ends when Close begins.
	ctx         context.Context
	stop        context.CancelFunc
	starting    sync.Mutex // Orders the start of a task against Close.
	tasks       sync.WaitGroup
	connections atomic.Int64
	close       func() error
}

// Open recovers the data directory and returns a broker that Dial can reach. It
// does not listen; Serve does. If data has been lost or changed, the error wraps ErrDamaged.
func Open(config Config) (*Broker, error) {
	b, err := newBroker(config, disk.OS, time.Now)
	if err != nil {
		return nil, err
	}
	b.lock, err = lockDir(config.Dir)
	if err != nil {
		return nil, err
	}
	err = b.recover()
	if err != nil {
		return nil, errors.Join(err, b.lock.Close())
	}
	b.startMaintenance()
	return b, nil
}

func newBroker(config Config, fs disk.FS, now func() time.Time) (b *Broker, err error) {
	config.ProtectedTopics = slices.Clone(config.ProtectedTopics)
	b = &Broker{config: config, env: partition.Env{FS: fs, Now: now, Logger: cmp.Or(config.Logger, slog.Default())}}
	b.settings, err = settings.ParseBroker(config.Settings)
	if err != nil {
		return nil, err
	}
	b.settings.CanValidate = config.Validator != nil
	b.queuedBytes, b.queuedEntries = newQuota(b.settings.MaxQueuedBytes), newQuota(maxQueuedEntries)
	if config.Advertise != "" {
		b.advertise, err = parseAddress(config.Advertise)
		if err != nil {
			return nil, fmt.Errorf("the advertised address %q must be a host and a port", config.Advertise)
		}
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.close = sync.OnceValue(b.shutDown)
	return b, nil
}

// recover opens everything in the data directory, or nothing.
func (b *Broker) recover() error {
	err := b.openData()
	if partition.IsDamage(err) {
		return fmt.Errorf("%w; %w: restore it from a backup, or run `kanon salvage --data-dir %s` to recover what is intact", err, ErrDamaged, b.config.Dir)
	}
	return err
}

func (b *Broker) openData() (err error) {
	b.clusterID, err = prepareDir(b.env, b.config.Dir)
	if err != nil {
		return err
	}
	if err := checkNoSalvageIsUnfinished(b.env.FS, b.config.Dir); err != nil {
		return err
	}
	return b.openLogs()
}

// openLogs opens the journal, the topics and the coordinators, in that order.
func (b *Broker) openLogs() (err error) {
	defer func() {
		if err != nil {
			b.closeLogs()
		}
	}()
	b.env.Watermarks, err = watermark.Open(b.env.FS, b.config.Dir)
	if err != nil {
		return err
	}
	var state journal.State
	b.journal, state, err = journal.Open(b.env, filepath.Join(b.config.Dir, journalName), b.settings.JournalSegmentBytes)
	if err != nil {
		return err
	}
	b.topics, err = catalog.Open(b.env, filepath.Join(b.config.Dir, topicsName), b.journal, state, b.settings)
	if err != nil {
		return err
	}
	err = b.checkTopics()
	if err != nil {
		return err
	}
	err = b.env.Watermarks.FinishRecovery()
	if err != nil {
		return err
	}
	return b.openCoordinators(state)
}

func (b *Broker) openCoordinators(state journal.State) (err error) {
	b.groups, err = group.Open(b.env, b.journal, state, b.topics, b.settings)
	if err != nil {
		return err
	}
	b.transactions, err = txn.Open(b.env, b.journal, state, b.topics, b.groups, b.settings)
	if err != nil {
		b.groups.Close()
		return err
	}
	err = b.transactions.Sweep()
	if err != nil {
		b.env.Logger.Error("some transactions cannot be finished yet", "error", err)
	}
	return nil
}

// checkTopics reads the protected topics in full, so that damage to them stops the start.
func (b *Broker) checkTopics() error {
	for _, t := range b.topics.All() {
		if b.protected(t.Name) {
			for _, log := range t.Logs {
				if err := log.Scan(func(batch.Batch) error { return nil }); err != nil {
					return err
				}
			}
		} else if t.Settings.Validates() && b.config.Validator == nil {
			b.env.Logger.Warn("a topic asks for validation, and refuses records since there is no schema registry", "topic", t.Name)
		}
	}
	return nil
}

func (b *Broker) protected(topic string) bool {
	return slices.ContainsFunc(b.config.ProtectedTopics, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return topic == pattern || isPrefix && strings.HasPrefix(topic, prefix)
	})
}

// WriteFailure returns why records cannot be written to a topic now, as on a full
// disk or after a failed fsync, or nil. It is meant for health checks: it turns to
// nil once the disk has room again, without waiting for another write.
func (b *Broker) WriteFailure(topic string) error {
	failure := b.journal.Log.WriteFailure()
	if t := b.topics.Get(topic); t != nil {
		for _, log := range t.Logs {
			failure = cmp.Or(failure, log.WriteFailure())
		}
	}
	return failure
}

// start runs a task that Close waits for, unless Close has begun.
func (b *Broker) start(task func()) bool {
	b.starting.Lock()
	defer b.starting.Unlock()
	if b.ctx.Err() != nil {
		return false
	}
	b.tasks.Go(task)
	return true
}

// Serve answers the clients that connect to listener, which may be a TLS one,
// and closes it. After Close it returns nil.
func (b *Broker) Serve(listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(b.ctx, func() { listener.Close() })()
	for {
		socket, err := listener.Accept()
		if err == nil {
			b.admit(socket)
			continue
		}
		if b.ctx.Err() != nil {
			return nil
		}
		// Running out of file descriptors is transient.
		if transient, ok := errors.AsType[temporaryError](err); !ok || !transient.Temporary() {
			return err
		}
		b.env.Logger.Warn("the broker cannot accept a connection", "error", err)
		time.Sleep(250 * time.Millisecond)
	}
}

type temporaryError interface {
	error
	Temporary() bool
}

func (b *Broker) admit(socket net.Conn) {
	connections := b.connections.Add(1)
	admitted := false
	if connections <= int64(b.settings.MaxConnections) {
		admitted = b.start(func() {
			defer b.connections.Add(-1)
			newConn(b, socket, false).serve()
		})
	}
	if !admitted {
		b.connections.Add(-1)
		b.env.Logger.Debug("refusing a connection beyond max.connections", "client", socket.RemoteAddr())
		socket.Close()
	}
}

// Dial connects in process, whatever the address, and fits franz-go's kgo.Dialer.
// The connection needs no authentication and may do anything, also to the
// protected topics.
func (b *Broker) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	client, server := net.Pipe()
	started := b.start(newConn(b, server, true).serve)
	if !started {
		return nil, fmt.Errorf("the broker has stopped: %w", net.ErrClosed)
	}
	return client, nil
}

// Close drops all connections, makes every record durable, and unlocks the data
// directory.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) shutDown() error {
	b.starting.Lock()
	b.stop()
	b.starting.Unlock()
	b.tasks.Wait()
	b.groups.Close()
	err := b.checkpoint(0)
	b.closeLogs()
	if b.lock != nil {
		err = errors.Join(err, b.lock.Close())
	}
	return err
}

// closeLogs closes whatever openLogs has opened.
func (b *Broker) closeLogs() {
	if b.topics != nil {
		b.topics.Close()
	}
	if b.journal != nil {
		b.journal.Log.Close()
	}
	if b.env.Watermarks != nil {
		b.env.Watermarks.Close()
	}
}
