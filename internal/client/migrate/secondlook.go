package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
)

const (
	// refreshReach is how many IDs beyond the highest a refresh asks for.
	refreshReach = 5
	// longestRanges is how many ranges of IDs a message spells out.
	longestRanges = 5
)

// checkEveryID is the second look at a whole registry. For Kanon it goes by the
// backup, and for other registries by asking who holds each ID.
func (r *Reader) checkEveryID(ctx context.Context) error {
	if r.isKanon {
		highest, err := r.client.HighestIDs(ctx)
		if err != nil {
			return err
		}
		maps.DeleteFunc(highest, func(context string, _ int) bool { return !r.covers(subjectname.Whole(context)) })
		maps.Copy(r.highest, highest)
	}
	if r.backup != nil {
		sightings := map[remote.ContextID]remote.Sighting{}
		for id, holders := range r.backup.holders {
			sightings[id] = remote.Sighting{ID: id.ID, Holders: holders}
		}
		return r.reconcile(ctx, sightings)
	}
	r.unchecked = []string{"subjects that these credentials may not read, and the settings of subjects that have no versions"}
	byContext := r.versionsByContext()
	for _, context := range slices.Sorted(maps.Keys(byContext)) {
		if err := r.checkContext(ctx, context, byContext[context]); err != nil {
			return err
		}
	}
	return nil
}

// versionsByContext gives one version for each ID, highest last. Contexts
// without versions are included.
func (r *Reader) versionsByContext() map[string][]remote.Version {
	byContext := map[string][]remote.Version{}
	for scope := range r.scopes {
		byContext[subjectname.Context(scope)] = nil
	}
	delete(byContext, subjectname.GlobalContext)
	for _, v := range slices.SortedFunc(maps.Values(r.catalog().ByID()), func(a, b remote.Version) int { return a.ID - b.ID }) {
		context := v.ContextID().Context
		byContext[context] = append(byContext[context], v)
	}
	return byContext
}

// newScan starts a scan from what the registry says is a context's highest ID.
func (r *Reader) newScan(ctx context.Context, context string, versions []remote.Version) (scan remote.IDScan, err error) {
	scan.Context = context
	if len(versions) == 0 {
		return scan, nil
	}
	newest := versions[len(versions)-1]
	scan.Highest, err = r.client.MaxID(ctx, newest)
	if scan.Highest < newest.ID {
		scan.Highest = 0
	}
	return scan, err
}

func (r *Reader) checkContext(ctx context.Context, context string, versions []remote.Version) error {
	scan, err := r.newScan(ctx, context, versions)
	if err != nil {
		return err
	}
	for _, v := range versions {
		scan.Known = append(scan.Known, v.ID)
	}
	found, err := r.runScan(ctx, scan)
	if err != nil {
		return err
	}
	if len(versions) > 0 && !slices.ContainsFunc(found.Sightings, func(s remote.Sighting) bool { return s.Holders != nil }) {
		r.unchecked = append(r.unchecked, fmt.Sprintf("which subjects have each ID of context %q: the registry does not tell", context))
	}
	if len(found.Skipped) > 0 {
		r.unchecked = append(r.unchecked, fmt.Sprintf("the IDs %s of context %q", describeRanges(found.Skipped), context))
	}
	if scan.Highest == 0 && !r.isKanon {
		r.unchecked = append(r.unchecked, fmt.Sprintf("IDs above %d in context %q that were given out and then deleted for good: the registry does not tell its highest",
			r.highest[context], context))
	}
	return nil
}

