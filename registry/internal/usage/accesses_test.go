package usage

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

func TestNotingIsCheapAndBounded(t *testing.T) {
	s := &Service{saver: &saver{}}
	call := &httpd.Call{Request: httptest.NewRequest(http.MethodGet, "/schemas/ids/1", nil)}
	v := &registry.Version{Subject: "orders-value", ID: 1}
	if allocations := testing.AllocsPerRun(100, func() { s.Note(call, FetchByID, v) }); allocations > 0 {
		t.Errorf("a repeated fetch allocates %v times", allocations)
	}

	due := s.noted.due(time.Now(), false)
	s.noted.markSaved(due, time.Now())
	if again := s.noted.due(time.Now(), true); len(due) != 1 || len(again) != 0 {
		t.Errorf("got %v to save, and then %v", due, again)
	}

	for i := range 2 * maxPerShard {
		s.Note(call, Fetch, &registry.Version{Subject: "many", ID: i * shardCount})
	}
	overflowed := s.noted.each(func(key, dependants.Access) {})
	due = s.noted.due(time.Now(), false)
	if len(due) != maxPerShard || !overflowed {
		t.Errorf("kept %d notes in one shard, and overflowed is %v", len(due), overflowed)
	}
	s.noted.markSaved(due, time.Now())
	s.noted.due(time.Now(), false)
	if kept := len(s.noted[0].notes); kept != 0 {
		t.Errorf("a crowded shard still holds %d saved notes", kept)
	}
}

func TestRepeatsRestLongerOnABusyNode(t *testing.T) {
	for count, rest := range map[int]time.Duration{10: 15 * time.Second, 60_000: time.Minute} {
		var noted accesses
		useAll := func() {
			for id := range count {
				noted.add(keyOf(FetchByID, "orders-value", id), "app")
			}
		}
		useAll()
		start := time.Now()
		first := noted.due(start, false)
		useAll() // These come while the first are being saved.
		noted.markSaved(first, start)
		early, late := noted.due(start.Add(rest-time.Second), false), noted.due(start.Add(rest), false)
		if len(first) != count || len(early) != 0 || len(late) != count {
			t.Errorf("of %d notes, %d were due at once, %d just before %v and %d then", count, len(first), len(early), rest, len(late))
		}
	}
}

func TestRecordsKeepTheirLayout(t *testing.T) {
	at := time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC)
	n := dueNote{keyOf(Register, `:.eu:a"b`, 7), note{by: "app", at: at.UnixNano()}}
	record := n.record("usage")
	const want = `{"kind":"register","scope":":.eu:a\"b","id":7} {"by":"app","at":"2026-03-04T05:06:07.000000008Z"}`
	if got := string(record.Key) + " " + string(record.Value); got != want {
		t.Errorf("got %s", got)
	}
	if k, access, ok := decodeRecord(record); !ok || k != n.key || access.By != "app" || !access.At.Equal(at) {
		t.Errorf("read back %v, %v, %v", k, access, ok)
	}
}

func BenchmarkNote(b *testing.B) {
	s := &Service{saver: &saver{}}
	call := &httpd.Call{Request: httptest.NewRequest(http.MethodGet, "/schemas/ids/1", nil)}
	v := &registry.Version{Subject: "orders-value", ID: 1}
	for b.Loop() {
		s.Note(call, FetchByID, v)
	}
}
