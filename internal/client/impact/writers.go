package impact

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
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
	usage *Usage
	// absent says that the registry has no such schema.
	absent bool
}

// writers looks each schema up once for all partitions.
type writers struct {
	Options

	mu      sync.Mutex
	known   map[schemaKey]*writer
	unknown int
	// listed holds every ID and GUID of the registry, once maxUnknown is reached.
	listed map[schemaKey]bool
}

func newWriters(options Options) *writers {
	return &writers{Options: options, known: make(map[schemaKey]*writer)}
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
		return &writer{usage: &Usage{ID: key.id, GUID: key.guid, Problem: "not in the registry"}, absent: true}, nil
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
	return found, nil
}

func (w *writers) read(ctx context.Context, key schemaKey) (remote.Version, error) {
	if key.guid == "" {
		return w.Registry.ByID(ctx, key.id, records.Config{}.Hint(w.Subject))
	}
	version, err := w.Registry.ByGUID(ctx, key.guid)
	if err != nil {
		return version, err
	}
	version.ID, err = w.idOf(ctx, key.guid)
	return version, err
}

// idOf returns the ID that a GUID has in the context that the subject means, or 0.
func (w *writers) idOf(ctx context.Context, guid string) (int, error) {
	ids, err := w.Registry.IDsOf(ctx, guid)
	if err != nil {
		return 0, err
	}
	meant, err := records.ContextOfGUID(ids, w.Subject, func(subject string, id int) (bool, error) {
		holders, err := w.Registry.Holders(ctx, id, records.Config{}.Whole(subjectname.Context(subject)))
		return slices.ContainsFunc(holders, func(k remote.Key) bool { return k.Subject == subject }), err
	})
	return ids[meant], err
}

// subjectOf returns the qualified subject that a name stands for, since its context
// decides what an ID or a GUID means.
func subjectOf(ctx context.Context, client *remote.Client, name string) (string, error) {
	subject, _, err := client.Dealias(ctx, name)
	if err != nil && remote.Status(err)/100 != 4 { // Reading by ID needs no right on the config.
		return "", err
	}
	qualified := subjectname.Clean(subject)
	if client.Spell(qualified) != qualified {
		return "", fmt.Errorf("%q is in the default context, and the registry's URL names %s; leave the context out of the URL", subject, client.Context())
	}
	return qualified, nil
}

// holders lists the versions with an ID, the topic's own subject first.
func (w *writers) holders(ctx context.Context, id int) ([]remote.Key, error) {
	holders, err := w.Registry.Holders(ctx, id, records.Config{}.Hint(w.Subject))
	slices.SortFunc(holders, remote.Key.Compare)
	if i := slices.IndexFunc(holders, func(k remote.Key) bool { return k.Subject == w.Subject }); i > 0 {
		holders[0], holders[i] = holders[i], holders[0]
	}
	return holders, err
}
