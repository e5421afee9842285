package encryption

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
)

const (
	// keptVersions bounds the keys, and apart from them the failures, of one rule.
	keptVersions = 1000
	// failureTTL keeps a reader that lacks a key from asking for it with every record.
	failureTTL = 2 * time.Second
	// retryAfter is how long a key stays in use after it could not be renewed.
	retryAfter = time.Minute
)

// keyring holds the data keys of one rule, for one subject and direction.
type keyring struct {
	source  Source
	wrapper Wrapper
	// kek is what the rule says of its KEK, and id names its data key but for the version.
	kek     keyset.KEK
	id      keyset.DEKID
	writing bool
	// expiryDays and cacheTTL are 0 for keys that last for ever.
	expiryDays  int64
	cacheTTL    time.Duration
	passThrough bool
	// topics, if not nil, holds the keys of the topic's own subject, for a reader whose
	// rule runs for another. A producer may have used either.
	topics *keyring

	// last spares nearly every record the lock of keys.
	last     atomic.Pointer[dataKey]
	keys     *lru.Cache[int, *dataKey]
	failures *lru.Cache[int, failure]
	flights  singleflight.Group
}

// dataKey is a key that is ready for use. It does not change.
type dataKey struct {
	sealer
	id keyset.DEKID
	// asked is the version under which it is kept, which may be keyset.Latest.
	asked int
	// renewAt is when to ask the registry again, or zero for never.
	renewAt time.Time
}

func (k *dataKey) current() bool { return k.renewAt.IsZero() || time.Until(k.renewAt) > 0 }

type failure struct {
	err   error
	until time.Time
}

func newKeyring(c *rules.Context, source Source, drivers []kms.Driver) (*keyring, error) {
	r := &keyring{
		source: source, wrapper: Wrapper{Drivers: drivers, Settings: settingsOf(c)}, writing: c.Mode == rules.Write,
		kek: keyset.KEK{Name: c.Param(keyset.ParamKEKName), KMSType: c.Param(keyset.ParamKMSType), KMSKeyID: c.Param(keyset.ParamKMSKeyID)},
	}
	if err := keyset.CheckName(r.kek.Name); err != nil {
		return nil, fmt.Errorf("the parameter %s: %w", keyset.ParamKEKName, err)
	}
	algorithm, err := keyset.ParseAlgorithm(c.Param(keyset.ParamAlgorithm))
	if err != nil {
		return nil, fmt.Errorf("the parameter %s: %w", keyset.ParamAlgorithm, err)
	}
	r.id = keyset.DEKID{KEK: r.kek.Name, Subject: c.Subject, Algorithm: algorithm}

	r.expiryDays, err = strconv.ParseInt(cmp.Or(c.Param(keyset.ParamExpiryDays), "0"), 10, 32)
	if err != nil || r.expiryDays < 0 {
		return nil, fmt.Errorf("the parameter %s must be a number of days, not %q", keyset.ParamExpiryDays, c.Param(keyset.ParamExpiryDays))
	}
	seconds, err := strconv.ParseInt(cmp.Or(c.Setting("cache.expiry.secs"), "-1"), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("the setting cache.expiry.secs must be a number of seconds, not %q", c.Setting("cache.expiry.secs"))
	}
	if seconds >= 0 {
		r.cacheTTL = max(time.Duration(seconds)*time.Second, time.Nanosecond)
	}
	r.passThrough = !r.writing && strings.EqualFold(c.Setting("encrypt.nonshared.kek.passthrough"), "true")

	// These fail only for a size below 1.
	r.keys, _ = lru.New[int, *dataKey](keptVersions)
	r.failures, _ = lru.New[int, failure](keptVersions)
	if c.TopicSubject != "" {
		own := *c
		own.Subject, own.TopicSubject = c.TopicSubject, ""
		r.topics, err = newKeyring(&own, source, drivers)
	}
	return r, err
}

// settingsOf returns the settings that apply to a rule, under their plain names.
func settingsOf(c *rules.Context) map[string]string {
	settings := map[string]string{}
	for property := range c.Settings {
		name := property
		if strings.HasPrefix(property, "rule.") {
			_, name, _ = strings.Cut(property, ".param.")
		}
		if value := c.Setting(name); value != "" {
			settings[name] = value
		}
	}
	return settings
}

func (r *keyring) rotates() bool { return r.expiryDays > 0 }

// key returns a version of the data key. All callers that miss the same version
// share one fetch, which outlives those that give up.
func (r *keyring) key(ctx context.Context, version int) (*dataKey, error) {
	if key := r.last.Load(); key != nil && key.asked == version && key.current() {
		return key, nil
	}
	if key, err := r.kept(version); key != nil || err != nil {
		return key, err
	}
	flight := r.flights.DoChan(strconv.Itoa(version), func() (any, error) {
		if key, err := r.kept(version); key != nil || err != nil {
			return key, err
		}
		return r.renew(context.WithoutCancel(ctx), version)
	})
	select {
	case result := <-flight:
		return result.Val.(*dataKey), result.Err
	case <-ctx.Done():
		return nil, unavailable(fmt.Errorf("waiting for %s: %w", r.id, ctx.Err()))
	}
}

// kept returns a current key, a recent failure, or neither.
func (r *keyring) kept(version int) (*dataKey, error) {
	if key, ok := r.keys.Get(version); ok && key.current() {
		r.last.Store(key)
		return key, nil
	}
	if recent, ok := r.failures.Get(version); ok && time.Until(recent.until) > 0 {
		return nil, recent.err
	}
	return nil, nil
}

// renew fetches a key and keeps the outcome. An outage is never remembered, and
// does not end the use of a key that is already here.
func (r *keyring) renew(ctx context.Context, version int) (*dataKey, error) {
	key, err := r.fetch(ctx, version)
	earlier, known := r.keys.Peek(version)
	outage := errors.Is(err, serde.ErrUnavailable)
	switch {
	case outage && known:
		key = &dataKey{earlier.sealer, earlier.id, version, time.Now().Add(retryAfter)}
	case outage:
		return nil, err
	case err != nil:
		r.keys.Remove(version)
		r.failures.Add(version, failure{err, time.Now().Add(failureTTL)})
		return nil, err
	}
	r.keys.Add(version, key)
	r.last.Store(key)
	return key, nil
}

// renewalTime says until when a key that was just fetched may be used.
func (r *keyring) renewalTime(dek keyset.DEK) (at time.Time) {
	if r.writing && r.rotates() {
		at = r.expiry(dek)
		if time.Until(at) <= 0 {
			// The key has expired, and its successor could not be made.
			at = time.Now().Add(retryAfter)
		}
	}
	if r.cacheTTL > 0 && (at.IsZero() || time.Until(at) > r.cacheTTL) {
		at = time.Now().Add(r.cacheTTL)
	}
	return at
}

func (r *keyring) expiry(dek keyset.DEK) time.Time {
	const day = 24 * 60 * 60 * 1000
	return time.UnixMilli(dek.Timestamp + r.expiryDays*day)
}
