package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// newClient returns a client for connections and encoding only. The store
// sends the protocol's requests itself: a producer library splits batches and
// recovers from fencing by raising its epoch, and a consumer hides aborted records.
func newClient(config Config) (*kgo.Client, error) {
	// Later versions change how transactions work, or how replies are laid out.
	versions := kversion.Stable()
	for key, version := range map[kmsg.Key]int16{
		kmsg.Produce: 9, kmsg.Fetch: 13, kmsg.ListOffsets: 7, kmsg.FindCoordinator: 3,
		kmsg.InitProducerID: 4, kmsg.AddPartitionsToTxn: 3, kmsg.EndTxn: 3,
	} {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	return kgo.NewClient(slices.Concat(
		[]kgo.Opt{kgo.ClientID("kanon"), kgo.RequestTimeoutOverhead(min(max(config.WriteTimeout, 2*time.Second), time.Minute))},
		config.Client,
		[]kgo.Opt{kgo.MaxVersions(versions), kgo.RequestRetries(0), kgo.DisableClientMetrics()},
	)...)
}

// route reaches the broker that has some role, and looks it up again after
// a failure that may mean that the role has moved.
type route struct {
	client *kgo.Client
	find   func(context.Context) (node int32, err error)
	broker atomic.Pointer[kgo.Broker]
}

func (r *route) target(ctx context.Context) (*kgo.Broker, error) {
	if broker := r.broker.Load(); broker != nil {
		return broker, nil
	}
	node, err := r.find(ctx)
	if err != nil {
		return nil, err
	}
	broker := r.client.Broker(int(node))
	r.broker.Store(broker)
	return broker, nil
}

// ask sends one request. code finds the error code in the reply.
func ask[Response kmsg.Response](ctx context.Context, r *route, request kmsg.Request, code func(Response) int16) (Response, error) {
	var response Response
	broker, err := r.target(ctx)
	if err != nil {
		return response, err
	}
	untyped, err := broker.Request(ctx, request)
	if err == nil {
		response = untyped.(Response)
		err = kerr.ErrorForCode(code(response))
	}
	if err != nil && retryable(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
		r.broker.Store(nil)
	}
	return response, err
}

// The kinds of coordinator.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func coordinatorRoute(client *kgo.Client, kind int8, key string) *route {
	return &route{client: client, find: func(ctx context.Context) (int32, error) {
		request := kmsg.NewPtrFindCoordinatorRequest()
		request.CoordinatorType, request.CoordinatorKey = kind, key
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return 0, err
		}
		return response.NodeID, kerr.ErrorForCode(response.ErrorCode)
	}}
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// retryable reports whether the same request may succeed if it is sent again.
func retryable(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable || refusal == kerr.ConcurrentTransactions
	}
	return !isAny(err, errTopicLost, errDisk, kgo.ErrClientClosed)
}

// retry calls attempt until it succeeds, fails for good or ctx ends. If ctx
// ends, it returns the last failure that was not a timeout, as that names the cause.
func retry(ctx context.Context, attempt func() error) error {
	var cause error = noAnswerError{}
	for pause := time.Millisecond; ; pause = min(2*pause, maxRetryPause) {
		err := attempt()
		if err == nil || !retryable(err) {
			return err
		}
		if !isAny(err, context.DeadlineExceeded, context.Canceled) {
			cause = err
		}
		sleep(ctx, pause)
		if ctx.Err() != nil {
			return cause
		}
	}
}

// errDisk is a storage error of the bundled broker, which has no replica to take over.
var errDisk = errors.New("the bundled broker cannot write to its data directory; the log has the cause")

const maxRetryPause = 100 * time.Millisecond

// noAnswerError is a timeout, worded for an operator.
type noAnswerError struct{}

func (noAnswerError) Error() string { return "no answer from Kafka in time" }
func (noAnswerError) Unwrap() error { return context.DeadlineExceeded }

// asNoAnswer replaces "context deadline exceeded" with words that name Kafka.
func asNoAnswer(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return noAnswerError{}
	}
	return err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func millis(d time.Duration) int32 { return int32(min(d, 24*time.Hour).Milliseconds()) }

// errTopicLost is wrapped by every finding that the topic no longer holds
// what this node has read from it.
var errTopicLost = errors.New("before any restart, save this node's schemas with 'kanon backup' and restore them")

func lost(topic, how string) error {
	return fmt.Errorf("topic %s %s; %w", topic, how, errTopicLost)
}
