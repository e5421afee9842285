package server_test

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/registry/server"
)

var recordPlace = regexp.MustCompile(`Partition \d+, offset \d+`)

// walk follows the links of one kind from a topic's page, and returns each page's records.
func (r running) walk(path, relation string) (pages [][]string) {
	for path != "" {
		got := r.page(path)
		pages, path = append(pages, recordPlace.FindAllString(got.body, -1)), got.find(`rel="`+relation+`" href="/ui/([^"]+)"`)
	}
	return pages
}

func TestFindingABadRecord(t *testing.T) {
	r := start(t, server.Config{})
	r.addVersion("t-value", avroRecord("R", fieldA, `{"name":"s","type":"string"}`))
	r.shows(r.submit("topics", 200, "name", "t", "partitions", "3"), "3 partitions", "No committed records")
	const count = 180
	begin := time.Now().UTC().Truncate(time.Minute).Add(-time.Hour)
	var records []*kgo.Record
	var newestFirst []string
	for i := range count {
		value := []byte{0, 0, 0, 0, 1, byte(i / 3 * 2), 0}
		records = append(records, &kgo.Record{Topic: "t", Partition: int32(i % 3), Value: value, Timestamp: begin.Add(time.Duration(i) * time.Second)})
		newestFirst = slices.Insert(newestFirst, 0, fmt.Sprintf("Partition %d, offset %d", i%3, i/3))
	}
	records[3].Value, records[4].Value, records[5].Value, records[6].Value = nil, []byte("plain text"), []byte{0, 0, 0, 0, 1, 2, 40}, []byte{0, 0, 0, 0, 9}
	records[4].Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("<abc>")}}
	records[7].Value = append([]byte{0, 0, 0, 0, 1, 0, 0x90, 0x4e}, strings.Repeat("x", 4997)+"end"...)
	kafka := kafkaClient(t, r.BrokerAddr(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, kafka.ProduceSync(t.Context(), records...).FirstErr())

	aborting := kafkaClient(t, r.BrokerAddr(), kgo.TransactionalID("x"), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("t"))
	must(t, aborting.BeginTransaction())
	for range 60 {
		aborting.Produce(t.Context(), kgo.StringRecord("aborted"), nil)
	}
	must(t, aborting.Flush(t.Context()))
	must(t, aborting.EndTransaction(t.Context(), kgo.TryAbort))

	r.page("topic?name=t&partition=0", "Partition 0, offset 59", "!aborted")
	r.page("topic?name=t", "Among the topic's 180 records:", "corrupt: 1", "tombstone: 1", "unframed: 1", "unknown schema: 1")
	if got := slices.Concat(r.walk("topic?name=t", "next")...); !slices.Equal(got, newestFirst) {
		t.Errorf("going back gave %v", got)
	}
	forwards := r.walk("topic?name=t&after=0", "prev")
	slices.Reverse(forwards)
	if got := slices.Concat(forwards...); !slices.Equal(got, newestFirst) {
		t.Errorf("going forward gave %v", got)
	}
	for query, want := range map[string][]string{
		"only=problems": newestFirst[count-7 : count-3], "only=corrupt": {"Partition 2, offset 1"},
		"filter=" + url.QueryEscape("message.a == 20"): newestFirst[count-63 : count-60],
		"partition=1&at=1":     {"Partition 1, offset 1", "Partition 1, offset 0"},
		"partition=1&before=1": {"Partition 1, offset 0"},
		"at=" + url.QueryEscape(begin.Add(4*time.Second).Format(time.DateTime)): newestFirst[count-5:],
	} {
		if got := slices.Concat(r.walk("topic?name=t&"+query, "next")...); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", query, got, want)
		}
	}
	r.page("topic?name=t&only=problems", "Header trace: <abc>", "plain text")
	r.page("topic?name=t&filter=message.a+%2B+1", "The filter could not tell of")
	r.want("GET /ui/topic?name=t&filter=((", "", 400, "not a CEL expression")
	r.want("GET /ui/topic?name=t&at=noon", "", 400, "neither an offset nor a time")
	r.page("topic?name=t&after=0", "Show it whole", "!xend")
	r.page("record?name=t&partition=1&offset=2", "xend")
	r.wantExactly("GET /ui/record/bytes?name=t&partition=1&offset=1", "", "plain text")
	r.want("GET /ui/record?name=t&partition=0&offset=70", "", 404)

	var offsets kadm.Offsets
	offsets.AddOffset("t", 1, 50, -1)
	must(t, kadm.NewClient(kafka).CommitAllOffsets(t.Context(), "billing", offsets))
	r.page("groups?topic=t", "billingt10 in 1 of 3 partitions")
	r.page("subject/usage?name=t-value", "billing group on t, lag 10", "last registered a version")
}

