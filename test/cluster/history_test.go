//go:build unix

package cluster

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

type kind string

const (
	register   kind = "register"
	softDelete kind = "soft delete"
	hardDelete kind = "hard delete"
	readAll    kind = "read"
)

type input struct {
	kind    kind
	subject string
	schema  string // to register
	version int    // to delete
}

type output struct {
	// unknown says that a write may take effect at any later time, or never.
	unknown bool
	// possible holds the versions that an unknown registration can have had.
	possible []int

	refused bool
	version int
	state   subjectState
}

// stored is a version as the API lists it.
type stored struct {
	Subject     string
	Version, ID int
	Schema      string
	Deleted     bool
}

// subjectState is a subject's versions in order, without their IDs.
type subjectState []stored

// modelState ends with the final read.
type modelState struct {
	versions subjectState
	ended    bool
}

// model is a registry that does one thing at a time. Subjects are independent in it.
var model = porcupine.Model{
	Init: func() any { return modelState{} },
	Equal: func(a, b any) bool {
		return a.(modelState).ended == b.(modelState).ended && slices.Equal(a.(modelState).versions, b.(modelState).versions)
	},
	Step: func(state, in, out any) (bool, any) { return state.(modelState).step(in.(input), out.(output)) },
}

// step places a write of unknown outcome either where it has an effect or, for
// "never", after the end. Trying it everywhere would take too long.
func (m modelState) step(in input, got output) (bool, modelState) {
	if m.ended {
		return got.unknown, m
	}
	versions, want := m.versions.after(in)
	next := modelState{versions, in.kind == readAll}
	if got.unknown {
		return !want.refused && (in.kind != register || slices.Contains(got.possible, want.version)), next
	}
	return got.refused == want.refused && got.version == want.version && slices.Equal(got.state, want.state), next
}

func (s subjectState) after(in input) (subjectState, output) {
	at := slices.IndexFunc(s, func(v stored) bool { return v.Version == in.version })
	switch {
	case in.kind == readAll:
		return s, output{state: s}
	case in.kind == register:
		version := 1
		if len(s) > 0 {
			version = s[len(s)-1].Version + 1
		}
		return append(slices.Clip(s), stored{Version: version, Schema: in.schema}), output{version: version}
	case at < 0 || s[at].Deleted != (in.kind == hardDelete):
		return s, output{refused: true}
	case in.kind == hardDelete:
		return slices.Delete(slices.Clone(s), at, at+1), output{version: in.version}
	}
	s = slices.Clone(s)
	s[at].Deleted = true
	return s, output{version: in.version}
}

// history records what clients asked and were told. Porcupine checks the order
// of writes; IDs, which all subjects share, are checked as they are seen.
type history struct {
	mu         sync.Mutex
	began      time.Time
	operations map[string][]porcupine.Operation
	// meanings holds the schema of each ID that any node has named.
	meanings map[int]string
	// acknowledged holds the registrations, and doomed the versions whose hard delete was asked for.
	acknowledged []stored
	doomed       map[stored]bool
	violations   []error
	unknown      int
}

