package registry

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// Change is one step of a batch: it sets the subject's level if one is given,
// and then registers the schema if it has a text.
type Change struct {
	Request
	Level compat.Level
}

// Revision returns a digest of all subjects and settings. It is the same on every
// node and after compaction, and fits a JSON number.
func (c Caller) Revision(ctx context.Context) int64 { return c.freshest(ctx).revision() }

func (s *state) revision() int64 {
	digest := fnv.New64a()
	digest.Write(binary.BigEndian.AppendUint64(nil, s.versionsDigest))
	for _, e := range s.settings() {
		record := e.record()
		digest.Write(append(record.Key, record.Value...))
	}
	return int64(digest.Sum64() >> 11)
}

// digest is what a version adds to a state's versionsDigest.
func (v *Version) digest() uint64 {
	var buffer [256]byte
	line := appendInt(appendInt(append(buffer[:0], v.Subject...), "\x00", v.Number), " ", v.ID)
	sum := sha256.Sum256(strconv.AppendBool(append(line, v.GUID[:]...), v.Deleted))
	return binary.BigEndian.Uint64(sum[:])
}

func (s *state) requireRevision(revision *int64) error {
	if revision != nil && *revision != s.revision() {
		return fail(kanonapi.CodeRegistryChanged, "The registry has changed since revision %d.", *revision)
	}
	return nil
}

// ApplyChanges makes all the changes or none; each sees those before it. It
// returns the version that holds each change's schema, or nil for one without.
// A revision, if given, must still be the registry's.
func (c Caller) ApplyChanges(ctx context.Context, revision *int64, changes []Change) ([]*Version, error) {
	proposals := make([]*proposal, len(changes))
	for i, change := range changes {
		var err error
		if proposals[i], err = c.propose(change.Request); err != nil {
			return nil, inChange(change, err)
		}
	}
	results := make([]*Version, len(changes))
	err := c.write(ctx, func(s *state) (all []entry, err error) {
		if err := s.requireRevision(revision); err != nil {
			return nil, err
		}
		s = c.registry.fork(s)
		add := func(entries []entry) {
			s.suppose(entries)
			all = append(all, entries...)
		}
		for i, change := range changes {
			var entries []entry
			if change.Level != "" {
				patch := map[string]json.RawMessage{"compatibilityLevel": jsontree.AppendAny(nil, change.Level)}
				if err = validateSubject(change.Subject); err == nil {
					_, entries, err = c.updateConfig(s, s.dealias(subjectname.Clean(change.Subject)), patch)
				}
				add(entries)
			}
			if err == nil && change.Text != "" {
				results[i], entries, err = proposals[i].register(s, &Registration{})
				add(entries)
			}
			if err != nil {
				return nil, inChange(change, err)
			}
		}
		return all, nil
	})
	return results, explained(ctx, err)
}

func inChange(change Change, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Verdict == nil {
		return &Error{Code: refusal.Code, Message: fmt.Sprintf("Subject %q: %s", change.Subject, refusal.Message)}
	}
	return err
}
