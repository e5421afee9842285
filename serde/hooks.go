package serde

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// Hooks tell a program what its [Client] does. Any of them may be nil. They are
// called concurrently and must not block. None is called for a record whose topic
// and schema have been seen, so they cost a warm call nothing.
type Hooks struct {
	// Request is called after each attempt to reach the registry.
	Request func(Attempt)
	// Retry is called before the client waits and then repeats a failed attempt.
	Retry func(failed Attempt, wait time.Duration)
	// Failover is called when the client gives up on one URL and turns to the next.
	Failover func(from, to string)
	// CacheMiss is called when a schema is not in the cache and must be fetched.
	// What describes it, as in "reading schema 7".
	CacheMiss func(what string)
	// Stale is called when a topic goes on with a latest version that is older than
	// [LatestTTL], because the registry failed with err.
	Stale func(topic string, err error)
	// Undeclared is called when [DeclareReader] has failed for a subject.
	Undeclared func(subject string, err error)
}

// Attempt describes one request to one URL of the registry.
type Attempt struct {
	// URL is the registry's, without credentials. Path follows it, with any query.
	Method, URL, Path string
	// Status is that of the answer. If there was none, it is 0 and Err says why.
	Status int
	Err    error
	// Duration runs until the answer's headers have arrived.
	Duration time.Duration
}

// Reason says in a few words how the attempt ended.
func (a Attempt) Reason() string {
	if a.Err != nil {
		return a.Err.Error()
	}
	return fmt.Sprint(a.Status, " ", http.StatusText(a.Status))
}

// Observe adds hooks to a client. It may be given more than once.
func Observe(hooks Hooks) ClientOption {
	return func(c *clientConfig) { c.observers = append(c.observers, hooks) }
}

// Logger adds hooks that write to a log. Retries, failovers and stale versions are
// warnings, and requests and cache misses have the level Debug.
func Logger(log *slog.Logger) ClientOption {
	return Observe(Hooks{
		Request: func(a Attempt) {
			log.Debug("schema registry request", "method", a.Method, "url", a.URL+a.Path, "result", a.Reason(), "duration", a.Duration)
		},
		Retry: func(a Attempt, wait time.Duration) {
			log.Warn("retrying a schema registry request", "method", a.Method, "url", a.URL+a.Path, "result", a.Reason(), "wait", wait)
		},
		Failover:   func(from, to string) { log.Warn("turning to another schema registry", "from", from, "to", to) },
		CacheMiss:  func(what string) { log.Debug("schema cache miss", "what", what) },
		Undeclared: func(subject string, err error) { logUndeclared(log, subject, err) },
		Stale: func(topic string, err error) {
			log.Warn("using a stale latest version", "topic", topic, "error", err)
		},
	})
}

// observers calls the hooks of every Observe option.
type observers []Hooks

func (o observers) request(a Attempt) {
	for _, hooks := range o {
		if hooks.Request != nil {
			hooks.Request(a)
		}
	}
}

func (o observers) retry(a Attempt, wait time.Duration) {
	for _, hooks := range o {
		if hooks.Retry != nil {
			hooks.Retry(a, wait)
		}
	}
}

func (o observers) failover(from, to string) {
	for _, hooks := range o {
		if hooks.Failover != nil {
			hooks.Failover(from, to)
		}
	}
}

func (o observers) cacheMiss(what string) {
	for _, hooks := range o {
		if hooks.CacheMiss != nil {
			hooks.CacheMiss(what)
		}
	}
}

func (o observers) stale(topic string, err error) {
	for _, hooks := range o {
		if hooks.Stale != nil {
			hooks.Stale(topic, err)
		}
	}
}