// checkNextIDs finds the versions that have been given a new ID since the last look.
func (r *Reader) checkNextIDs(ctx context.Context) error {
	for context, versions := range r.versionsByContext() {
		scan, err := r.newScan(ctx, context, versions)
		if err != nil {
			return err
		}
		scan.After, scan.Reach = r.highest[context], refreshReach
		// A stray may have been a version that was being deleted, so it is looked at again.
		if err := r.recheckStrays(ctx, context); err != nil {
			return err
		}
		if _, err := r.runScan(ctx, scan); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) recheckStrays(ctx context.Context, context string) error {
	for _, id := range slices.Collect(maps.Keys(r.strays)) {
		holders := r.strays[id].Holders
		if id.Context != context || holders != nil && len(holders) == 0 {
			continue
		}
		found, err := r.runScan(ctx, remote.IDScan{Context: context, After: id.ID - 1, Highest: id.ID})
		if err != nil {
			return err
		}
		if len(found.Sightings) == 0 {
			delete(r.strays, id)
		}
	}
	return nil
}

func (r *Reader) runScan(ctx context.Context, scan remote.IDScan) (remote.IDs, error) {
	found, err := r.client.ScanIDs(ctx, scan)
	if err != nil {
		return found, err
	}
	highest, sightings := scan.Highest, map[remote.ContextID]remote.Sighting{}
	for _, sighting := range found.Sightings {
		highest = max(highest, sighting.ID)
		if sighting.IsSchema() {
			sightings[remote.ContextID{Context: scan.Context, ID: sighting.ID}] = sighting
		}
	}
	if err := r.reconcile(ctx, sightings); err != nil {
		return found, err
	}
	if highest > r.highest[scan.Context] {
		r.highest[scan.Context] = highest
	}
	return found, nil
}

// reconcile reads the subjects in which the second look saw a version that the
// first did not. What such a subject lists and does not serve is read by ID.
func (r *Reader) reconcile(ctx context.Context, sightings map[remote.ContextID]remote.Sighting) error {
	maps.DeleteFunc(sightings, func(id remote.ContextID, _ remote.Sighting) bool { return !r.covers(subjectname.Whole(id.Context)) })
	versions := r.catalog()
	var subjects []string
	for id, sighting := range sightings {
		for _, holder := range sighting.Holders {
			if versions[holder].ID != id.ID {
				subjects = append(subjects, holder.Subject)
			}
		}
	}
	if err := r.readScopes(ctx, subjects); err != nil {
		return err
	}
	for id, sighting := range sightings {
		for _, holder := range sighting.Holders {
			if err := r.recoverByID(ctx, holder, id.ID); err != nil {
				return err
			}
		}
	}
	versions = r.catalog()
	held := versions.ByID()
	for id, sighting := range sightings {
		_, isHeld := held[id]
		unread := slices.DeleteFunc(slices.Clone(sighting.Holders), func(holder remote.Key) bool { return versions[holder].Schema != "" })
		if len(unread) > 0 {
			sighting.Holders = unread
		}
		delete(r.strays, id)
		if len(unread) > 0 || !isHeld {
			r.strays[id] = sighting
		}
	}
	return nil
}

func (r *Reader) recoverByID(ctx context.Context, holder remote.Key, id int) error {
	answers := r.scopes[holder.Subject]
	if answers == nil || len(answers.unserved) == 0 {
		return nil
	}
	v, err := r.client.ByID(ctx, id, holder.Subject)
	if err == nil {
		v.Version = holder.Version
		answers.recover(v)
	}
	return remote.UnlessAbsent(err)
}

// fillStrays reports the IDs that consumers can read and the snapshot lacks.
func (r *Reader) fillStrays(s *Snapshot) {
	held := s.Versions.ByID()
	for _, v := range held {
		s.Highest[v.ContextID().Context] = max(s.Highest[v.ContextID().Context], v.ID)
	}
	inOrder := func(a, b remote.ContextID) int { return cmp.Or(cmp.Compare(a.Context, b.Context), a.ID-b.ID) }
	for _, id := range slices.SortedFunc(maps.Keys(r.strays), inOrder) {
		_, isHeld := held[id]
		holders := r.strays[id].Holders
		switch {
		case holders == nil && !isHeld:
			s.Gaps = append(s.Gaps, fmt.Sprintf("the ID %d of context %q is in use, but no listed version has it", id.ID, id.Context))
		case len(holders) == 0 && !isHeld:
			s.orphans = append(s.orphans, id)
		}
		for _, holder := range holders {
			if !isHeld || s.Versions[holder].Schema == "" {
				s.addGap(holder.Subject, "the ID %d belongs to %v, which is not served under that name", id.ID, holder)
			}
		}
	}
}

func describeRanges(ranges []remote.IDRange) string {
	var parts []string
	for i, ids := range ranges {
		switch {
		case i == longestRanges-1 && len(ranges) > longestRanges:
			parts = append(parts, fmt.Sprintf("%d more ranges", len(ranges)-longestRanges))
		case i >= longestRanges && i < len(ranges)-1:
		case ids.Last == 0:
			parts = append(parts, fmt.Sprintf("from %d on", ids.First))
		default:
			parts = append(parts, fmt.Sprintf("%d to %d", ids.First, ids.Last))
		}
	}
	return strings.Join(parts, ", ")
}