func TestSendingARecord(t *testing.T) {
	r := start(t, server.Config{})
	r.shows(r.submit("topics", 200, "name", "t"), "t-value has no schema yet")
	r.addVersion("t-value", `syntax = "proto3"; message First { int32 a = 1; } message Second { string b = 1; }`, asProtobuf)
	r.addVersion("t-key", `"int"`)
	r.addVersion("other", `"string"`)
	r.submit("topic?name=t", 200, "subject", "other", "value", `"with the highest ID"`)
	form := r.want("GET /ui/topic?name=t", "", 200, `name="subject" value="t-value"`, `<option value="Second">`, "Key, as JSON")

	fields := []string{"subject", "t-value", "message", "Second", "value", `{"b":"typed"}`, "once", form.find(`name="once" value="([^"]+)"`)}
	r.shows(r.submit("topic?name=t", 422, append(fields, "key", "plain")...), "Nothing was sent", "t-key", `{"b":"typed"}`)
	for range 2 {
		r.shows(r.submit("topic?name=t", 200, append(fields, "key", "7")...), "Sent to partition 0 at offset 1", `{"b":"typed"}`, "the topic's 2 records")
	}
	r.wantExactly("GET /ui/record/bytes?name=t&offset=1&part=key", "", "\x00\x00\x00\x00\x02\x0e")

	r.addVersion("json", `{"type":"object","required":["id"]}`, asJSON)
	invalid := &kgo.Record{Topic: "t", Value: []byte("\x00\x00\x00\x00\x04" + `{"di":1}`)}
	must(t, kafkaClient(t, r.BrokerAddr()).ProduceSync(t.Context(), invalid).FirstErr())
	r.page("topic?name=t&only=corrupt", `{"di":1}`, "is required")
}

func TestNewViewsKeepToTheVisitorsRights(t *testing.T) {
	config := server.Config{Demo: true, Security: security(t)}
	config.AccessFile = certtest.File(t, []byte(accessFile+`
  - {who: [user:owner], right: read, subjects: [rides-value, driver-positions-value]}
  - {who: [user:owner], right: read, topics: [ratings]}
  - {who: [user:writer], right: register, subjects: [fresh]}
`))
	r := start(t, config)
	root, owner := r.as("root"), r.as("owner")
	for _, page := range []string{"groups", "keys", "nodes", "record?name=rides&offset=0", "record/bytes?name=rides&offset=0", "subject/usage?name=rides-value"} {
		r.want("GET /ui/"+page, "", 401)
		r.as("stranger").want("GET /ui/"+page, "", 403)
		root.want("GET /ui/"+page, "", 200)
	}
	for _, page := range []string{"record?name=rides&offset=0", "record/bytes?name=rides&offset=0", "subject/usage?name=ratings-value"} {
		owner.want("GET /ui/"+page, "", 403)
	}
	owner.submit("topics", 403, "name", "new")
	root.submit("topics", 422, "name", "_kanon_mine")
	root.page("subject/usage?name=rides-value", "billing declared", " in rides")
	owner.page("subject/usage?name=rides-value", "billing declared", "! in rides", "topics that you may not read")
	owner.page("topic?name=ratings&filter=message.stars+>+0", "No record matches", "!corrupt")
	owner.page("topic?name=ratings", "not checked: 3", "!unknown schema")
	owner.page("settings?name=rides-value", "needs the admin right", "!Change…")
	if got := owner.page("try?name=rides-value"); strings.Contains(got.body, "ratings-value") {
		t.Error("the editor lists a subject that may not be read")
	}

	r.as("writer").submit("try", 200, "name", "fresh", "type", "AVRO", "schema", `"int"`, "intent", "register")
	root.wantExactly("GET /subjects/fresh/versions", "", "[1]")
	owner.submit("try", 403, "name", "rides-value", "type", "AVRO", "schema", `"int"`, "intent", "register")

	root.want("POST /dek-registry/v1/keks", `{"name":"k","kmsType":"local-kms","kmsKeyId":"id","kmsProps":{"secret":"hunter2"}}`, 200)
	for _, subject := range []string{"rides-value", "ratings-value"} {
		root.want("POST /dek-registry/v1/keks/k/deks/"+subject, `{"encryptedKeyMaterial":"d3JhcHBlZA=="}`, 200)
	}
	root.page("keys", "ratings-value", "!hunter2", "!d3JhcHBlZA")
	owner.page("keys", "rides-value", "!ratings-value")
}

func TestPagesOnAFollower(t *testing.T) {
	_, node := cluster(t, server.Config{})
	leader := node(server.Config{})
	leader.addVersion("s", avroRecord("R", fieldA))
	follower := node(server.Config{})
	base := follower.page("try?name=s").find(`name="base" value="([^"]+)"`)
	form := []string{"name", "s", "type", "AVRO", "base", base, "intent", "register", "schema"}
	follower.shows(follower.submit("try", 200, append(form, avroRecord("R", fieldA, fieldB))...), "Text of version 2")
	leader.submit("try", 409, append(form, avroRecord("R", fieldA, fieldC))...)
	follower.page("nodes", "Follower of "+leader.URL(), leader.URL()+"Leader", follower.URL()+"Follower")
}

func TestGroupsPageKeepsToTheVisitorsRights(t *testing.T) {
	config := server.Config{Demo: true, Security: security(t)}
	config.AccessFile = certtest.File(t, []byte(accessFile+`
  - {who: [user:owner], right: read, topics: [ratings]}
  - {who: [user:root], right: read, consumerGroups: [reserved]}
`))
	r := start(t, config)
	admin := kadm.NewClient(kafkaClient(t, r.BrokerAddr(), kgo.SASL(plain.Auth{User: "root", Pass: password}.AsMechanism())))
	for group, topic := range map[string]string{"quality": "ratings", "reserved": "ratings", "dispatch": "rides"} {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, 0, 1, -1)
		must(t, admin.CommitAllOffsets(t.Context(), group, offsets))
	}
	r.as("root").page("groups", "quality", "reserved", "dispatch")
	r.as("owner").page("groups", "quality", "!reserved", "!dispatch")
}
