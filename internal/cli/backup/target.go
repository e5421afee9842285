package backup

import (
	"context"
	"fmt"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
)

// mostAttempts is how often a write is planned again because other writers came between.
const mostAttempts = 20

// Target is a Kanon server and the state in which it was read. A write to it
// fails with kanonapi.CodeRegistryChanged if anyone else has written since.
type Target struct {
	*State
	Role remote.Role

	client *remote.Client
	// revision is nil for the first write to a registry that must be new.
	revision *int64
}

// ReadTarget reads a Kanon server.
func ReadTarget(ctx context.Context, client *remote.Client) (t *Target, err error) {
	t = &Target{client: client}
	// Asked for first, the revision also covers the time that reading takes.
	t.revision, err = client.Revision(ctx)
	if err != nil {
		return nil, err
	}
	t.State, err = FromRegistry(ctx, client)
	if err != nil {
		return nil, err
	}
	t.Role, err = client.Role(ctx)
	return t, err
}

// openTarget is ReadTarget for a restore, which a standby would undo.
func openTarget(ctx context.Context, client *remote.Client) (*Target, error) {
	t, err := ReadTarget(ctx, client)
	if err == nil && t.Role == remote.Standby {
		return nil, fmt.Errorf("the registry at %s is a standby; restore to its source, or run 'kanon promote' first", client)
	}
	return t, err
}

// Revision returns the revision that the target was read at, or last written to.
func (t *Target) Revision() int64 { return *t.revision }

// write appends records, in several parts if they are long. It does not update t.State.
func (t *Target) write(ctx context.Context, records []registry.Record, progress Progress) error {
	return inParts(records, progress, func(part []registry.Record) error {
		request := kanonapi.RestoreRequest{Revision: t.revision}
		for _, record := range part {
			request.Records = append(request.Records, portable(record))
		}
		next, err := t.client.Restore(ctx, request)
		t.revision = &next
		return err
	})
}

// Replanning runs attempt, which reads a Target and writes to it, again whenever
// another writer has come between the two.
func Replanning[T any](attempt func() (T, error)) (result T, err error) {
	for range mostAttempts {
		result, err = attempt()
		if remote.Code(err) != kanonapi.CodeRegistryChanged {
			break
		}
	}
	return result, err
}
