package registry

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Right is what an operation needs on a subject.
type Right int

// The rights. Write includes Read, and Admin includes Write.
const (
	// Read covers reads, lookups, checks and references to the subject.
	Read Right = iota + 1
	// Write covers registering and soft-deleting.
	Write
	// Admin covers hard deletes, config, modes and skipping the check.
	Admin
	// Register lies between Read and Write: it covers registering, but no delete. A
	// Guard is asked for it only if it does not allow Write.
	Register
)

func (r Right) String() string {
	names := [...]string{"no", "read", "write", "admin", "register"}
	if r < 0 || int(r) >= len(names) {
		return fmt.Sprintf("Right(%d)", int(r))
	}
	return names[r]
}

// Guard stands for whoever asks.
type Guard interface {
	// Allows is given a qualified subject, or ":.name:" for all subjects of a
	// context, or ":*:" for all contexts.
	Allows(right Right, subject string) bool
	// Changed is called when an operation of this caller's has changed the registry.
	Changed()
}

// Caller is the registry as one principal may use it: operations are refused
// and lists are filtered by its rights.
type Caller struct {
	registry *Registry
	guard    Guard
}

// For returns the registry's operations under a guard; nil allows everything.
func (r *Registry) For(guard Guard) Caller { return Caller{r, guard} }

func (c Caller) state() *state { return c.registry.applied.Load() }

// freshest catches up with the log first, unless the log is away.
func (c Caller) freshest(ctx context.Context) *state {
	_ = c.registry.log.CatchUp(ctx)
	return c.state()
}

func (c Caller) allows(right Right, subject string) bool {
	return c.guard == nil || right == Register && c.guard.Allows(Write, subject) || c.guard.Allows(right, subject)
}

func (c Caller) require(right Right, subject string) error {
	if c.allows(right, subject) {
		return nil
	}
	return fail(CodeForbidden, "This needs the %s right on %q.", right, subject)
}

// resolve returns the subject that a name stands for, after its alias, provided
// that the caller has the right on both.
func (c Caller) resolve(s *state, right Right, name string) (string, error) {
	name = subjectname.Clean(name)
	if err := c.require(right, name); err != nil {
		return "", err
	}
	subject := s.dealias(name)
	if subject == name {
		return name, nil
	}
	return subject, c.require(right, subject)
}

// confirmed runs a read, and runs it again after catching up with the log if it
// found nothing. behind is the failure to catch up, if there was one.
func confirmed[T any](ctx context.Context, c Caller, read func(*state) (T, error)) (result T, err, behind error) {
	s := c.state()
	result, err = read(s)
	if statusOf(err) != http.StatusNotFound {
		return result, err, nil
	}
	behind = c.registry.log.CatchUp(ctx)
	if c.state() != s {
		result, err = read(c.state())
	}
	return result, err, behind
}

// readSubject is confirmed for reads that answer from memory while the log is away.
func readSubject[T any](ctx context.Context, c Caller, read func(*state) (T, error)) (T, error) {
	result, err, _ := confirmed(ctx, c, read)
	return result, err
}

// readID is confirmed for reads by ID or GUID. Consumers skip a record whose ID
// is unknown, so they are not told that by a node that may be behind.
func readID[T any](ctx context.Context, c Caller, read func(*state) (T, error)) (T, error) {
	result, err, behind := confirmed(ctx, c, read)
	if behind != nil && statusOf(err) == http.StatusNotFound {
		err = fail(CodeStoreError, "This node does not know the schema, and cannot tell whether it is new: %s.", clause(behind))
	}
	return result, err
}
