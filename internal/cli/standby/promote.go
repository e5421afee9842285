package standby

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kanon/kanon/internal/cli/backup"
	"github.com/kanon/kanon/internal/client/remote"
)

// Promotion describes how a standby is opened.
type Promotion struct {
	Standby *remote.Client
	// Source, if it is not nil, is read in full one last time. It should be READONLY.
	Source *remote.Client
	// Skip is how many IDs to leave unused in every context.
	Skip   int
	Logger *slog.Logger
}

// Promote opens a standby to writers, and returns each context's highest ID, after
// which new ones start. A follower that is still running notices, and ends.
func Promote(ctx context.Context, p Promotion) (map[string]int, error) {
	return backup.Replanning(func() (map[string]int, error) { return p.attempt(ctx) })
}

func (p Promotion) attempt(ctx context.Context) (map[string]int, error) {
	target, err := backup.ReadTarget(ctx, p.Standby)
	switch {
	case err != nil:
		return nil, err
	case target.Role == remote.Promoted:
		return nil, fmt.Errorf("the registry at %s has already been promoted", p.Standby)
	case target.Role != remote.Standby:
		return nil, fmt.Errorf("the registry at %s is not a standby", p.Standby)
	}
	if p.Source != nil {
		target, err = p.catchUp(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("the standby was not promoted, as it could not catch up: %w", err)
	}
	return target.Promote(ctx, p.Skip)
}

func (p Promotion) catchUp(ctx context.Context) (*backup.Target, error) {
	follower, err := NewFollower(Options{From: p.Source, To: p.Standby, Logger: p.Logger})
	if err != nil {
		return nil, err
	}
	err = follower.Round(ctx)
	if err == nil && len(follower.warned) > 0 {
		err = errors.New(follower.warned[0])
	}
	return follower.target, err
}
