// Package standby keeps a Kanon server in step with any other registry, and
// promotes it when that registry is lost.
//
// A follower keeps nothing that it cannot read again. The standby itself records
// that it is one, and refuses other writers whether or not a follower is running.
package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kanon/kanon/internal/cli/backup"
	"github.com/kanon/kanon/internal/client/remote"
)

// Options describe a follower.
type Options struct {
	From, To *remote.Client
	// Interval is the pause between two rounds.
	Interval time.Duration
	// Sweep is how many subjects of a source other than Kanon each round reads again.
	Sweep int
	// Force lets the first round remove whatever the source lacks, and take over a
	// target that has been promoted.
	Force  bool
	Logger *slog.Logger
}

// Follower copies a source's changes to a standby.
type Follower struct {
	Options
	source  source
	metrics *metrics
	// target is the standby as it was last read, or nil if it must be read again.
	target *backup.Target
	// mirrored is the source's state that target is known to equal, or nil.
	mirrored *backup.State
	// following is true once the target has been seen to be a standby.
	following bool
	// warned holds the warnings about the source that were last logged.
	warned []string
}

// NewFollower makes no request.
func NewFollower(options Options) (*Follower, error) {
	if options.From.Context() != "" || options.To.Context() != "" {
		return nil, errors.New("a standby is a copy of a whole registry, so neither URL may name a context")
	}
	return &Follower{Options: options, source: source{client: options.From, sweep: options.Sweep}, metrics: newMetrics()}, nil
}

// Run follows until ctx ends or the standby is promoted. It outlasts any outage
// of either side, and fails only for a target that must not become a standby.
func (f *Follower) Run(ctx context.Context) error {
	failure, announced := "", false
	for {
		err := f.Round(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errPromoted):
			f.Logger.Info("the standby has been promoted, so following ends")
			return nil
		case errors.Is(err, backup.ErrNotAStandby):
			return err
		case err != nil && err.Error() != failure:
			f.Logger.Error("the standby is falling behind", "reason", err)
			failure, announced = err.Error(), false
		case err == nil && !announced:
			f.Logger.Info("the standby is in step", "source", f.From.String(), "versions", f.target.Stats().Versions)
			failure, announced = "", true
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(f.Interval):
		}
	}
}

var errPromoted = errors.New("the standby has been promoted")

// Round reads the source, writes what the standby lacks, and reads the standby
// again. It succeeds only if the two were then equal.
func (f *Follower) Round(ctx context.Context) error {
	// The standby comes first, so that a promotion is noticed while the source is away.
	if err := f.readTarget(ctx); err != nil {
		return f.metrics.failed(sideTarget, err)
	}
	view, err := f.source.read(ctx)
	if err != nil {
		return f.metrics.failed(sideSource, err)
	}
	view.warnings = slices.Concat(view.warnings, view.state.Unread)
	f.warn(view.warnings)
	if err := f.mirror(ctx, view); err != nil {
		f.target = nil
		return f.metrics.failed(sideTarget, err)
	}
	f.metrics.inStep(view)
	return nil
}

func (f *Follower) mirror(ctx context.Context, view view) error {
	if view.state == f.mirrored && f.target.SameSide(view.state) {
		return nil
	}
	f.mirrored = nil
	if !f.following && !f.Force {
		if err := f.checkDirection(ctx, view); err != nil {
			return err
		}
	}
	options := backup.MirrorOptions{ExactHighest: view.fromKanon, Spare: view.incomplete, Force: f.Force}
	// The second pass finds nothing to write unless the standby has dropped a record.
	for range 2 {
		wasStandby := f.target.Role == remote.Standby
		written, err := f.target.Mirror(ctx, view.state, options)
		f.metrics.written.Add(float64(written))
		if err != nil {
			return err
		}
		f.following, f.Force, options.Force = true, false, false
		if written == 0 && wasStandby {
			f.mirrored = view.state
			return nil
		}
		f.Logger.Info("wrote to the standby", "records", written)
		f.target = nil
		if err := f.readTarget(ctx); err != nil {
			return err
		}
	}
	return errors.New("the standby still differs from the source after a write; 'kanon migrate --dry-run' shows where")
}

// checkDirection catches the slips that would close a primary to its writers:
// naming it twice, or swapping it with its standby.
func (f *Follower) checkDirection(ctx context.Context, view view) error {
	if !view.fromKanon {
		return nil
	}
	source, errSource := f.From.Identity(ctx)
	target, errTarget := f.To.Identity(ctx)
	role, errRole := f.From.Role(ctx)
	switch err := cmp.Or(errSource, errTarget, errRole); {
	case err != nil:
		return err
	case source == target && source.Kafka != "":
		return fmt.Errorf("%w: it has the source's cluster ID and group, so it seems to be the source; if it is a copy, give --force", backup.ErrNotAStandby)
	case role == remote.Standby:
		return fmt.Errorf("%w: the source is a standby itself, so --from and --to may be swapped; if they are not, give --force", backup.ErrNotAStandby)
	default:
		return nil
	}
}

// readTarget reads the standby's schemas only if its revision has changed.
func (f *Follower) readTarget(ctx context.Context) error {
	revision, err := f.To.Revision(ctx)
	if err != nil {
		return err
	}
	if revision == nil && f.following {
		return fmt.Errorf("%s no longer answers as Kanon", f.To)
	} else if revision == nil {
		return fmt.Errorf("%w: %s is not Kanon, or these credentials may not use its routes", backup.ErrNotAStandby, f.To)
	}
	if f.target != nil && f.target.Revision() == *revision {
		return f.target.DownloadSide(ctx, f.To)
	}
	f.target, f.mirrored = nil, nil
	target, err := backup.ReadTarget(ctx, f.To)
	if err != nil {
		return err
	}
	if target.Role == remote.Promoted && f.following {
		return errPromoted
	}
	if target.Role == remote.Promoted && !f.Force {
		return fmt.Errorf("%w: it has been promoted; --force makes it a standby again", backup.ErrNotAStandby)
	}
	f.target, f.following = target, f.following || target.Role == remote.Standby
	return nil
}

func (f *Follower) warn(warnings []string) {
	for _, warning := range warnings {
		if !slices.Contains(f.warned, warning) {
			f.Logger.Warn("the standby lacks something", "reason", warning)
		}
	}
	f.warned = warnings
}
