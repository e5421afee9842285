package proxy_test

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// events is a client of server-sent events.
type events struct {
	t      *testing.T
	lines  *bufio.Scanner
	hangUp func() error
	lastID string
}

// follow returns once the stream of the topic t has said where it starts.
func (s *site) follow(query, lastID string) *events {
	s.t.Helper()
	request := s.request("GET /kanon/v1/topics/t/events?"+query, nil)
	request.Header.Set("Last-Event-ID", lastID)
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // The clean-up closes it.
	s.t.Cleanup(func() { response.Body.Close() })
	e := &events{t: s.t, lines: bufio.NewScanner(response.Body), hangUp: response.Body.Close}
	e.lines.Scan()
	id, ok := strings.CutPrefix(e.lines.Text(), "id: ")
	if e.lastID = id; !ok || response.Header.Get("Content-Type") != "text/event-stream" {
		s.t.Fatalf("got %s %s", response.Status, e.lines.Text())
	}
	return e
}

// want requires that the next event with data holds all the parts.
func (e *events) want(parts ...string) {
	e.t.Helper()
	event := ""
	for !strings.Contains(event, "data: ") && e.lines.Scan() {
		if id, ok := strings.CutPrefix(e.lines.Text(), "id: "); ok {
			e.lastID, event = id, ""
		}
		event += e.lines.Text() + "\n"
	}
	for _, part := range parts {
		if !strings.Contains(event, part) {
			e.t.Fatalf("got the event %q, want %s", event, part)
		}
	}
}

func TestFollowResumesFromItsLastEvent(t *testing.T) {
	s := start(t)
	s.createTopic("t", 2)
	s.produceNumbers("/topics/t/partitions/1", 0, 1)
	stream := s.follow("", "")
	s.produceNumbers("/topics/t/partitions/0", 1, 1)
	stream.want("id: 1,1\n", `"value":1,"value_format":"json"`)
	must(0, stream.hangUp())
	s.awaitZero("kanon_proxy_streams")

	s.want("PATCH "+s.cluster()+"/topics/t", `{"partitions_count":3}`, 200)
	s.produceNumbers("/topics/t/partitions/2", 2, 1)
	s.follow("format=binary&from=earliest", stream.lastID).want("id: 1,1,1\n", `"value":"Mg==","partition":2`)

	s.want("GET /kanon/v1/topics/t/events?lastEventId=1,1,1,1", "", 400, "3 offsets")
	s.want("GET /kanon/v1/topics/t/events?from=yesterday", "", 400, "yesterday")
	s.want("GET /kanon/v1/topics/none/events", "", 404)
}

func TestFollowShowsEveryKindOfRecordAndFilters(t *testing.T) {
	s := start(t)
	s.want("POST /topics/t avro", `{"value_schema":`+quote(user)+`,"records":[{"value":{"name":"Ada","age":36}}]}`, 200)
	records := []*kgo.Record{
		{Topic: "t", Value: []byte("two\nlines")}, {Topic: "t", Value: []byte{0, 0, 0, 0, 1, 0xff}}, {Topic: "t", Key: []byte{0xff}},
		{Topic: "t", Value: []byte("\x00\x00\x00\x00\x01\x04Bo\x02\x0e")},
	}
	must(0, s.kafka().ProduceSync(t.Context(), records...).FirstErr())
	stream := s.follow("from=earliest", "")
	stream.want(`"value":{"name":"Ada","age":{"int":36}},"value_format":"avro"`)
	stream.want(`"value":"two\nlines","value_format":"string"`)
	stream.want("event: undecodable", `"offset":2`, "its value")
	stream.want(`"key":"/w==","key_format":"binary","value":null`)

	young := s.follow("from=earliest&filter="+url.QueryEscape("message.age < 18"), "")
	young.want("event: undecodable", `"offset":2`)
	young.want("id: 5\n", `"name":"Bo"`)
	s.want("GET /kanon/v1/topics/t/events?filter=%28", "", 400, "filter")
}
