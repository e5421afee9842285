package migrate

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// comparison sets a source against a target.
type comparison struct{ source, target *snapshot }

// contextID is an ID within its context.
type contextID struct {
	context string
	id      int
}

func idOf(v remote.Version) contextID { return contextID{subjectname.Context(v.Subject), v.ID} }

// conflicts lists what the target holds that stands in the way of a copy.
func (c comparison) conflicts() []string {
	holders := make(map[contextID]remote.Version)
	for _, v := range c.target.versions {
		holders[idOf(v)] = v
	}
	var conflicts []string
	for _, key := range c.source.keys() {
		want := c.source.versions[key]
		have, exists := c.target.versions[key]
		holder, held := holders[idOf(want)]
		switch {
		case exists && have.ID != want.ID:
			conflicts = append(conflicts, fmt.Sprintf("%v has the ID %d in the source and %d in the target", key, want.ID, have.ID))
		case exists && have.Deleted && !want.Deleted:
			conflicts = append(conflicts, fmt.Sprintf("%v is live in the source and deleted in the target", key))
		case exists && !c.sameText(want, have):
			conflicts = append(conflicts, fmt.Sprintf("%v is another schema in the target", key))
		case held && !exists && !c.sameText(want, holder):
			conflicts = append(conflicts, fmt.Sprintf("the ID %d of %v is another schema in the target, where %v has it", want.ID, key, holder.Key()))
		}
	}
	return conflicts
}

// differences lists every way in which the target falls short of the source.
func (c comparison) differences() []string {
	var differences []string
	for _, key := range c.source.keys() {
		if difference := c.difference(key); difference != "" {
			differences = append(differences, fmt.Sprintf("%v %s in the target", key, difference))
		}
	}
	for _, scope := range c.source.scopes() {
		want, have := c.source.settings[scope], c.target.settings[scope]
		if c.configDiffers(scope) {
			differences = append(differences, fmt.Sprintf("the config of %s is %v in the source and %v in the target", describe(scope), want.config, have.config))
		}
		if c.modeDiffers(scope) {
			differences = append(differences, fmt.Sprintf("the mode of %s is %q in the source and %q in the target", describe(scope), want.mode, have.mode))
		}
		if c.strictDiffers(scope) {
			differences = append(differences, fmt.Sprintf("the strict setting of %s differs in the target", describe(scope)))
		}
	}
	if c.target.isKanon {
		differences = append(differences, c.lowHighestIDs()...)
	}
	return differences
}

func (c comparison) difference(key remote.Key) string {
	want := c.source.versions[key]
	switch have, exists := c.target.versions[key]; {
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
	case !c.sameText(want, have):
		return "is another schema"
	default:
		return ""
	}
}

// notes lists what a user should know although the copy is right.
func (c comparison) notes() []string {
	var notes []string
	for _, key := range c.target.keys() {
		want, inSource := c.source.versions[key]
		if have := c.target.versions[key]; !inSource {
			// The ID tells a subject that the source has removed from one of the target's own.
			scope, known := c.source.settings[key.Subject]
			if scope.config.Text("alias") == "" && (known || have.ID <= c.source.highest[idOf(have).context]) {
				notes = append(notes, fmt.Sprintf("%v is only in the target", key))
			}
		} else if want.GUID != "" && have.GUID != want.GUID {
			notes = append(notes, fmt.Sprintf("%v has another GUID in the target, which matters to records that name it in a header", key))
		}
	}
	if !c.target.isKanon {
		notes = append(notes, c.lowHighestIDs()...)
		for _, scope := range c.source.scopes() {
			if c.source.settings[scope].strict {
				notes = append(notes, fmt.Sprintf("%s is strict in the source, which only Kanon can be", describe(scope)))
			}
		}
	}
	return notes
}

func (c comparison) lowHighestIDs() []string {
	var low []string
	for context, id := range c.source.highest {
		if have := c.target.highest[context]; have < id {
			low = append(low, fmt.Sprintf("the target may reuse the IDs %d to %d of context %q, which the source has given out", have+1, id, context))
		}
	}
	slices.Sort(low)
	return low
}

func (c comparison) configDiffers(scope string) bool {
	want, have := c.source.settings[scope].config, c.target.settings[scope].config
	if len(want) == 0 {
		return !subjectname.ShowsDefaults(scope) && len(have) > 0
	}
	// A registry may report defaults for what was not set.
	for key, value := range have {
		if _, wanted := want[key]; !wanted && value != false && key != remote.LevelKey {
			return true
		}
	}
	for key, value := range want {
		if !reflect.DeepEqual(have[key], value) {
			return true
		}
	}
	return false
}

func (c comparison) modeDiffers(scope string) bool {
	have, want := c.target.settings[scope].mode, c.wantedMode(scope)
	if subjectname.ShowsDefaults(scope) {
		return cmp.Or(have, remote.ModeReadWrite) != cmp.Or(want, remote.ModeReadWrite)
	}
	return have != want
}

// wantedMode fills in the top level's mode for a source that has no modes.
func (c comparison) wantedMode(scope string) string {
	if mode := c.source.settings[scope].mode; mode != "" || scope != "" {
		return mode
	}
	return remote.ModeReadWrite
}

func (c comparison) strictDiffers(scope string) bool {
	return c.source.isKanon && c.target.isKanon && c.source.settings[scope].strict != c.target.settings[scope].strict
}

// sameText allows for the target having printed the text in its own way.
func (c comparison) sameText(want, have remote.Version) bool {
	if want.Type() != have.Type() || want.Schema == have.Schema {
		return want.Type() == have.Type()
	}
	options := schemas.ParseOptions{Lenient: true}
	source, err := want.Source(c.source.version)
	if err != nil {
		return false
	}
	a, errA := formats.Parse(want.Type(), *source, options)
	b, errB := formats.Parse(want.Type(), schemas.Source{Text: have.Schema, References: source.References}, options)
	return errA == nil && errB == nil && a.Canonical() == b.Canonical()
}

func (s *snapshot) version(key remote.Key) (remote.Version, error) {
	v, ok := s.versions[key]
	if !ok {
		return v, fmt.Errorf("%v does not exist", key)
	}
	return v, nil
}
