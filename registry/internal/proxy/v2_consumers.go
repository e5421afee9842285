package proxy

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

const (
	// maxMinBytes is Confluent's bound on fetch.min.bytes.
	maxMinBytes = 10_000_000
	// maxWait is the longest that a read may be made to last.
	maxWait = time.Minute
	// maxNameBytes bounds the name of a group or an instance, and a topic pattern.
	maxNameBytes = 1000
	// patternTimeout bounds the match of a pattern against one topic's name.
	patternTimeout = 100 * time.Millisecond
)

func createInstance(c *call) (any, error) {
	i, config, err := c.readInstanceSettings()
	if hasCode(err, codeBadMinBytes) {
		return httpd.Response{Status: http.StatusUnprocessableEntity, Answer: httpd.RefusalOf(err)}, nil
	}
	if err != nil {
		return nil, err
	}
	if err := c.requireOwnGroup(); err != nil {
		return nil, err
	}
	config.Group, config.Mark, config.Budget, config.Logger = i.key.group, i.owner, c.budget, c.config.Logger
	config.Kafka = slices.Concat(c.config.Consumer(c.user()), c.config.consumerOptions, []kgo.Opt{kgo.ClientID(i.owner + i.key.name)})
	if i.Consumer, err = consumer.New(config); err != nil {
		return nil, err
	}
	if err := c.instances.add(i); err != nil {
		_ = i.close() // It has nothing to commit.
		return nil, err
	}
	uri := c.baseURL() + "/consumers/" + url.PathEscape(i.key.group) + "/instances/" + url.PathEscape(i.key.name)
	return object{"instance_id": i.key.name, "base_uri": uri}, nil
}

func (c *call) readInstanceSettings() (*instance, consumer.Config, error) {
	var id, name string
	formatName, reset, autoCommit := "binary", string(c.config.reset), c.config.autoCommit
	wait, minBytes := c.config.readWait.Milliseconds(), c.config.readMinBytes
	var err error
	if !isBlank(c.Body) {
		err = readBody(c.Body, func(*body) []field {
			return []field{
				{"name", &name}, {"id", &id}, {"format", &formatName}, {"auto.offset.reset", &reset},
				{"auto.commit.enable", &autoCommit}, {"enable.auto.commit", &autoCommit},
				{"consumer.request.timeout.ms", &wait}, {"requestWaitMs", &wait}, {"fetch.min.bytes", &minBytes}, {"responseMinBytes", &minBytes},
			}
		})
	}
	i := &instance{
		key:   instanceKey{c.Var("group"), cmp.Or(id, name, "rest-consumer-"+c.config.instanceTag+strings.ToLower(rand.Text()))},
		owner: c.ownerMark(), format: format(strings.ToLower(formatName)),
		longestWait: time.Duration(min(max(wait, 1), maxWait.Milliseconds())) * time.Millisecond, minBytes: minBytes,
	}
	config := consumer.Config{Reset: consumer.Reset(strings.ToLower(reset)), AutoCommit: autoCommit, SessionTimeout: c.config.sessionTimeout}
	switch {
	case err != nil:
	case !slices.Contains(v2Formats, i.format):
		err = refuse(http.StatusUnprocessableEntity, "The format must be one of %v, not %.100q.", v2Formats, formatName)
	case !config.Reset.Valid():
		err = refuse(codeBadSetting, "auto.offset.reset must be latest, earliest or none, not %.100q.", reset)
	case minBytes < -1 || minBytes > maxMinBytes:
		err = refuse(codeBadMinBytes, "fetch.min.bytes must be from -1 to %d.", maxMinBytes)
	case len(i.key.group) > maxNameBytes || len(i.key.name) > maxNameBytes:
		err = refuse(codeBadSetting, "The name of a group or an instance may have %d bytes.", maxNameBytes)
	case i.format.hasSchema():
		err = c.requireRegistry()
	}
	return i, config, err
}

// onInstance makes the handler of a route under an instance's base_uri.
func onInstance(handle func(*call, *instance) (any, error)) func(*call) (any, error) {
	return func(c *call) (any, error) {
		i, err := c.instances.take(instanceKey{c.Var("group"), c.Var("instance")}, c.ownerMark())
		if err != nil {
			return nil, err
		}
		defer c.instances.giveBack(i)
		answer, err := handle(c, i)
		return answer, c.consumerError(i, err)
	}
}

