package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/terminal"
)

// pollSize is the most records that are taken from the client at once.
const pollSize = 8 * pageSize

// Consumer prints one line for each record of Topic, or of the topics that
// match Include.
type Consumer struct {
	Config
	Output  io.Writer
	Include string
	// Partition is negative for all. Offset says where in it to start: a number,
	// "earliest", "latest", or nothing to follow auto.offset.reset.
	Partition int32
	Offset    string
	// MaxRecords and Idle end the run; a negative one never does.
	MaxRecords int
	Idle       time.Duration
	// Filter, if not empty, is a CEL expression. Only the records for whose value it
	// holds are printed and counted.
	Filter string
	// SkipBad warns of a record that cannot be read, instead of ending the run.
	SkipBad bool
}

// consumption is one run of a Consumer.
type consumption struct {
	Consumer
	printer     *printer
	client      *kgo.Client
	deadLetters deadLetters
	group       string
	commits     bool
	start       kgo.Offset
	count       int
	// warnedOfField is set once the user knows that the filter needs an absent field.
	warnedOfField bool
	// pages are reused for each poll.
	pages [pollSize / pageSize]page
}

// Run returns how many records it took, when a limit is reached or ctx ends. A
// group commits exactly the records that were printed, skipped or filtered out.
func (c Consumer) Run(ctx context.Context) (int, error) {
	run := &consumption{Consumer: c}
	connection, options, err := run.configure()
	if err != nil {
		return 0, err
	}
	if err := run.survey(ctx, connection); err != nil {
		return 0, err
	}
	if err := run.deadLetters.open(connection); err != nil {
		return 0, err
	}
	defer run.deadLetters.client.Close()
	if run.client, err = kgo.NewClient(append(append(connection, options...), run.subscription()...)...); err != nil {
		return 0, err
	}
	defer run.client.CloseAllowingRebalance()
	err = run.poll(ctx)
	if run.commits {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), brokerPatience)
		defer cancel()
		if failure := run.client.CommitMarkedOffsets(ctx); failure != nil && err == nil {
			err = fmt.Errorf("committing the offsets of group %q: %w", run.group, failure)
		}
	}
	return run.count, err
}

func (r *consumption) configure() (connection, options []kgo.Opt, err error) {
	p, kafka := properties.New(r.Properties), properties.New(r.Kafka)
	registry, err := newConnections(p, r.Kafka, &r.deadLetters)
	if err != nil {
		return nil, nil, err
	}
	if r.printer, err = newPrinter(registry, r.Config, p, terminal.IsTerminal(r.Output)); err != nil {
		return nil, nil, err
	}
	if r.Filter != "" {
		if err := r.printer.keepOnly(r.Filter); err != nil {
			return nil, nil, err
		}
	}
	if _, err := regexp.Compile(r.Include); err != nil {
		return nil, nil, fmt.Errorf("--include: %w", err)
	}
	r.group = kafka.Text("", "group.id")
	r.commits = kafka.Enabled(true, "enable.auto.commit") && r.group != ""
	if r.group != "" && r.Partition >= 0 {
		return nil, nil, errors.New("a group and --partition exclude each other")
	}
	if r.start, err = parseOffset(r.Offset, kafka.OneOf("latest", []string{"earliest", "latest"}, "auto.offset.reset")); err != nil {
		return nil, nil, err
	}
	options = []kgo.Opt{
		kgo.FetchMaxWait(kafka.Millis(500, "fetch.max.wait.ms")),
		kgo.SessionTimeout(kafka.Millis(45000, "session.timeout.ms")),
	}
	if kafka.OneOf("", []string{"read_uncommitted", "read_committed"}, "isolation.level") == "read_committed" {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	connection, err = r.connectionOptions(p, kafka)
	return connection, options, err
}

func parseOffset(text, fallback string) (kgo.Offset, error) {
	switch strings.ToLower(text) {
	case "":
		return parseOffset(fallback, "")
	case "earliest":
		return kgo.NewOffset().AtStart(), nil
	case "latest":
		return kgo.NewOffset().AtEnd(), nil
	}
	offset, err := strconv.ParseInt(text, 10, 64)
	if err != nil || offset < 0 {
		return kgo.Offset{}, fmt.Errorf("--offset must be earliest, latest or a number from 0, not %q", text)
	}
	return kgo.NewOffset().At(offset), nil
}

// survey checks that the cluster answers, and that it has what was asked for.
func (r *consumption) survey(ctx context.Context, connection []kgo.Opt) error {
	client, err := r.connect(ctx, connection)
	if err != nil {
		return err
	}
	defer client.Close()
	if r.Topic == "" {
		return nil
	}
	partitions, err := countPartitions(ctx, client, r.Topic, false)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		r.Warn("topic %q does not exist yet; waiting for it", r.Topic)
		if r.start == kgo.NewOffset().AtEnd() {
			// All of its records will be new.
			r.start = kgo.NewOffset().AtStart()
		}
	case err != nil && !kerr.IsRetriable(err):
		return topicError(r.Topic, "read it", err)
	case err == nil && int(r.Partition) >= partitions:
		return fmt.Errorf("topic %q has no partition %d: its last is %d", r.Topic, r.Partition, partitions-1)
	case err == nil && r.start.EpochOffset().Offset >= 0:
		return r.clampStart(ctx, kadm.NewClient(client))
	}
	return nil
}

