package registry

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

// Revision returns a digest of all subjects and settings. It is the same on every
// node and after compaction, and fits a JSON number.
func (c Caller) Revision(ctx context.Context) int64 { return c.freshest(ctx).revision() }

// revision must stay the same function, because saved plans hold its result.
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

// Basis says what a plan has read. It maps each subject to a digest of its versions
// and of the settings that apply to it, and of nothing else. DryRun makes one.
type Basis map[string]string

func (r *Registry) subjectDigest(s *state, name string) string {
	subject := s.dealias(name)
	config, _ := r.effectiveConfig(s, subject)
	mode, _ := s.effectiveMode(subject)
	digest := sha256.New()
	digest.Write(jsontree.AppendAny(nil, []any{subject, config, mode, strictSubjects.has(s, subject), s.leastLevelsOf(subject)}))
	for v := range s.newestFirst(subject) {
		digest.Write(binary.BigEndian.AppendUint64(nil, v.digest()))
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

func (c Caller) requireBasis(s *state, basis Basis) error {
	for _, name := range slices.Sorted(maps.Keys(basis)) {
		if _, err := c.resolve(s, Read, name); err != nil {
			return err
		}
		if c.registry.subjectDigest(s, subjectname.Clean(name)) != basis[name] {
			return fail(kanonapi.CodeRegistryChanged, "Subject %q, or a setting that applies to it, has changed since it was read.", name)
		}
	}
	return nil
}
