package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// followBeat is how often a stream says where it is, and looks for new partitions.
const followBeat = 5 * time.Second

var followFormats = append([]format{formatAuto, formatString}, v2Formats...)

// follower sends a topic's records as server-sent events. It is in no group and
// keeps nothing: each event's ID holds the next offset of every partition, so any
// node can resume from it.
type follower struct {
	*printer
	topic   string
	topicID consumer.TopicID
	// next holds the offset of each partition's next record.
	next    []int64
	fetcher *consumer.Fetcher
	event   []byte
}

func followTopic(c *call) (any, error) {
	f := &follower{printer: c.newPrinter(cmp.Or(format(c.Query("format")), formatAuto)), topic: c.Var("topic")}
	if !slices.Contains(followFormats, f.format) {
		return nil, refuse(http.StatusBadRequest, "The format must be one of %v.", followFormats)
	}
	topic, err := c.topic()
	if err != nil {
		return nil, err
	}
	if err := f.setFilter(c.Query("filter")); err != nil {
		return nil, err
	}
	f.topicID = topic.TopicID
	if err := f.start(len(topic.Partitions)); err != nil {
		return nil, err
	}
	c.Header().Set("Cache-Control", "no-store")
	return c.stream(f.run)
}

func (f *follower) setFilter(expression string) (err error) {
	if expression == "" {
		return nil
	}
	if f.format != formatAuto && !f.format.hasSchema() {
		return refuse(http.StatusBadRequest, "A filter needs values with a schema, so the format cannot be %s.", f.format)
	}
	if f.filter, err = celexpr.NewFilter(expression); err != nil {
		return withCause(http.StatusBadRequest, err)
	}
	return f.call.requireRegistry()
}

// start finds the first offsets: those of the last event that the client got, or else what "from" says.
func (f *follower) start(partitions int) error {
	c := f.call
	if id := cmp.Or(c.Request.Header.Get("Last-Event-ID"), c.Query("lastEventId")); id != "" {
		for text := range strings.SplitSeq(id, ",") {
			offset, err := strconv.ParseInt(text, 10, 64)
			if err != nil || offset < 0 || len(f.next) == partitions {
				return refuse(http.StatusBadRequest, "The last event's ID must list at most %d offsets, one for each partition of the topic.", partitions)
			}
			f.next = append(f.next, offset)
		}
		return f.extend(partitions, consumer.Beginning)
	}
	switch from := c.Query("from"); from {
	case "", "latest":
		return f.extend(partitions, consumer.End)
	case "earliest":
		return f.extend(partitions, consumer.Beginning)
	default:
		since, err := readTimestamp(raw(from), time.Millisecond)
		if err != nil {
			return at(err, "from is neither latest nor earliest")
		}
		return f.extend(partitions, consumer.Target{Time: since})
	}
}

// extend gives the partitions that have no offset yet that of the target.
func (f *follower) extend(partitions int, target consumer.Target) error {
	targets := map[consumer.Partition]consumer.Target{}
	for index := len(f.next); index < partitions; index++ {
		targets[f.partition(index)] = target
	}
	offsets, err := consumer.Locate(f.call.ctx(), f.call.admin(), targets)
	for err == nil && len(f.next) < partitions {
		f.next = append(f.next, offsets[f.partition(len(f.next))])
		f.dropFetcher()
	}
	return kafkaError(err)
}

func (f *follower) partition(index int) consumer.Partition {
	return consumer.Partition{Topic: f.topic, Index: int32(index)}
}

func (f *follower) run(ctx context.Context, w *httpd.Stream) {
	defer f.dropFetcher()
	var err error
	for err == nil && ctx.Err() == nil {
		err = f.beat(w)
	}
	if ctx.Err() == nil {
		// The client may connect again, and goes on with the record that failed.
		_ = f.send(w, "failure", jsontree.AppendAny(nil, httpd.RefusalOf(f.call.fetchError(err))))
	}
}

// beat sends the position, so that a client can resume without having seen a
// record, and then the records that come within followBeat.
func (f *follower) beat(w *httpd.Stream) error {
	c := f.call
	if err := f.send(w, "", nil); err != nil {
		return err
	}
	if err := f.startFetcher(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx(), followBeat)
	defer cancel()
	for ctx.Err() == nil {
		if !f.fetcher.Buffered() {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		record, err := f.fetcher.Peek(ctx)
		_, replaced := errors.AsType[*consumer.ReplacedError](err)
		if err == nil {
			err = f.forward(w, record)
		} else if replaced || ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
	}

	if err := c.stillAllowed(registry.Read); err != nil {
		return err
	}
	topic, err := c.describeTopic(c.ctx(), f.topic, kmsg.MetadataRequest{})
	if err != nil {
		return err
	}
	if consumer.TopicID(topic.TopicID).Replaces(f.topicID) {
		f.topicID, f.next = topic.TopicID, nil
	}
	return f.extend(len(topic.Partitions), consumer.Beginning)
}

func (f *follower) startFetcher() (err error) {
	if f.fetcher != nil {
		return nil
	}
	from := map[consumer.Partition]consumer.Start{}
	for index, offset := range f.next {
		from[f.partition(index)] = consumer.Start{Offset: offset, TopicID: f.topicID}
	}
	c := f.call
	options := slices.Concat(c.config.Consumer(c.user()), c.config.consumerOptions, []kgo.Opt{kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())})
	f.fetcher, err = consumer.NewFetcher(options, c.budget, from)
	return err
}

func (f *follower) dropFetcher() {
	if f.fetcher != nil {
		f.fetcher.Close()
		f.fetcher = nil
	}
}

// forward sends a record, or says why it cannot be decoded, unless the filter leaves it out.
func (f *follower) forward(w *httpd.Stream, record *kgo.Record) error {
	var name string
	var data []byte
	if !record.Attrs.IsControl() {
		var err error
		data, _, err = f.appendRecord(nil, record)
		if bad, ok := errors.AsType[*undecodable](err); ok {
			name, data = "undecodable", jsontree.AppendAny(nil, bad)
		} else if err != nil && !errors.Is(err, errFilteredOut) {
			return err
		}
	}
	f.next[record.Partition] = record.Offset + 1
	f.fetcher.Pop()
	if data == nil {
		return nil
	}
	f.call.consumed.Inc()
	return f.send(w, name, data)
}

// send writes one event. Without a name it is a plain message, and without data
// it only sets the client's last ID. Data is JSON on one line.
func (f *follower) send(w *httpd.Stream, name string, data []byte) error {
	event := append(f.event[:0], "id: "...)
	for _, offset := range f.next {
		event = append(strconv.AppendInt(event, offset, 10), ',')
	}
	event[len(event)-1] = '\n'
	if name != "" {
		event = append(append(append(event, "event: "...), name...), '\n')
	}
	if data != nil {
		event = append(append(append(event, "data: "...), data...), '\n')
	}
	f.event = append(event, '\n')
	_, err := w.Write(f.event)
	return err
}
