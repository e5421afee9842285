package migrate

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas/contract"
)

// comparison sets a source against a target.
type comparison struct{ source, target *Snapshot }

// conflicts lists what the target holds that stands in the way of a copy.
func (c comparison) conflicts() []string {
	conflicts := c.source.Versions.Conflicts(c.target.Versions)
	for _, key := range c.source.Versions.Keys() {
		if c.target.Versions[key].Deleted && !c.source.Versions[key].Deleted {
			conflicts = append(conflicts, fmt.Sprintf("%v is live in the source and deleted in the target", key))
		}
	}
	return append(conflicts, c.sideConflicts()...)
}

// differences lists every way in which the target falls short of the source.
func (c comparison) differences() []string {
	var differences []string
	for _, key := range c.source.Versions.Keys() {
		if difference := c.difference(key); difference != "" {
			differences = append(differences, fmt.Sprintf("%v %s in the target", key, difference))
		}
	}
	for _, s := range c.settings() {
		if c.differs(s) {
			differences = append(differences, c.describeDifference(s))
		}
	}
	for _, association := range c.missingAssociations() {
		differences = append(differences, fmt.Sprintf("%v is missing in the target", association))
	}
	if c.target.isKanon {
		differences = append(differences, c.lowHighestIDs()...)
	}
	return append(differences, c.sideDifferences()...)
}

func (c comparison) missingAssociations() []remote.Association {
	return associationsBeyond(c.source.Associations, c.target.Associations)
}

// associationsBeyond returns those of some that others lacks. Each registry gives
// an association a GUID of its own, so that does not count.
func associationsBeyond(some, others []remote.Association) []remote.Association {
	held := make(map[remote.Association]bool, len(others))
	for _, a := range others {
		a.GUID = ""
		held[a] = true
	}
	return slices.DeleteFunc(slices.Clone(some), func(a remote.Association) bool {
		a.GUID = ""
		return held[a]
	})
}

func (c comparison) difference(key remote.Key) string {
	want := c.source.Versions[key]
	switch have, exists := c.target.Versions[key]; {
	case !exists:
		return "is missing"
	case have.ID != want.ID:
		return fmt.Sprintf("has the ID %d in place of %d", have.ID, want.ID)
	case have.Deleted && !want.Deleted:
		return "is deleted"
	case want.Deleted && !have.Deleted:
		return "is not deleted"
	case !slices.Equal(have.References, want.References):
		return "has other references"
	case !reflect.DeepEqual(contract.MergeMetadata(have.Metadata), contract.MergeMetadata(want.Metadata)):
		return "has other metadata"
	case !reflect.DeepEqual(contract.MergeRuleSets(have.RuleSet), contract.MergeRuleSets(want.RuleSet)):
		return "has other rules"
	case !want.SameSchema(have, c.source.Versions.Fetch):
		return "is another schema"
	default:
		return ""
	}
}

// notes lists what a user should know although the copy is right.
func (c comparison) notes() []string {
	var notes []string
	for _, key := range c.target.Versions.Keys() {
		want, inSource := c.source.Versions[key]
		if have := c.target.Versions[key]; !inSource {
			// The ID tells a subject that the source has removed from one of the target's own.
			scope, known := c.source.Settings[key.Subject]
			if scope.Config.Text("alias") == "" && (known || have.ID <= c.source.Highest[have.ContextID().Context]) {
				notes = append(notes, fmt.Sprintf("%v is only in the target", key))
			}
		} else if want.GUID != "" && have.GUID != want.GUID {
			notes = append(notes, fmt.Sprintf("%v has another GUID in the target, which matters to records that name it in a header", key))
		}
	}
	for _, association := range associationsBeyond(c.target.Associations, c.source.Associations) {
		if _, known := c.source.Settings[association.Subject]; known {
			notes = append(notes, fmt.Sprintf("%v is only in the target", association))
		}
	}
	for _, id := range c.source.orphans {
		notes = append(notes, fmt.Sprintf("the source still serves the ID %d, whose versions were deleted for good; the target does not", id.ID))
	}
	if c.target.own == nil {
		for _, name := range slices.Sorted(maps.Keys(c.source.own)) {
			notes = append(notes, fmt.Sprintf("%v is copied only to the whole of a Kanon server", setting{"", name}))
		}
	}
	if !c.target.isKanon {
		notes = append(notes, c.lowHighestIDs()...)
		for _, scope := range c.source.scopes() {
			if c.source.Settings[scope].strict {
				notes = append(notes, fmt.Sprintf("%s is strict in the source, which only Kanon can be", describe(scope)))
			}
		}
	}
	return notes
}

func (c comparison) lowHighestIDs() []string {
	var low []string
	for context, id := range c.source.Highest {
		if have := c.target.Highest[context]; have < id {
			low = append(low, fmt.Sprintf("the target may reuse the IDs %d to %d of context %q, which the source has given out", have+1, id, context))
		}
	}
	slices.Sort(low)
	return low
}
