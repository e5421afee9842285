package ui

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/topicscan"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/throttle"
)

const (
	sampledRecords  = 10_000
	sampleTime      = 5 * time.Second
	maxSchemasInUse = 100
)

type topicView struct {
	Name       string
	Partitions []topicscan.Partition
	// These are the visitor's choices, as typed.
	Partition, Only, Filter, At string
	// Sent says where the visitor's record has just gone.
	Sent string

	Records []recordRow
	// Older and Newer are the cursors of the pages beside this one, or "".
	Older, Newer string
	// Searched counts the offsets that the page covers, and Undecided the records among
	// those read of which the filter could not tell.
	Searched, Undecided int64
	// Problem is a fault in the choices, and FilterProblem the filter's first failure.
	Problem, FilterProblem error

	Sample topicSample
	Form   *recordForm
}

// Link returns the address of the same view with further parameters.
func (view *topicView) Link(pairs ...any) string {
	return link("topic", append([]any{"name", view.Name, "partition", view.Partition, "only", view.Only, "filter", view.Filter}, pairs...)...)
}

// topicPage makes searches, which keep a processor busy, take turns.
func topicPage(searching throttle.Gate) func(*visit) (page, error) {
	return func(v *visit) (page, error) {
		if v.field("only")+v.field("filter") != "" {
			return inTurn(searching, showTopic)(v)
		}
		return showTopic(v)
	}
}

func showTopic(v *visit) (page, error) {
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	topic, err := v.openTopic(ctx, v.field("name"))
	if err != nil {
		return page{}, err
	}
	view := &topicView{
		Name: topic.Name, Partitions: topic.Partitions,
		Partition: v.field("partition"), Only: v.field("only"), Filter: strings.TrimSpace(v.field("filter")), At: strings.TrimSpace(v.field("at")),
	}
	in := v.newInspector(topic.Name, inList)
	err = view.readRecords(ctx, in, *topic)
	p := page{template: "topic", Title: topic.Name, Section: "topics", Data: view, status: statusOf(err)}
	view.Problem = err
	if v.field("intent") == "records" {
		p.fragment = "records"
		return p, nil
	}
	if offset := v.number("sent", -1); offset >= 0 {
		view.Sent = "partition " + strconv.Itoa(v.number("to", 0)) + " at offset " + strconv.Itoa(offset)
	}
	view.Sample = sampleTopic(ctx, in, *topic)
	if v.requireChanging(registry.Write, topic.Name) == nil {
		view.Form = v.newRecordForm(topic.Name, view.Sample)
	}
	return p, nil
}

func (view *topicView) readRecords(ctx context.Context, in *inspector, topic topicscan.Topic) (err error) {
	if view.Partition != "" {
		topic.Partitions = slices.DeleteFunc(slices.Clone(topic.Partitions), func(p topicscan.Partition) bool { return int(p.ID) != in.number("partition", -1) })
	}
	if len(topic.Partitions) == 0 {
		return refusal(http.StatusNotFound, "The topic has no such partition.")
	}
	cursor := cmp.Or(in.field("after"), in.field("before"))
	if cursor == "" && view.At != "" {
		if cursor, err = in.cursorAt(ctx, topic, view.At); err != nil {
			return err
		}
	}
	w, ok := newWindow(topic, cursor, in.field("after") != "")
	if !ok {
		return refusal(http.StatusBadRequest, "The address names no offsets.")
	}
	wanted, err := view.selection(in)
	if err != nil {
		return err
	}
	if err := w.search(ctx, wanted); err != nil {
		return kafkaFailure(err)
	}
	chosen := w.choose()
	rows := make([]*recordRow, len(chosen))
	err = w.read(ctx, func(record *kgo.Record) {
		if i := slices.IndexFunc(chosen, func(p place) bool { return p.partition == record.Partition && p.offset == record.Offset }); i >= 0 {
			rows[i] = new(in.row(record))
		}
	})
	for _, row := range rows {
		if row != nil { // The reading may have failed, or retention taken it since the search.
			view.Records = append(view.Records, *row)
		}
	}
	if err != nil {
		return kafkaFailure(err)
	}
	view.Older, view.Newer = w.cursors()
	view.Searched = w.offsets()
	return nil
}

// selection returns what tells the records that the visitor has asked for.
func (view *topicView) selection(in *inspector) (wanted func(*kgo.Record) bool, err error) {
	if view.Only+view.Filter == "" {
		return func(*kgo.Record) bool { return true }, nil
	}
	var filter *celexpr.Filter
	if view.Filter != "" {
		if filter, err = celexpr.NewFilter(view.Filter); err != nil {
			return nil, refusal(http.StatusBadRequest, "Nothing was searched: %v.", err)
		}
	}
	return func(record *kgo.Record) bool {
		value, m := in.judge(record)
		if view.Only != "" && (m == "" || view.Only != "problems" && view.Only != string(m)) {
			return false
		}
		if filter == nil || value.Null {
			return filter == nil
		}
		if value.Mark != "" {
			view.Undecided++
			return false
		}
		holds, err := value.decoded.Matches(filter)
		if err != nil {
			view.Undecided++
			view.FilterProblem = cmp.Or(view.FilterProblem, err)
		}
		return holds
	}, nil
}

// timeLayouts are the ways to write a time, each with the span that it stands for.
var timeLayouts = map[string]time.Duration{
	time.RFC3339: time.Second, time.DateTime: time.Second, "2006-01-02T15:04:05": time.Second,
	"2006-01-02 15:04": time.Minute, "2006-01-02T15:04": time.Minute, time.DateOnly: 24 * time.Hour,
}

