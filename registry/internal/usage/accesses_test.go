package usage

import (
	"net/http"
	"net/http/httptest"
	"testing"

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

	due := s.noted.due(false)
	s.noted.markSaved(due)
	if again := s.noted.due(true); len(due) != 1 || len(again) != 0 {
		t.Errorf("got %v to save, and then %v", due, again)
	}

	for i := range 2 * maxPerShard {
		s.Note(call, Fetch, &registry.Version{Subject: "many", ID: i * shardCount})
	}
	overflowed := s.noted.each(func(key, *note) bool { return true })
	if kept := len(s.noted.due(false)); kept != maxPerShard || !overflowed {
		t.Errorf("kept %d notes in one shard, and overflowed is %v", kept, overflowed)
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
