// Package plan treats a folder of schema files as the wanted state of a
// registry's subjects: it works out the changes, applies them, and writes such
// a folder from a registry.
package plan

import (
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/schemas"
)

// Action is what becomes of a subject's schema.
type Action string

// The actions.
const (
	Keep   Action = "keep"
	Create Action = "create"
	Update Action = "update"
)

// Plan holds a step for each subject of a folder, with every subject before
// those that refer to it.
type Plan struct {
	// Format is the version of this layout.
	Format   int    `json:"format"`
	Registry string `json:"registry"`
	// Revision is that of a Kanon registry when the plan was made.
	Revision *int64 `json:"revision,omitempty"`
	// Basis says what the plan read, if the registry can tell. The plan is then stale
	// only if that has changed, and not whenever the revision has.
	Basis kanonapi.Basis `json:"basis,omitempty"`
	// Compatible says that the plan can be applied: nothing would be refused, and no warning fails it.
	Compatible bool    `json:"compatible"`
	Steps      []*Step `json:"steps"`
	// Readers lists the readers to declare.
	Readers  []*Declaration `json:"readers,omitempty"`
	Warnings []Warning      `json:"warnings"`
	// Unused lists the schema files that belong to no subject.
	Unused []string `json:"unused,omitempty"`
}

// Step is what happens to one subject.
type Step struct {
	// Change has the settings that change, and the schema unless the action is Keep.
	kanonapi.Change
	Action Action `json:"action"`
	Path   string `json:"file"`
	// Latest is the subject's latest version before the step, or 0.
	Latest int `json:"latest,omitempty"`
	// Kept is the version that holds the file's schema already.
	Kept          int          `json:"kept,omitempty"`
	PreviousLevel compat.Level `json:"previousLevel"`
	// MovedReferences names the references that point elsewhere than in the latest version.
	MovedReferences []string        `json:"movedReferences,omitempty"`
	Report          *compat.Report  `json:"report,omitempty"`
	SettingChanges  []SettingChange `json:"settingChanges,omitempty"`
	InheritedRules  []InheritedRule `json:"inheritedRules,omitempty"`

	File *schemafile.File `json:"-"`
	// Before and After are the latest and the new schema, printed alike.
	Before string `json:"-"`
	After  string `json:"-"`
	// TermsBefore and TermsAfter are their metadata and rules, as in a manifest.
	TermsBefore string `json:"-"`
	TermsAfter  string `json:"-"`

	source *schemas.Source
	// assumeStrict is set for a strict subject in a registry that cannot store that.
	assumeStrict bool
	// needs holds the steps that make the versions to which this one refers.
	needs []*Step
}

// Changes reports whether the step writes anything.
func (s *Step) Changes() bool { return s.Action != Keep || s.HasSettings() }

// Changes returns the steps that write something.
func (p *Plan) Changes() []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s *Step) bool { return !s.Changes() })
}

// HasChanges reports whether applying the plan writes anything.
func (p *Plan) HasChanges() bool { return len(p.Changes())+len(p.Readers) > 0 }

func changesOf(steps []*Step) (changes []kanonapi.Change) {
	for _, step := range steps {
		changes = append(changes, step.Change)
	}
	return changes
}
