package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

// Reader reads any registry through Confluent's API. It first goes by the lists
// of subjects and versions, and then checks them in a second way, because
// registries cut their lists without saying so.
type Reader struct {
	client  *remote.Client
	isKanon bool
	// context is the only one that is read, or "" for all.
	context  string
	progress func(done, total int64)

	mu     sync.Mutex
	scopes map[string]*scopeAnswers
	// listed holds the subjects that are listed, and live those among them that
	// are listed as having a live version.
	listed, live []string
	// aliasesAt is when the aliases were last listed.
	aliasesAt time.Time
	habits    habits

	// backup is nil unless the registry is Kanon and the caller may take one.
	backup *backupIndex
	// strays are IDs in use that did not lead to a version that could be read.
	strays    map[remote.ContextID]remote.Sighting
	highest   kanonapi.HighestIDs
	unchecked []string
}

// scopeAnswers is what a registry has answered about one scope.
type scopeAnswers struct {
	Settings
	// inherits is true if the config turned out not to be the one in effect.
	inherits           bool
	versions, unserved []remote.Version
	associations       []remote.Association
	askedAt            time.Time
}

func (a *scopeAnswers) hasVersions() bool { return len(a.versions)+len(a.unserved) > 0 }

func (a *scopeAnswers) isLive() bool {
	return slices.ContainsFunc(a.versions, func(v remote.Version) bool { return !v.Deleted })
}

// NewReader returns a reader that has read the whole registry, and the further
// scopes, which the registry may not list. It reports its progress meanwhile.
func NewReader(ctx context.Context, client *remote.Client, further []string, progress func(done, total int64)) (*Reader, error) {
	r := &Reader{
		client: client, context: client.Context(), progress: progress,
		scopes: map[string]*scopeAnswers{}, strays: map[remote.ContextID]remote.Sighting{}, highest: kanonapi.HighestIDs{},
	}
	if err := r.readAll(ctx, further); err != nil {
		return nil, fmt.Errorf("reading %s: %w", client, err)
	}
	r.progress = func(int64, int64) {}
	return r, nil
}

func (r *Reader) readAll(ctx context.Context, further []string) error {
	revision, err := r.client.Revision(ctx)
	if err != nil {
		return err
	}
	r.isKanon = revision != nil
	if r.isKanon {
		r.backup, err = indexBackup(ctx, r.client)
	}
	if err != nil {
		return err
	}
	if r.backup != nil {
		further = slices.Concat(further, r.backup.scopes)
	}
	if err := r.readListed(ctx, further); err != nil {
		return err
	}
	if err := r.checkEveryID(ctx); err != nil {
		return err
	}
	return r.learnHabits(ctx)
}

// Refresh brings a reader up to date at a cost that grows little with the size
// of the registry. It reads what the list of subjects and the next IDs show to be
// new, and the settings of the top level and the contexts. Other changes show
// only in a subject's own routes, so it also reads the sweep subjects that it has
// not read for longest. After an error it can be called again.
func (r *Reader) Refresh(ctx context.Context, sweep int) error {
	// Subjects of which nothing is left would otherwise be swept for ever.
	maps.DeleteFunc(r.scopes, func(scope string, answers *scopeAnswers) bool {
		_, listed := slices.BinarySearch(r.listed, scope)
		_, live := slices.BinarySearch(r.live, scope)
		return !listed && !live && !answers.hasVersions() && len(answers.Config) == 0 && answers.Mode == "" && remote.IsSubject(scope)
	})
	stalest := slices.SortedFunc(maps.Keys(r.scopes), func(a, b string) int { return r.scopes[a].askedAt.Compare(r.scopes[b].askedAt) })
	stalest = slices.DeleteFunc(stalest, func(scope string) bool { return !remote.IsSubject(scope) })
	err := r.readListed(ctx, stalest[:min(sweep, len(stalest))])
	if err == nil {
		err = r.checkNextIDs(ctx)
	}
	if err == nil {
		err = r.learnHabits(ctx)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.client, err)
	}
	return nil
}

// Oldest returns when the stalest part of the snapshot was read. No change that
// the registry made before that time is missing from it.
func (r *Reader) Oldest() time.Time {
	oldest := time.Now()
	for _, answers := range r.scopes {
		if answers.askedAt.Before(oldest) {
			oldest = answers.askedAt
		}
	}
	return oldest
}

// readListed reads the due scopes, the top level and the contexts, and every
// listed subject or alias that is new, or has been deleted or revived.
func (r *Reader) readListed(ctx context.Context, due []string) (err error) {
	// Listing aliases is costly, so it is done once for each pass over the subjects.
	var aliases []string
	if r.backup == nil && !r.aliasesAt.After(r.Oldest()) {
		aliases, err = r.client.Aliases(ctx)
		r.aliasesAt = time.Now()
	}
	if err != nil {
		return err
	}
	r.listed, _, err = r.client.ListedSubjects(ctx, true)
	if err != nil {
		return err
	}
	r.live, _, err = r.client.ListedSubjects(ctx, false)
	if err != nil {
		return err
	}
	contexts, err := r.client.Contexts(ctx)
	if err != nil {
		return err
	}
	due = append(slices.Clone(due), subjectname.Join(r.mainContext(), ""))
	for _, name := range contexts {
		due = append(due, subjectname.Join(name, ""), subjectname.Whole(subjectname.GlobalContext))
	}
	for _, scope := range slices.Concat(r.listed, r.live, aliases) {
		if r.scopes[scope] == nil {
			due = append(due, scope)
		}
	}
	for scope, answers := range r.scopes {
		_, listedLive := slices.BinarySearch(r.live, scope)
		_, listed := slices.BinarySearch(r.listed, scope)
		if !remote.IsSubject(scope) || listedLive != answers.isLive() || !listed && answers.hasVersions() {
			due = append(due, scope)
		}
	}
	return r.readScopes(ctx, due)
}