// clampStart moves a numbered offset that the partition lacks to its nearer end.
// The client would go back to the oldest record from either side.
func (r *consumption) clampStart(ctx context.Context, admin *kadm.Client) error {
	starts, startErr := admin.ListStartOffsets(ctx, r.Topic)
	ends, endErr := admin.ListEndOffsets(ctx, r.Topic)
	first, _ := starts.Lookup(r.Topic, r.Partition)
	end, _ := ends.Lookup(r.Topic, r.Partition)
	if err := cmp.Or(startErr, endErr, first.Err, end.Err); err != nil {
		return topicError(r.Topic, "read it", err)
	}
	asked := r.start.EpochOffset().Offset
	if nearest := min(max(asked, first.Offset), end.Offset); nearest != asked {
		r.Warn("partition %d has no offset %d; starting at %d", r.Partition, asked, nearest)
		r.start = kgo.NewOffset().At(nearest)
	}
	return nil
}

func (r *consumption) subscription() []kgo.Opt {
	options := []kgo.Opt{kgo.ConsumeStartOffset(r.start)}
	switch {
	case r.Partition >= 0:
		return []kgo.Opt{kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{r.Topic: {r.Partition: r.start}})}
	case r.Topic != "":
		options = append(options, kgo.ConsumeTopics(r.Topic))
	default:
		options = append(options, kgo.ConsumeTopics("^(?:"+r.Include+")$"), kgo.ConsumeRegex(), kgo.MetadataMaxAge(5*time.Second))
	}
	if r.group == "" {
		return options
	}
	// Kafka's own consumers offer range first, and a group needs one in common.
	options = append(options, kgo.ConsumerGroup(r.group), kgo.Balancers(kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()))
	if !r.commits {
		return append(options, kgo.DisableAutoCommit())
	}
	return append(options, kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(), kgo.OnOffsetsFetched(r.pinEnds))
}

func (r *consumption) poll(ctx context.Context) error {
	limit := r.MaxRecords
	if limit < 0 {
		limit = math.MaxInt
	}
	for r.count < limit {
		waiting, cancel := ctx, func() {}
		if r.Idle >= 0 {
			waiting, cancel = context.WithTimeout(ctx, r.Idle)
		}
		fetches := r.client.PollRecords(waiting, min(pollSize, limit-r.count))
		over := waiting.Err() != nil && fetches.NumRecords() == 0
		cancel()
		if over {
			return nil
		}
		err := r.print(ctx, fetches.Records())
		r.client.AllowRebalance()
		r.warnOfAbsentField()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if err := r.check(fetches); err != nil {
			return err
		}
	}
	return nil
}

// warnOfAbsentField tells the user, once, that the filter has needed a field which a
// record lacks. A misspelt name would otherwise look like a topic without matches.
func (r *consumption) warnOfAbsentField() {
	if r.printer.filter == nil || r.warnedOfField {
		return
	}
	if field, ok := r.printer.filter.Lacked(); ok {
		r.Warn("--filter needs the field %q, and leaves out the records that lack it", field)
		r.warnedOfField = true
	}
}

// check returns the first failure that the client cannot get over by itself.
func (r *consumption) check(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		err := failure.Err
		if failure.Topic != "" {
			err = fmt.Errorf("topic %q: %w", failure.Topic, err)
		}
		if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable && !errors.Is(err, kerr.UnknownMemberID) {
			return err
		}
		r.Warn("%v", err)
	}
	return nil
}
