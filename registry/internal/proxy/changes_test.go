package proxy_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/registry/server"
)

// These tests change topics and groups under their readers, who must skip nothing.

func (s *site) replaceTopic(name string) {
	s.t.Helper()
	s.want("DELETE "+s.cluster()+"/topics/"+name, "", 204)
	s.createTopic(name, 1)
}

func (s *site) wantNumbers(instance string, want ...int) {
	s.t.Helper()
	if got := s.readNumbers(instance, ""); !slices.Equal(got, want) {
		s.t.Errorf("%s read %v, want %v", instance, got, want)
	}
}

func (s *site) subscribeToLatest(name string) string {
	s.t.Helper()
	s.want("POST /consumers/g", fmt.Sprintf(`{"name":%q,"format":"json"}`, name), 200)
	s.want("POST /consumers/g/instances/"+name+"/subscription", `{"topics":["t"]}`, 204)
	return "/consumers/g/instances/" + name
}

func TestReplacedTopicIsReadFromItsStart(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/t", 0, 2)
	member, leaver := s.subscribe("g", "a", "json", "t"), s.subscribe("h", "a", "json", "t")
	const byHand = "/consumers/i/instances/a"
	s.want("POST /consumers/i", `{"name":"a","format":"json","auto.offset.reset":"earliest"}`, 200)
	s.want("POST "+byHand+"/assignments", `{"partitions":[{"topic":"t","partition":0}]}`, 204)
	for _, instance := range []string{member, leaver, byHand} {
		s.wantNumbers(instance, 0, 1)
	}

	s.replaceTopic("t")
	s.produceNumbers("/topics/t", 10, 3)
	s.want("DELETE "+leaver, "", 204)
	for _, instance := range []string{member, byHand, s.subscribe("h", "b", "json", "t")} {
		s.wantNumbers(instance, 10, 11, 12)
	}
}

func TestFollowStartsOverInAReplacedTopic(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/t", 0, 1)
	stream := s.follow("from=earliest", "")
	stream.want(`"value":0`)
	s.replaceTopic("t")
	s.produceNumbers("/topics/t", 10, 2)
	stream.want("id: 1\n", `"value":10`)
}

func TestNewPartitionIsReadFromItsStart(t *testing.T) {
	s := start(t)
	s.createTopic("t", 1)
	instance := s.subscribeToLatest("a")
	s.want("PATCH "+s.cluster()+"/topics/t", `{"partitions_count":2}`, 200)
	s.produceNumbers("/topics/t/partitions/1", 7, 1)
	s.wantNumbers(instance, 7)
}

func TestRebalanceBeforeTheFirstReadKeepsLatest(t *testing.T) {
	s := start(t)
	s.createTopic("t", 2)
	s.produceNumbers("/topics/t/partitions/0", 0, 1)
	first := s.subscribeToLatest("a")
	s.produceNumbers("/topics/t/partitions/0", 7, 1)
	s.produceNumbers("/topics/t/partitions/1", 7, 1)
	second := s.subscribeToLatest("b")
	s.wantNumbers(first, 7)
	s.wantNumbers(second, 7)
}

func TestStreamStopsReadingWhileRefusedRecordsAwaitTheirReports(t *testing.T) {
	const linger = time.Second
	s := start(t, func(c *server.Config) {
		c.Proxy.Properties = map[string]string{"producer.linger.ms": fmt.Sprint(linger.Milliseconds())}
	})
	s.createTopic("t", 1)
	good, refused := `{"value":{"type":"JSON","data":1}}`, `{"value":{"type":"BINARY","data":"`+strings.Repeat("?", 400<<10)+`"}}`
	reports := strings.Split(s.want("POST "+s.cluster()+"/topics/t/records", good+strings.Repeat(refused, 3)+good, 200), "\r\n")

	// A record's timestamp says when it was read, and the first report comes only after the linger.
	var first, last struct{ Timestamp time.Time }
	must(0, json.Unmarshal([]byte(reports[0]), &first))
	must(0, json.Unmarshal([]byte(reports[4]), &last))
	if gap := last.Timestamp.Sub(first.Timestamp); gap < linger*9/10 {
		t.Errorf("the last record was read %v after the first, before any report", gap)
	}
}
