package livecheck

import (
	"context"
	"slices"

	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

// sameness compares schemas together with what they refer to.
type sameness struct {
	format    schemas.Type
	normalize bool
	known     map[[2]*schemas.Source]bool
}

// Twins returns the live versions that have the question's text and references,
// whatever their metadata and rules, newest first.
func (s *Subject) Twins(ctx context.Context, q Question) (twins []remote.Version, err error) {
	comparison := sameness{q.File.Type, q.Normalize || s.after(q.Settings).config.Enabled("normalize"), make(map[[2]*schemas.Source]bool)}
	for _, v := range slices.Backward(s.Versions) {
		if v.Type() != q.File.Type {
			continue
		}
		source, err := s.resolver.Source(ctx, v)
		if remote.IsAbsent(err) {
			continue // A version with a dangling reference equals nothing.
		} else if err != nil {
			return nil, err
		}
		if comparison.same(source, &q.Source) {
			twins = append(twins, v)
		}
	}
	return twins, nil
}

func (c sameness) same(stored, proposed *schemas.Source) bool {
	pair := [2]*schemas.Source{stored, proposed}
	result, ok := c.known[pair]
	if !ok {
		result = c.sameText(stored, proposed) && c.sameReferences(stored, proposed)
		c.known[pair] = result
	}
	return result
}

func (c sameness) sameText(stored, proposed *schemas.Source) bool {
	if schemafile.Readable(stored.Text) == schemafile.Readable(proposed.Text) {
		return true
	}
	a, errA := formats.Parse(c.format, *stored, schemas.ParseOptions{Lenient: true})
	b, errB := formats.Parse(c.format, *proposed, schemas.ParseOptions{Lenient: true})
	return errA == nil && errB == nil && (a.Canonical() == b.Canonical() || c.normalize && a.Normalized() == b.Normalized())
}

// sameReferences lets the stored schema have further references, as some
// serializers list indirect ones too.
func (c sameness) sameReferences(stored, proposed *schemas.Source) bool {
	for _, want := range proposed.References {
		i := slices.IndexFunc(stored.References, func(r schemas.Reference) bool { return r.Name == want.Name })
		if i < 0 {
			return false
		}
		have := stored.References[i]
		if want.Subject != "" && (have.Subject != want.Subject || have.Version != want.Version) || !c.same(have.Source, want.Source) {
			return false
		}
	}
	return true
}
