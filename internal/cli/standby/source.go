package standby

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/kanon/kanon/internal/cli/backup"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/migrate"
	"github.com/kanon/kanon/internal/client/remote"
)

// view is a source as one round saw it.
type view struct {
	// state is the same pointer from round to round while only side state changes.
	state     *backup.State
	fromKanon bool
	// asOf is a time before which the source made no change that state lacks.
	asOf time.Time
	// warnings name what the source holds and state lacks.
	warnings []string
	// incomplete holds the subjects that the warnings concern.
	incomplete map[string]bool
}

// source reads Kanon through its backup, whenever its revision has changed, and
// any other registry through Confluent's API.
type source struct {
	client *remote.Client
	sweep  int
	last   view

	revision *int64
	highest  kanonapi.HighestIDs

	reader   *migrate.Reader
	snapshot *migrate.Snapshot
}

func (s *source) read(ctx context.Context) (view, error) {
	start := time.Now()
	revision, err := s.client.Revision(ctx)
	switch {
	case err != nil:
	case revision != nil:
		s.last.asOf = start
		err = s.readKanon(ctx, *revision)
	case s.last.fromKanon:
		// A proxy before a Kanon that is away may answer 404 to everything.
		err = fmt.Errorf("%s no longer answers as Kanon", s.client)
	default:
		err = s.readOther(ctx)
	}
	return s.last, err
}

func (s *source) readKanon(ctx context.Context, revision int64) error {
	// A schema that was registered and removed between two rounds shows only here.
	highest, err := s.client.HighestIDs(ctx)
	if err != nil {
		return err
	}
	if s.last.fromKanon && s.revision != nil && *s.revision == revision && maps.Equal(highest, s.highest) {
		return s.last.state.DownloadSide(ctx, s.client)
	}
	state, err := backup.FromRegistry(ctx, s.client)
	if err != nil {
		return err
	}
	s.last = view{state: state, fromKanon: true, asOf: s.last.asOf, warnings: state.Skipped()}
	// The backup may be newer than the revision asked for before it, which a later
	// change could bring back. So the revision counts only if it has not moved.
	after, err := s.client.Revision(ctx)
	s.revision, s.highest = after, highest
	if after != nil && *after != revision {
		s.revision = nil
	}
	return err
}

func (s *source) readOther(ctx context.Context) (err error) {
	if s.reader == nil {
		s.reader, err = migrate.NewReader(ctx, s.client, nil, func(int64, int64) {})
	} else {
		err = s.reader.Refresh(ctx, s.sweep)
	}
	if err != nil {
		return err
	}
	if snapshot := s.reader.Snapshot(); !reflect.DeepEqual(snapshot, s.snapshot) {
		s.snapshot, s.last.state = snapshot, backup.FromSnapshot(snapshot)
		s.last.incomplete = snapshot.Incomplete
		s.last.warnings = slices.Concat(snapshot.Gaps, s.last.state.Skipped())
	}
	s.last.asOf = s.reader.Oldest()
	return s.last.state.DownloadSide(ctx, s.client)
}
