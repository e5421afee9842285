package kanonapi

import (
	"cmp"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/contract"
)

// Basis says what a plan has read. It maps each subject to a digest of its versions
// and of the settings that apply to it.
type Basis map[string]string

// DryRunRequest is the body of POST /kanon/v1/dry-run, which runs the decision of
// POST /kanon/v1/apply and writes nothing.
type DryRunRequest struct {
	// Given are changes that come first, and that the answer has no outcomes for.
	Given   []Change `json:"given,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Assume lets the request ask "what if".
	Assume Assumptions `json:"assume,omitzero"`
	// Unregistered holds the texts and references of schemas that are in no subject.
	// A reference with an empty subject and the version n names the nth, counted from 1.
	Unregistered []Change `json:"unregistered,omitempty"`
}

// Assumptions replace the subjects' own settings where they are set.
type Assumptions struct {
	Level  compat.Level  `json:"level,omitempty"`
	Policy compat.Policy `json:"policy,omitempty"`
	Strict *bool         `json:"strict,omitempty"`
	// AsNew judges a schema as a new version even if its subject holds it already.
	AsNew bool `json:"asNew,omitempty"`
}

// Over lays the assumptions over a subject's own options.
func (a Assumptions) Over(own compat.Options) compat.Options {
	own.Level, own.Policy = cmp.Or(a.Level, own.Level), cmp.Or(a.Policy, own.Policy)
	if a.Strict != nil {
		own.Strict = *a.Strict
	}
	return own
}

// DryRunResponse has one outcome for each of the request's Changes, in order.
type DryRunResponse struct {
	Outcomes []Outcome `json:"outcomes"`
	// Basis covers every subject that the request names or refers to.
	Basis Basis `json:"basis"`
	// Refusal is set if all the changes together are too large to be written at once.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Outcome is what one change would come to. It would be made if it has no Refusals,
// and its Report, if it has one, is compatible.
type Outcome struct {
	// Subject is the one that would change, after its alias.
	Subject string `json:"subject"`
	// Version would hold the schema, and Held says that it does so already.
	Version int  `json:"version,omitempty"`
	Held    bool `json:"held,omitempty"`
	// Metadata and RuleSet are that version's, with all that it inherits.
	Metadata *contract.Metadata `json:"metadata,omitempty"`
	RuleSet  *contract.RuleSet  `json:"ruleSet,omitempty"`
	// Report is the verdict on a new version under Level, against the versions in Compared.
	Report   *compat.Report `json:"report,omitempty"`
	Level    compat.Level   `json:"level,omitempty"`
	Compared []int          `json:"compared,omitempty"`
	// Refusals lists what else is in the way, such as a missing right or a mode.
	Refusals []Refusal `json:"refusals,omitempty"`
}

// Refusal is the error that a real request would get.
type Refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

// LeastLevel is the body of PUT /kanon/v1/least-levels, where the level NONE
// removes the pattern. That route and GET answer with the list of all of them.
type LeastLevel struct {
	Subjects string        `json:"subjects"`
	Level    compat.Level  `json:"level"`
	Policy   compat.Policy `json:"policy,omitempty"`
}