// mainContext is the context that a plain subject name means.
func (r *Reader) mainContext() string { return cmp.Or(r.context, subjectname.DefaultContext) }

func (r *Reader) covers(scope string) bool {
	context := subjectname.Context(scope)
	return context != kanonapi.OwnContext && (r.context == "" || r.context == context)
}

func (r *Reader) readScopes(ctx context.Context, scopes []string) error {
	scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	scopes = slices.DeleteFunc(scopes, func(scope string) bool { return !r.covers(scope) })
	var done int64
	return remote.Each(ctx, scopes, func(ctx context.Context, scope string) error {
		answers := &scopeAnswers{askedAt: time.Now()}
		if err := r.readSettings(ctx, scope, answers); err != nil {
			return fmt.Errorf("the settings of %s: %w", describe(scope), err)
		}
		if err := r.readVersions(ctx, scope, answers); err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if before := r.scopes[scope]; before != nil {
			for _, v := range before.versions {
				answers.recover(v)
			}
		}
		r.scopes[scope] = answers
		done++
		r.progress(done, int64(len(scopes)))
		return nil
	})
}

func (r *Reader) readSettings(ctx context.Context, scope string, answers *scopeAnswers) (err error) {
	answers.Config, err = r.client.Config(ctx, scope)
	if err != nil {
		return err
	}
	maps.DeleteFunc(answers.Config, func(_ string, value any) bool { return value == nil })
	answers.Mode, err = r.client.Mode(ctx, scope)
	if err != nil || !remote.IsSubject(scope) {
		return err
	}
	switch {
	case r.isKanon && answers.Config.Text("alias") == "":
		// An alias would answer with the strictness of the subject that it stands for.
		answers.strict, err = r.client.Strict(ctx, scope)
	case !r.isKanon && isBareLevel(answers.Config):
		var effective remote.Config
		effective, err = r.client.EffectiveConfig(ctx, scope)
		answers.inherits = effective[remote.LevelKey] != answers.Config[remote.LevelKey]
	}
	return err
}

func (r *Reader) readVersions(ctx context.Context, subject string, answers *scopeAnswers) (err error) {
	if !remote.IsSubject(subject) {
		return nil
	}
	if answers.Config.Text("alias") != "" {
		// The subject's routes would answer for the one that it stands for.
		versions, err := r.client.AllVersions(ctx, subject)
		answers.versions = slices.DeleteFunc(versions, func(v remote.Version) bool { return v.Subject != subject })
		return err
	}
	answers.versions, answers.unserved, err = r.client.ServedVersions(ctx, subject, true)
	if remote.Status(err) == http.StatusNotFound {
		// A proxy has refused the name. The subject is then reported as a gap.
		return nil
	}
	for i := range answers.versions {
		// Apicurio leaves the group out of the name in its answers.
		answers.versions[i].Subject = subject
	}
	if err == nil && answers.hasVersions() {
		answers.associations, err = r.client.Associations(ctx, subject)
	}
	return err
}

// recover supplies the content of a version that is listed but not served. It
// does nothing for any other version.
func (a *scopeAnswers) recover(v remote.Version) {
	at := slices.IndexFunc(a.unserved, func(listed remote.Version) bool { return listed.Version == v.Version })
	if at < 0 {
		return
	}
	v.Subject, v.Deleted = a.unserved[at].Subject, a.unserved[at].Deleted
	a.versions, a.unserved = append(a.versions, v), slices.Delete(a.unserved, at, at+1)
}

func (r *Reader) catalog() remote.Catalog {
	versions := remote.Catalog{}
	for _, answers := range r.scopes {
		for _, v := range answers.versions {
			versions[v.Key()] = v
		}
	}
	return versions
}

// Snapshot returns what has been read. It holds no side state.
func (r *Reader) Snapshot() *Snapshot {
	s := &Snapshot{Versions: r.catalog(), Highest: maps.Clone(r.highest), Unchecked: slices.Clone(r.unchecked), Incomplete: map[string]bool{}, isKanon: r.isKanon}
	if r.backup != nil && r.context == "" {
		s.own = r.backup.own
	}
	r.fillSettings(s)
	for _, scope := range s.scopes() {
		answers := r.scopes[scope]
		s.Associations = append(s.Associations, answers.associations...)
		for _, v := range answers.unserved {
			s.addGap(scope, "%v is listed, but served neither by its number nor by an ID", v.Key())
		}
		if _, listed := slices.BinarySearch(r.live, scope); listed && !answers.hasVersions() {
			s.addGap(scope, "%q is listed, but is not found when it is asked for by name", scope)
		}
	}
	r.fillStrays(s)
	return s
}
