package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// Bounds on the work and the words spent on a lookup that failed.
const (
	nearestCandidates  = 20
	nearestDifferences = 3
)

// nearest names the subject's recent version that is most like the request, and
// how the two differ. It returns "" or a sentence that starts with a space.
func (p *proposal) nearest(s *state, subject string, draft *draft, keep func(*Version) bool) string {
	var (
		best        *Version
		differences []string
		bestScore   int
		candidates  int
	)
	for v := range s.newestFirst(subject) {
		if !keep(v) {
			continue
		}
		found, score := p.differences(s, v, draft)
		if len(found) > 0 && (best == nil || score < bestScore) {
			best, differences, bestScore = v, found, score
		}
		candidates++
		if candidates == nearestCandidates {
			break
		}
	}
	if best == nil {
		return ""
	}
	if extra := len(differences) - nearestDifferences; extra > 0 {
		differences = append(differences[:nearestDifferences], fmt.Sprintf("and %d more", extra))
	}
	return fmt.Sprintf(" The nearest is version %d (ID %d); the schema sent %s.", best.Number, best.ID, strings.Join(differences, "; "))
}

// differences describes the request against a version. A lower score is nearer.
func (p *proposal) differences(s *state, v *Version, draft *draft) (found []string, score int) {
	if v.Type != p.Type {
		return []string{fmt.Sprintf("is %s, not %s", p.Type, v.Type)}, maxNumber
	}
	stored, err := p.resolveStored(s, v)
	if err != nil {
		return nil, 0
	}
	// The hint is a courtesy, so a version that cannot be parsed now is passed over.
	_ = p.withParsed(func(parsed []schemas.Schema) error {
		found, score = schemaDifferences(parsed[0], parsed[1], slices.Equal(v.References, draft.references))
		return nil
	}, stored, draft.parsable)
	return found, score
}

func schemaDifferences(stored, sent schemas.Schema, sameReferences bool) (found []string, score int) {
	if stored.Name() != sent.Name() {
		found = append(found, fmt.Sprintf("is named %q, not %q", sent.Name(), stored.Name()))
	}
	found = append(found, fieldDifferences(stored.Fields(), sent.Fields())...)
	switch {
	case len(found) > 0:
		return found, 1 + len(found)
	case !sameReferences:
		return []string{"has other references"}, 1
	case stored.Identity() == sent.Identity():
		return []string{"has the same text, but other metadata, rules or normalization"}, 0
	case stored.Normalized() == sent.Normalized():
		return []string{"differs only in order or spelling, which normalize=true on both would hide"}, 0
	}
	return []string{"has the same fields, but differs in their order, in docs, options or constraints"}, 1
}

func fieldDifferences(stored, sent []schemas.Field) (found []string) {
	unmatched := map[string]schemas.Field{}
	for _, field := range stored {
		unmatched[field.Path] = field
	}
	for _, field := range sent {
		old, known := unmatched[field.Path]
		delete(unmatched, field.Path)
		switch {
		case !known:
			found = append(found, fmt.Sprintf("adds the field %q", field.Path))
		case old.Type != field.Type:
			found = append(found, fmt.Sprintf("makes %q %s instead of %s", field.Path, field.Type, old.Type))
		case old.Default != field.Default:
			found = append(found, fmt.Sprintf("changes the default of %q", field.Path))
		case old.Required != field.Required:
			found = append(found, fmt.Sprintf("changes whether %q is required", field.Path))
		case old.Doc != field.Doc:
			found = append(found, fmt.Sprintf("changes the doc of %q", field.Path))
		}
	}
	for _, field := range stored {
		if _, missing := unmatched[field.Path]; missing {
			found = append(found, fmt.Sprintf("lacks the field %q", field.Path))
		}
	}
	return found
}