func newHistory() *history {
	return &history{began: time.Now(), operations: map[string][]porcupine.Operation{}, meanings: map[int]string{}, doomed: map[stored]bool{}}
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

// record is called under mu, as is sawID.
func (h *history) record(called int64, in input, out output) {
	returned := h.now()
	if out.unknown {
		returned = math.MaxInt64
		h.unknown++
	}
	h.operations[in.subject] = append(h.operations[in.subject], porcupine.Operation{Call: called, Input: in, Return: returned, Output: out})
}

func (h *history) sawID(id int, schema string) {
	if known, seen := h.meanings[id]; seen && known != schema {
		h.violations = append(h.violations, fmt.Errorf("ID %d means both %s and %s", id, known, schema))
	}
	h.meanings[id] = schema
}

// register must not be given the same subject and schema twice.
func (h *history) register(n *node, subject string, schema int) (v stored, ok bool) {
	called := h.now()
	a := n.register(subject, schema)
	ok = a.into(&v)
	v.Subject, v.Schema = subject, schemaText(schema)
	h.mu.Lock()
	defer h.mu.Unlock()
	if ok {
		h.sawID(v.ID, v.Schema)
		h.acknowledged = append(h.acknowledged, v)
	} else if a.status != 0 && a.status < http.StatusInternalServerError {
		h.violations = append(h.violations, fmt.Errorf("%s refused a registration under %s: %s", n.url, subject, a.body))
	}
	if !a.unsent {
		h.record(called, input{kind: register, subject: subject, schema: v.Schema}, output{unknown: !ok, version: v.Version})
	}
	return v, ok
}

func (h *history) delete(n *node, how kind, subject string, version int) output {
	if how == hardDelete {
		h.mu.Lock()
		h.doomed[stored{Subject: subject, Version: version}] = true
		h.mu.Unlock()
	}
	called := h.now()
	a := n.call(http.MethodDelete, fmt.Sprintf("/subjects/%s/versions/%d?permanent=%t", subject, version, how == hardDelete), nil)
	out := output{refused: a.status == http.StatusNotFound}
	out.unknown = !a.into(&out.version) && !out.refused
	h.mu.Lock()
	defer h.mu.Unlock()
	if !a.unsent {
		h.record(called, input{kind: how, subject: subject, version: version}, out)
	}
	return out
}

// readRecent asks n for an ID that has just been acknowledged, maybe by another node.
func (h *history) readRecent(n *node) {
	h.mu.Lock()
	acknowledged := h.acknowledged
	h.mu.Unlock()
	if len(acknowledged) == 0 {
		return
	}
	v := acknowledged[len(acknowledged)-1]
	a := n.call(http.MethodGet, fmt.Sprint("/schemas/ids/", v.ID), nil)
	h.mu.Lock()
	defer h.mu.Unlock()
	if got := (stored{}); a.into(&got) {
		h.sawID(v.ID, got.Schema)
	} else if a.status == http.StatusNotFound && !h.doomed[stored{Subject: v.Subject, Version: v.Version}] {
		h.violations = append(h.violations, fmt.Errorf("%s does not know the acknowledged %+v", n.url, v))
	}
}

// check ends the history with a read of everything, and says what is wrong with it.
func (h *history) check(final []stored) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	called, states := h.now(), map[string]subjectState{}
	for _, v := range final {
		h.sawID(v.ID, v.Schema)
		states[v.Subject] = append(states[v.Subject], stored{Version: v.Version, Schema: v.Schema, Deleted: v.Deleted})
	}
	for _, v := range h.acknowledged {
		kept := slices.ContainsFunc(states[v.Subject], func(s stored) bool { return s.Version == v.Version && s.Schema == v.Schema })
		if !kept && !h.doomed[stored{Subject: v.Subject, Version: v.Version}] {
			h.violations = append(h.violations, fmt.Errorf("the acknowledged %+v is lost", v))
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(h.operations)) {
		h.narrow(subject, states[subject])
		h.record(called, input{kind: readAll, subject: subject}, output{state: states[subject]})
		if result := porcupine.CheckOperationsTimeout(model, h.operations[subject], patience); result != porcupine.Ok {
			h.violations = append(h.violations, fmt.Errorf("the writes to %s are not linearizable (%s):%s", subject, result, describe(h.operations[subject])))
		}
	}
	return errors.Join(h.violations...)
}

// narrow notes that an unknown registration either shows in the end, or had a
// version that was hard-deleted.
func (h *history) narrow(subject string, final subjectState) {
	var doomed []int
	for _, op := range h.operations[subject] {
		if in := op.Input.(input); in.kind == hardDelete && !op.Output.(output).refused {
			doomed = append(doomed, in.version)
		}
	}
	for i, op := range h.operations[subject] {
		if out := op.Output.(output); out.unknown {
			out.possible = doomed
			if at := slices.IndexFunc(final, func(v stored) bool { return v.Schema == op.Input.(input).schema }); at >= 0 {
				out.possible = []int{final[at].Version}
			}
			h.operations[subject][i].Output = out
		}
	}
}

func describe(operations []porcupine.Operation) (text string) {
	for _, op := range operations {
		text += fmt.Sprintf("\n  %v to %v: %v gave %+v", time.Duration(op.Call), time.Duration(op.Return), op.Input, op.Output)
	}
	return text
}
