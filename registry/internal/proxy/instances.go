package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// closeTimeout bounds an instance's last commit and its leaving of the group.
const closeTimeout = 10 * time.Second

type instanceKey struct{ group, name string }

// instance is a consumer that a caller has made.
type instance struct {
	*consumer.Consumer
	key instanceKey
	// owner is the caller's ownerMark.
	owner  string
	format format
	// A read lasts at most longestWait, and ends early once it holds more than minBytes.
	longestWait time.Duration
	minBytes    int64

	// The table's lock guards these.
	callsUnderWay int
	lastCall      time.Time
	expiry        *time.Timer
}

// instanceTable holds this node's instances, and closes those that nobody calls.
type instanceTable struct {
	limit   int
	timeout time.Duration
	logger  *slog.Logger

	mu        sync.Mutex
	instances map[instanceKey]*instance
	// expiring counts the instances that are being closed for their timeout.
	expiring sync.WaitGroup
}

// add takes over a new instance, unless it returns an error.
func (t *instanceTable) add(i *instance) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// An instance that has not joined or committed yet has left no mark in Kafka.
	for key, other := range t.instances {
		if key.group == i.key.group && other.owner != i.owner {
			return foreignGroup(key.group)
		}
	}
	if t.instances[i.key] != nil {
		return refuse(codeInstanceExists, "The group %q already has an instance %q.", i.key.group, i.key.name)
	}
	if len(t.instances) >= t.limit {
		return refuse(http.StatusTooManyRequests, "This node has its limit of %d consumer instances (proxy-max-instances); delete those that are done.", t.limit)
	}
	t.instances[i.key] = i
	i.lastCall = time.Now()
	i.expiry = time.AfterFunc(t.timeout, func() { t.expire(i) })
	return nil
}

// take finds an owner's instance, which does not expire until it is given back.
// Another's instance looks like none.
func (t *instanceTable) take(key instanceKey, owner string) (*instance, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := t.instances[key]
	if i == nil || i.owner != owner {
		return nil, t.missing(key)
	}
	i.callsUnderWay++
	return i, nil
}

func (t *instanceTable) missing(key instanceKey) error {
	return refuse(codeNoInstance, "This node has no instance %q of yours in the group %q. An instance lives on the node that its base_uri names, "+
		"until it is deleted, has had no call for %v, or the node restarts.", key.name, key.group, t.timeout)
}

func (t *instanceTable) giveBack(i *instance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i.callsUnderWay--
	i.lastCall = time.Now()
}

func (t *instanceTable) expire(i *instance) {
	t.mu.Lock()
	left := t.timeout - time.Since(i.lastCall)
	if i.callsUnderWay > 0 {
		left = t.timeout
	}
	present := t.instances[i.key] == i
	expired := present && left <= 0
	if expired {
		delete(t.instances, i.key)
		t.expiring.Add(1)
	} else if present {
		i.expiry.Reset(left)
	}
	t.mu.Unlock()

	if expired {
		defer t.expiring.Done()
		t.logger.Info("a consumer instance has expired", "group", i.key.group, "instance", i.key.name)
		t.closeQuietly(i)
	}
}

// remove closes an instance. Its error is that of the last commit.
func (t *instanceTable) remove(i *instance) error {
	t.mu.Lock()
	present := t.instances[i.key] == i
	if present {
		delete(t.instances, i.key)
		i.expiry.Stop()
	}
	t.mu.Unlock()
	if !present {
		return t.missing(i.key)
	}
	return i.close()
}

func (i *instance) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return i.Close(ctx)
}

func (t *instanceTable) closeQuietly(i *instance) {
	if err := i.close(); err != nil {
		t.logger.Warn("the last commit of a consumer instance failed", "group", i.key.group, "instance", i.key.name, "reason", err)
	}
}

func (t *instanceTable) count() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return int64(len(t.instances))
}

// close closes every instance, and takes no more.
func (t *instanceTable) close() {
	t.mu.Lock()
	for key, i := range t.instances {
		delete(t.instances, key)
		i.expiry.Stop()
		t.expiring.Go(func() { t.closeQuietly(i) })
	}
	t.limit = 0
	t.mu.Unlock()
	t.expiring.Wait()
}