// cursorAt returns the cursor of the page whose newest record is at an offset or a time.
func (v *visit) cursorAt(ctx context.Context, topic topicscan.Topic, at string) (string, error) {
	if offset, err := strconv.ParseUint(at, 10, 62); err == nil {
		return strconv.FormatUint(offset+1, 10), nil
	}
	var end time.Time
	for layout, span := range timeLayouts {
		if start, err := time.Parse(layout, strings.TrimSuffix(at, " UTC")); err == nil {
			end = start.Add(span)
		}
	}
	if end.IsZero() {
		return "", refusal(http.StatusBadRequest, "%q is neither an offset nor a time such as 2026-03-14 11:09.", at)
	}
	client, err := v.Kafka()
	if err != nil {
		return "", kafkaFailure(err)
	}
	// Kafka gives negative times other meanings.
	listed, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, max(0, end.UnixMilli()), topic.Name)
	if err = cmp.Or(err, listed.Error()); err != nil {
		return "", kafkaFailure(err)
	}
	var offsets []string
	for _, partition := range topic.Partitions {
		if first, ok := listed.Lookup(topic.Name, partition.ID); ok && first.Offset >= 0 {
			partition.End = first.Offset
		}
		offsets = append(offsets, strconv.FormatInt(partition.End, 10))
	}
	return strings.Join(offsets, ","), nil
}

// topicSample counts the schemas and the problems among a topic's newest records.
type topicSample struct {
	Records int
	// Extent says which records those were.
	Extent string
	// InUse has the most used schema first.
	InUse []*schemaInUse
	Marks map[mark]int
	// keySubject is that of a key that decodes, if there is one.
	keySubject string
}

type schemaInUse struct {
	records.Name
	Version *registry.Version
	Records int
}

func sampleTopic(ctx context.Context, in *inspector, topic topicscan.Topic) topicSample {
	ctx, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	tails := slices.Clone(topic.Partitions)
	for i, partition := range tails {
		tails[i].Start = max(partition.Start, partition.End-int64(max(1, sampledRecords/len(tails))))
	}
	sample, inUse := topicSample{Marks: map[mark]int{}}, map[records.Name]*schemaInUse{}
	err := scanRanges(ctx, topic, tails, func(record *kgo.Record) {
		sample.Records++
		value, m := in.judge(record)
		if m != "" {
			sample.Marks[m]++
		}
		if value.name != (records.Name{}) && inUse[value.name] == nil && len(inUse) < maxSchemasInUse {
			inUse[value.name] = &schemaInUse{Name: value.name, Version: value.Version}
		}
		if used := inUse[value.name]; used != nil {
			used.Records++
		}
		if sample.keySubject == "" && sample.Records <= recordsPerPage {
			if key := in.inspect(in.key, record); key.JSON {
				sample.keySubject = key.Version.Subject
			}
		}
	})
	sample.InUse = slices.SortedFunc(maps.Values(inUse), func(a, b *schemaInUse) int {
		return cmp.Or(b.Records-a.Records, b.ID-a.ID, cmp.Compare(a.GUID, b.GUID))
	})
	switch counted := terminal.Count(sample.Records, "record"); {
	case err != nil:
		sample.Extent = "the " + counted + " near the topic's end that could be read in time"
	case slices.Equal(tails, topic.Partitions):
		sample.Extent = "the topic's " + counted
	default:
		sample.Extent = "the topic's newest " + counted
	}
	return sample
}

// withRecord gives use the record that the address names.
func (v *visit) withRecord(use func(*kgo.Record)) error {
	ctx, cancel := context.WithTimeout(v.Context(), kafkaTimeout)
	defer cancel()
	topic, err := v.openTopic(ctx, v.field("name"))
	if err != nil {
		return err
	}
	var ranges []topicscan.Partition
	offset, found := int64(v.number("offset", -1)), false
	for _, partition := range topic.Partitions {
		if int(partition.ID) == v.number("partition", 0) && partition.Start <= offset && offset < partition.End {
			partition.Start, partition.End = offset, offset+1
			ranges = append(ranges, partition)
		}
	}
	if err := scanRanges(ctx, *topic, ranges, func(record *kgo.Record) { found = true; use(record) }); err != nil {
		return kafkaFailure(err)
	}
	if !found {
		return refusal(http.StatusNotFound, "That partition has no committed record at that offset.")
	}
	return nil
}

func recordPage(v *visit) (page, error) {
	data := struct {
		Name string
		recordRow
		Lines []line
	}{Name: v.field("name")}
	err := v.withRecord(func(record *kgo.Record) { data.recordRow = v.newInspector(data.Name, alone).row(record) })
	if data.Value.JSON {
		data.Lines = highlight(readable(data.Value.Text))
	}
	return page{template: "record", Title: data.Name, Section: "topics", Data: data}, err
}

// recordBytes answers with a record's value or key as it is stored.
func recordBytes(v *visit) (any, error) {
	key := v.field("part") == "key"
	var data httpd.Text
	if err := v.withRecord(func(record *kgo.Record) { data = httpd.Text(*records.Part(record, key)) }); err != nil {
		return nil, err
	}
	setSecurityHeaders(v.Header())
	v.SetMediaType("application/octet-stream")
	v.Header().Set("Cache-Control", "no-store")
	v.Header().Set("Content-Disposition", `attachment; filename="`+records.Side(key)+`.bin"`)
	return data, nil
}
