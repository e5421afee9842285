package impact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// maxUnknown bounds the lookups that fail: binary data that merely starts like
// a frame would otherwise cost a request and an entry for every record.
const maxUnknown = 100

// schemaKey is how a frame names its schema: by one of the two.
type schemaKey struct {
	id   int
	guid string
}

// writer is a schema that records were written with.
type writer struct {
	usage  *Usage
	schema schemas.Schema
	probe  compat.Probe
	// hopeless, if set, is why the candidate can read none of its records.
	hopeless error
}

// try returns why the candidate cannot read a frame's payload, and whether the
// record is at fault itself.
func (w *writer) try(payload []byte) (corrupt bool, err error) {
	if w.hopeless != nil {
		return false, w.hopeless
	}
	codec, body, err := w.schema.Select(payload)
	if err != nil {
		return true, err
	}
	if err = w.probe(codec.Selector(), body); err == nil {
		return false, nil
	}
	if own := codec.Validate(body); own != nil {
		return true, own
	}
	return false, err
}

// writers looks each schema up once for all partitions.
type writers struct {
	Options
	resolver *remote.Resolver

	mu      sync.Mutex
	known   map[schemaKey]*writer
	unknown int
	// listed holds every ID and GUID of the registry, once maxUnknown is reached.
	listed map[schemaKey]bool
}

func newWriters(options Options) *writers {
	return &writers{Options: options, resolver: remote.NewResolver(options.Registry), known: make(map[schemaKey]*writer)}
}

// get returns nil and no error for an unknown schema beyond maxUnknown.
func (w *writers) get(ctx context.Context, key schemaKey) (*writer, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known := w.known[key]; known != nil {
		return known, nil
	}
	if w.unknown >= maxUnknown {
		if err := w.list(ctx); err != nil || !w.listed[key] {
			return nil, err
		}
	}
	found, err := w.lookUp(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("looking up a record's schema: %w", err)
	}
	w.known[key] = found
	return found, nil
}

func (w *writers) list(ctx context.Context) error {
	if w.listed != nil {
		return nil
	}
	versions, err := w.Registry.AllVersions(ctx, subjectname.AllContexts)
	w.listed = make(map[schemaKey]bool)
	for _, v := range versions {
		w.listed[schemaKey{id: v.ID}], w.listed[schemaKey{guid: v.GUID}] = true, true
	}
	return err
}

func (w *writers) lookUp(ctx context.Context, key schemaKey) (*writer, error) {
	version, err := w.read(ctx, key)
	if remote.IsAbsent(err) {
		w.unknown++
		hopeless := errors.New("the registry has no such schema")
		return &writer{usage: &Usage{ID: key.id, GUID: key.guid, Problem: "not in the registry"}, hopeless: hopeless}, nil
	} else if err != nil {
		return nil, err
	}
	// Records may name one schema both ways.
	byID := schemaKey{id: version.ID}
	if same := w.known[byID]; same != nil && version.ID != 0 {
		return same, nil
	}
	found := &writer{usage: &Usage{ID: version.ID, GUID: version.GUID, Type: version.Type()}}
	if version.ID != 0 {
		if found.usage.Versions, err = w.holders(ctx, version.ID); err != nil {
			return nil, err
		}
		w.known[byID] = found
	}
	if w.Candidate == nil {
		return found, nil
	}
	if version.Subject == "" {
		version.Subject = w.Subject // It gives the references their context.
	}
	source, err := w.resolver.Source(ctx, version)
	if err != nil && !remote.IsAbsent(err) {
		return nil, err
	}
	if found.hopeless = err; err == nil {
		found.hopeless = found.prepare(version.Type(), source, w.Candidate)
	}
	return found, nil
}

func (w *writers) read(ctx context.Context, key schemaKey) (remote.Version, error) {
	if key.guid == "" {
		return w.Registry.ByID(ctx, key.id, contextHint(w.Subject))
	}
	version, err := w.Registry.ByGUID(ctx, key.guid)
	if err != nil {
		return version, err
	}
	ids, err := w.Registry.IDsOf(ctx, key.guid)
	version.ID = ids[subjectname.Context(w.Subject)]
	return version, err
}

// holders lists the versions with an ID, the topic's own subject first.
func (w *writers) holders(ctx context.Context, id int) ([]remote.Key, error) {
	holders, err := w.Registry.Holders(ctx, id, contextHint(w.Subject))
	slices.SortFunc(holders, remote.Key.Compare)
	if i := slices.IndexFunc(holders, func(k remote.Key) bool { return k.Subject == w.Subject }); i > 0 {
		holders[0], holders[i] = holders[i], holders[0]
	}
	return holders, err
}

func (w *writer) prepare(t schemas.Type, source *schemas.Source, candidate schemas.Schema) error {
	if other := candidate.Format().Type(); t != other {
		return fmt.Errorf("the record is %s, and the candidate %s", t, other)
	}
	format, err := formats.For(t)
	if err != nil {
		return err
	}
	if w.schema, err = format.Parse(*source, schemas.ParseOptions{Lenient: true}); err != nil {
		return fmt.Errorf("its own schema does not parse: %w", err)
	}
	w.probe, err = format.Probe(candidate, w.schema)
	return err
}

// contextHint returns what finds an ID anywhere in the context of subject. A
// qualified subject itself would find only the IDs that it holds.
func contextHint(subject string) string {
	if context := subjectname.Context(subject); context != subjectname.DefaultContext {
		return subjectname.Whole(context)
	}
	return subject
}
