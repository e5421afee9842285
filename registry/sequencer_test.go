package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
)

// holdFirstAppend registers once and keeps that append waiting, then starts count
// registrations behind it. finish lets all go on, and later appends end with err.
func holdFirstAppend(n *node, count int, subject func(int) string, err error) (finish func() ([]*Version, []error)) {
	gate, first := make(chan struct{}), true
	n.before = func() error {
		if first {
			first = false
			<-gate
			return nil
		}
		return err
	}
	versions, errs := make([]*Version, count+1), make([]error, count+1)
	var running sync.WaitGroup
	for i := range count + 1 {
		running.Go(func() {
			versions[i], errs[i] = n.Register(n.t.Context(), Registration{Request: request(subject(i), record(fmt.Sprint("f", i)))})
		})
		synctest.Wait()
	}
	return func() ([]*Version, []error) {
		close(gate)
		running.Wait()
		return versions[1:], errs[1:]
	}
}

func oneSubject(int) string   { return "a" }
func ownSubject(i int) string { return fmt.Sprint(i) }

func TestWaitingWritesShareAnAppendAndReadsGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		n.register("known", `"int"`)
		finish := holdFirstAppend(n, 10, ownSubject, nil)
		n.wantText(1, `"int"`)
		n.register("known", `"int"`)
		n.wantNoID(2)
		versions, errs := finish()
		n.must(errors.Join(errs...))
		for i, v := range versions {
			if v.Number != 1 || v.ID != i+3 {
				t.Errorf("write %d got version %d and ID %d", i, v.Number, v.ID)
			}
		}
		if n.appends != 3 {
			t.Errorf("there were %d appends, want 3", n.appends)
		}
	})
}

func TestFailedAppendFailsEverythingPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		_, errs := holdFirstAppend(n, 5, oneSubject, errors.New("the disk is full"))()
		for _, err := range errs {
			wantCode(t, err, CodeStoreError, "the disk is full")
		}
		n.before = nil
		if v := n.register("a", record("later")); v.Number != 2 || v.ID != 2 {
			t.Errorf("got version %d and ID %d, want 2 and 2", v.Number, v.ID)
		}
	})
}

func TestBatchesStayWithinTheLogsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		n.maxBytes = 600
		_, errs := holdFirstAppend(n, 6, ownSubject, nil)()
		if n.must(errors.Join(errs...)); n.appends != 4 {
			t.Errorf("there were %d appends, want 4", n.appends)
		}
		_, err := n.Register(t.Context(), Registration{Request: request("b", record(strings.Repeat("x", 300), strings.Repeat("y", 300)))})
		wantCode(t, err, CodeTooLarge, "limit is 600")
	})
}

func TestQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{MaxQueuedWrites: 3})
		_, errs := holdFirstAppend(n, 3, oneSubject, nil)()
		n.must(errors.Join(errs[:2]...))
		wantCode(t, errs[2], CodeOverloaded, "max-queued-writes")
	})
}

// Two changes that each fit the applied state need not fit each other.
func TestPendingVersionsAreChecked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		finish := holdFirstAppend(n, 0, oneSubject, nil)
		codes := make([]int, 2)
		for i, text := range []string{`"int"`, `"string"`} {
			go func() {
				_, err := n.Register(t.Context(), Registration{Request: request("b", text)})
				codes[i] = codeOf(err)
			}()
			synctest.Wait()
		}
		finish()
		if synctest.Wait(); !slices.Equal(codes, []int{0, CodeIncompatible}) {
			t.Errorf("got the codes %v", codes)
		}
	})
}

func TestNodeThatMayBeBehindConfirmsNoSetting(t *testing.T) {
	n := newNode(t, Options{})
	n.register("a", `"int"`)
	n.must(n.configure("a", `{"compatibilityLevel":"FULL"}`))
	n.must(n.SetMode(t.Context(), "a", ReadWrite, false))
	n.away = errors.New("no broker answers")
	wantCode(t, n.configure("a", `{"compatibilityLevel":"FULL"}`), CodeStoreError, "no broker answers")
	wantCode(t, n.SetMode(t.Context(), "a", ReadWrite, false), CodeStoreError, "no broker answers")
	if v := n.register("a", `"int"`); v.ID != 1 {
		t.Errorf("got ID %d, want 1", v.ID)
	}
}

func TestExplanationsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		n.register("a", `"int"`)
		refused := func() *Verdict {
			_, err := n.Register(t.Context(), Registration{Request: request("a", `"string"`)})
			wantCode(t, err, CodeIncompatible, "")
			refusal, _ := errors.AsType[*Error](err)
			return refusal.Verdict
		}
		gate := n.registry.explaining
		for range cap(gate) {
			gate <- struct{}{}
		}
		verdict := refused()
		if wantCode(t, verdict.Explain(t.Context()), CodeOverloaded, "at once"); verdict.Findings[0].Example != nil {
			t.Error("a refusal was explained out of turn")
		}
		<-gate
		for range 2 {
			if refused().Findings[0].Example == nil {
				t.Error("a refusal was not explained in its turn")
			}
		}
	})
}

func TestAFailureOfTheLogEndsInOneFullStop(t *testing.T) {
	n := newNode(t, Options{})
	n.away = kerr.NotEnoughReplicas
	_, writing := n.Register(t.Context(), Registration{Request: request("a", `"int"`)})
	_, reading := n.ByID(t.Context(), 1, "")
	for _, err := range []error{writing, reading} {
		if err == nil || !strings.HasSuffix(err.Error(), "than required.") {
			t.Errorf("got %v", err)
		}
	}
}