func (c *call) consumerError(i *instance, err error) error {
	if state, ok := errors.AsType[consumer.StateError](err); ok {
		return refuse(codeWrongState, "The instance %q cannot do this now: %s.", i.key.name, state)
	}
	if errors.Is(err, consumer.ErrClosed) {
		return c.instances.missing(i.key)
	}
	return c.fetchError(err)
}

func (p *Proxy) fetchError(err error) error {
	if errors.Is(err, consumer.ErrBudget) {
		return refuse(registry.CodeOverloaded, "The records that wait for their readers fill the limit of %d bytes (proxy-max-buffered-bytes); try again shortly.", p.config.MaxBufferedBytes)
	}
	return kafkaError(err)
}

func deleteInstance(c *call, i *instance) (any, error) { return nil, c.instances.remove(i) }

func subscribe(c *call, i *instance) (any, error) {
	var topics []string
	var pattern string
	err := readBody(c.Body, func(b *body) []field {
		return []field{{"topic_pattern", &pattern}, {"topics", b.list(func() error {
			topics = append(topics, "")
			return b.value(&topics[len(topics)-1])
		})}}
	})
	if err != nil {
		return nil, err
	}
	if len(topics) == 0 && pattern == "" {
		return nil, i.Unsubscribe(c.ctx())
	}
	if err := c.requireOwnGroup(); err != nil {
		return nil, err
	}
	if len(topics) == 0 {
		matches, err := c.topicMatcher(pattern)
		if err != nil {
			return nil, err
		}
		return nil, i.SubscribeMatching(c.ctx(), matches)
	}
	for _, topic := range topics {
		if !legalTopicName.MatchString(topic) {
			return nil, refuse(codeBadPayload, "%.300q cannot be the name of a topic.", topic)
		}
		if err := c.requireTopic(registry.Read, topic); err != nil {
			return nil, err
		}
	}
	return nil, i.Subscribe(c.ctx(), topics)
}

// topicMatcher matches whole names, in Java's syntax with its look-arounds, among
// the topics that the caller may read now. It leaves out the registry's own.
func (c *call) topicMatcher(pattern string) (func(topic string) bool, error) {
	_, err := regexp2.Compile(pattern, regexp2.None)
	if len(pattern) > maxNameBytes {
		err = errors.New("it is too long")
	}
	if err != nil {
		return nil, refuse(codeBadSetting, "The topic_pattern cannot be used: %v.", err)
	}
	whole, err := regexp2.Compile(`\A(?:`+pattern+`)\z`, regexp2.None)
	if err != nil {
		return nil, refuse(codeBadSetting, "The topic_pattern cannot be used: %v.", err)
	}
	whole.MatchTimeout = patternTimeout
	proxy, authority, principal, tooSlow := c.Proxy, c.config.Auth, c.Principal, false
	return func(topic string) bool {
		if tooSlow || proxy.isOwnTopic(topic) || !authority.AllowsTopic(principal, registry.Read, topic) {
			return false
		}
		matched, err := whole.MatchString(topic)
		if err != nil {
			tooSlow = true
			proxy.config.Logger.Warn("a topic_pattern takes too long, and now matches nothing", "pattern", pattern)
		}
		return matched
	}, nil
}

func getSubscription(c *call, i *instance) (any, error) {
	topics, err := i.Subscription(c.ctx())
	return object{"topics": append([]string{}, topics...)}, err
}

func unsubscribe(c *call, i *instance) (any, error) { return nil, i.Unsubscribe(c.ctx()) }

// partitionList returns the target for an array of objects that each name a
// partition which the caller may read. more adds to their fields, and each is called after each.
func (c *call) partitionList(b *body, each func(consumer.Partition) error, more ...field) func() error {
	return b.list(func() error {
		p := consumer.Partition{Index: -1}
		if err := b.object(append(more, field{"topic", &p.Topic}, field{"partition", &p.Index})...); err != nil {
			return err
		}
		if !legalTopicName.MatchString(p.Topic) || p.Index < 0 {
			return refuse(http.StatusUnprocessableEntity, "Each entry needs a topic and a partition of 0 or more.")
		}
		if err := c.requireTopic(registry.Read, p.Topic); err != nil {
			return err
		}
		return each(p)
	})
}

