package registry

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Each write is checked against the one before it, although all were first decided
// on the same state.
func TestRacingWritesOfOneSubjectAllGetThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		versions, errs := holdFirstAppend(n, 3*maxAttempts, oneSubject, nil)()
		n.must(errors.Join(errs...))
		for i, v := range versions {
			if v.Number != i+2 || v.ID != i+2 {
				t.Errorf("write %d got version %d and ID %d", i, v.Number, v.ID)
			}
		}
		if left := len(n.registry.subjectLocks.locks); left != 0 {
			t.Errorf("%d locks are left", left)
		}
	})
}

// fillParseMemory stands for slow parses: no other can start until free is called.
func fillParseMemory(n *node, lane lane) (free func()) {
	n.must(lane.Acquire(n.t.Context(), int64(lane.texts)))
	return func() { lane.Release(int64(lane.texts)) }
}

func TestAWriteThatNeedsANewCheckHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		finish := holdFirstAppend(n, 0, oneSubject, nil)
		var raced *Version
		go func() { raced = n.register("a", record("raced")) }()
		synctest.Wait()
		free := fillParseMemory(n, n.registry.parseMemory.small)
		finish()
		synctest.Wait()
		start := time.Now()
		n.must(n.configure("unrelated", `{"compatibilityLevel":"FULL"}`))
		if raced != nil || time.Since(start) > 0 {
			t.Errorf("the unrelated write took %v, and the raced one gave %v", time.Since(start), raced)
		}
		free()
		synctest.Wait()
		if raced == nil || raced.Number != 2 {
			t.Errorf("the raced write gave %v", raced)
		}
	})
}

// Unrelated writes move the IDs that a batch would get, which must not send it back.
func TestABatchThatBuildsOnItselfIsCheckedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		finish := holdFirstAppend(n, 0, ownSubject, nil)
		var err error
		var versions []*Version
		go func() {
			versions, err = n.ApplyChanges(t.Context(), nil, []Change{
				{Request: request("part", record("a"))}, {Request: request("part", record("a", "b"))},
				{Request: request("whole", `["null","R"]`, Reference{Name: "R", Subject: "part", Version: Latest})},
			})
		}()
		synctest.Wait()
		defer fillParseMemory(n, n.registry.parseMemory.small)()
		finish()
		synctest.Wait()
		if err != nil || len(versions) != 3 || versions[2].ID != 4 || versions[2].References[0].Version != 2 {
			t.Errorf("got %v and %v", versions, err)
		}
	})
}

func TestLargeParsesWaitTheirTurnAndSmallOnesPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, Options{})
		large := `{"type":"int","doc":"` + strings.Repeat("x", 200_000) + `"}`
		n.register("large", `{"type":"fixed","name":"F","size":1,"doc":"`+strings.Repeat("x", 200_000)+`"}`)
		free := fillParseMemory(n, n.registry.parseMemory.large)
		n.register("small", `"int"`)
		n.register("medium", large[:50_000]+`"}`)
		for _, r := range []Request{request("a", large), request("a", `["null","F"]`, Reference{Name: "F", Subject: "large", Version: 1})} {
			_, err := n.Register(t.Context(), Registration{Request: r})
			wantCode(t, err, CodeOverloaded, "max-parse-memory")
		}
		_, err := n.Lookup(t.Context(), request("large", large), false)
		wantCode(t, err, CodeOverloaded, "max-parse-memory")
		time.AfterFunc(time.Second, free)
		n.register("a", large)
	})
}

func TestAHistoryBeyondTheParseMemoryIsCheckedInGroups(t *testing.T) {
	n := newNode(t, Options{MaxParseMemory: 1})
	n.must(n.configure("a", `{"compatibilityLevel":"NONE"}`))
	for _, text := range []string{`"string"`, `"int"`, `"long"`} {
		n.register("a", text)
	}
	n.must(n.configure("a", `{"compatibilityLevel":"BACKWARD_TRANSITIVE"}`))
	verdict, err := n.Check(t.Context(), request("a", `"double"`), 0)
	n.must(err)
	if verdict.Compatible || verdict.Findings[0].Version != 1 {
		t.Errorf("got %+v, want a refusal against version 1", verdict.Report)
	}
	n.register("a", `["string","long"]`)
}

func TestAVersionLargerThanTheLogsLimitCanBeDeleted(t *testing.T) {
	n := newNode(t, Options{})
	n.register("a", record(strings.Repeat("x", 400), strings.Repeat("y", 400)))
	n.maxBytes = 600
	for _, permanent := range []bool{false, true} {
		_, err := n.DeleteVersion(t.Context(), "a", 1, permanent)
		n.must(err)
	}
	n.wantNoID(1)
}

func TestAnUnknownRightHasAName(t *testing.T) {
	if got := fmt.Sprint(Right(-1), Right(99), Admin); got != "Right(-1) Right(99) admin" {
		t.Error(got)
	}
}