func (c *call) readPartitions() (partitions []consumer.Partition, err error) {
	err = readBody(c.Body, func(b *body) []field {
		return []field{{"partitions", c.partitionList(b, func(p consumer.Partition) error {
			partitions = append(partitions, p)
			return nil
		})}}
	})
	return partitions, err
}

// offsetList is partitionList for entries with an offset, which must be least or more.
func (c *call) offsetList(b *body, least int64, offsets *[]consumer.Offset) func() error {
	const absent = math.MinInt64
	entry := consumer.Offset{Offset: absent}
	return c.partitionList(b, func(p consumer.Partition) error {
		if entry.Offset < least || entry.Offset == math.MaxInt64 {
			return refuse(http.StatusUnprocessableEntity, "The entry for %v needs an offset of %d or more.", p, least)
		}
		entry.Partition = p
		*offsets = append(*offsets, entry)
		entry = consumer.Offset{Offset: absent}
		return nil
	}, field{"offset", &entry.Offset}, field{"metadata", &entry.Metadata})
}

func assign(c *call, i *instance) (any, error) {
	partitions, err := c.readPartitions()
	if err != nil {
		return nil, err
	}
	if err := c.requireOwnGroup(); err != nil {
		return nil, err
	}
	return nil, i.Assign(c.ctx(), partitions)
}

func getAssignment(_ *call, i *instance) (any, error) {
	return object{"partitions": append([]consumer.Partition{}, i.Assignment()...)}, nil
}

// commit takes the offset of the last record that was handled. Kafka stores that of the next.
func commit(c *call, i *instance) (any, error) {
	var offsets []consumer.Offset
	named := false
	if !isBlank(c.Body) {
		err := readBody(c.Body, func(b *body) []field {
			return []field{{"offsets", func() error {
				named = true
				return c.offsetList(b, -1, &offsets)()
			}}}
		})
		if err != nil {
			return nil, err
		}
	}
	if !named {
		return []object{}, i.CommitDelivered(c.ctx())
	}
	if err := c.requireOwnGroup(); err != nil {
		return nil, err
	}
	for n := range offsets {
		offsets[n].Offset++
	}
	return []object{}, i.Commit(c.ctx(), offsets)
}

// getCommitted takes a body, as Confluent does. As many HTTP clients cannot send
// one with a GET, none stands for the instance's own partitions.
func getCommitted(c *call, i *instance) (_ any, err error) {
	partitions := i.Assignment()
	if !isBlank(c.Body) {
		if partitions, err = c.readPartitions(); err != nil {
			return nil, err
		}
	}
	offsets, err := i.Committed(c.ctx(), partitions)
	return object{"offsets": offsets}, err
}

func seek(c *call, i *instance) (any, error) {
	targets := map[consumer.Partition]consumer.Target{}
	var offsets []consumer.Offset
	var timestamp raw
	err := readBody(c.Body, func(b *body) []field {
		readTime := func(p consumer.Partition) error {
			at, err := readTimestamp(timestamp, time.Second)
			if err == nil && at.IsZero() {
				err = refuse(http.StatusUnprocessableEntity, "The entry for %v needs a timestamp.", p)
			}
			targets[p], timestamp = consumer.Target{Time: at}, nil
			return err
		}
		return []field{{"offsets", c.offsetList(b, 0, &offsets)}, {"timestamps", c.partitionList(b, readTime, field{"timestamp", &timestamp}, field{"metadata", new(string)})}}
	})
	if err != nil {
		return nil, err
	}
	for _, offset := range offsets {
		targets[offset.Partition] = consumer.Target{Offset: offset.Offset}
	}
	return nil, i.Seek(c.ctx(), targets)
}

// seekTo makes the handler that moves the named partitions, or else all, to one end.
func seekTo(target consumer.Target) func(*call, *instance) (any, error) {
	return func(c *call, i *instance) (any, error) {
		partitions, err := c.readPartitions()
		if err != nil {
			return nil, err
		}
		if len(partitions) == 0 {
			partitions = i.Assignment()
		}
		targets := map[consumer.Partition]consumer.Target{}
		for _, p := range partitions {
			targets[p] = target
		}
		return nil, i.Seek(c.ctx(), targets)
	}
}
