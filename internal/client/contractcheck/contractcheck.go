// Package contractcheck finds the hazards in a version's data contract: rules that
// no longer fit their schema, tags that protect nothing, migrations that go wrong,
// and places where Confluent's clients do different things with one record.
package contractcheck

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/allrules"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// The names of the hazards.
const (
	doesNotCompile  = "RULE_DOES_NOT_COMPILE"
	actsOnNothing   = "RULE_ACTS_ON_NOTHING"
	tagLost         = "TAG_LOST"
	protectsNothing = "TAG_PROTECTS_NOTHING"
	clientsDisagree = "CLIENTS_DISAGREE"
	cannotEncrypt   = "FIELD_CANNOT_BE_ENCRYPTED"
	breaksOnCipher  = "CIPHERTEXT_BREAKS_CONSTRAINT"
	runsTwice       = "MIGRATION_RUNS_TWICE"
	resultMisfits   = "RULE_RESULT_DOES_NOT_FIT"
	notChecked      = "RULES_NOT_CHECKED"
)

const (
	// maxSteps bounds the expressions that are compiled and the searches for an
	// example, and maxFindings what is reported.
	maxSteps    = 2000
	maxFindings = 50
	// samples is how many records are tried in the search for an example.
	samples = 16
)

// engines run rules on sample records, within limits far below a client's.
var engines = allrules.Config(allrules.Options{Settings: map[string]string{"cel.cost.limit": "20000", "jsonata.cost.limit": "200000"}})

// version is one side of a change.
type version struct {
	hazard.Version
	messages []datum.Message
}

func (v *version) contract(message datum.Message) rules.Contract {
	return rules.Contract{Schema: v.Schema, Codec: message.Codec, Metadata: v.Metadata, RuleSet: v.RuleSet}
}

// checker collects the findings of one change.
type checker struct {
	hazard.Change
	// old is nil if there is no previous version.
	next, old *version
	findings  []compat.Finding
	steps     int
}

// Find is a hazard.Finder.
func Find(change hazard.Change) []compat.Finding {
	ruledBefore := change.Previous != nil && len(change.Previous.RuleSet.Rules()) > 0
	if len(change.New.RuleSet.Rules()) == 0 && !ruledBefore && !mayHaveTags(change.New) {
		return nil
	}
	// Merging fills in the rules' default kinds and modes.
	change.New.RuleSet = cmp.Or(contract.MergeRuleSets(change.New.RuleSet), &contract.RuleSet{})
	c := &checker{Change: change, next: &version{change.New, datum.Messages(change.New.Schema)}}
	if change.Previous != nil {
		c.old = &version{*change.Previous, datum.Messages(change.Previous.Schema)}
	}
	c.checkExpressions()
	c.checkInlineRules()
	c.checkLosses()
	c.checkFieldRules()
	c.checkTags()
	c.checkMigrations()
	if c.steps > maxSteps || len(c.findings) == maxFindings {
		c.findings = append(c.findings, compat.Finding{
			Rule: notChecked, Message: "The contract is too large, or has too many hazards, for all of it to be checked.",
		})
	}
	return c.findings
}

// proceed counts one step of work, and reports whether there is room for it.
func (c *checker) proceed() bool {
	c.steps++
	return c.steps <= maxSteps && len(c.findings) < maxFindings
}

// report adds a finding, unless it was made before. The result takes its example.
func (c *checker) report(name, path, fix, format string, args ...any) *compat.Finding {
	finding := compat.Finding{Rule: name, Path: path, Fix: fix, Message: fmt.Sprintf(format, args...)}
	if len(c.findings) == maxFindings || slices.ContainsFunc(c.findings, func(f compat.Finding) bool { return f.Message == finding.Message }) {
		return &finding
	}
	c.findings = append(c.findings, finding)
	return &c.findings[len(c.findings)-1]
}

// live returns the rules of a list that run somewhere.
func (c *checker) live(list []contract.Rule) []contract.Rule {
	return slices.DeleteFunc(slices.Clone(list), func(rule contract.Rule) bool { return rule.Disabled || c.next.RuleSet.EnableAt == "NONE" })
}

// sample yields the same valid records of a message on every call.
func sample(message datum.Message) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Findings must not change between runs.
		for range samples {
			body, err := message.Codec.Sample(random)
			if err != nil || !yield(body) {
				return
			}
		}
	}
}

// search returns the first record for which try gives an outcome, or nil.
func (c *checker) search(message datum.Message, bodies iter.Seq[[]byte], try func(body []byte) (outcome string)) *compat.Example {
	if !c.proceed() {
		return nil
	}
	for body := range bodies {
		outcome := try(body)
		if outcome == "" {
			continue
		}
		text, err := datum.AppendText(message.Codec, nil, body)
		if err != nil {
			continue
		}
		example := &compat.Example{JSON: string(text), Hex: hex.EncodeToString(body), Outcome: outcome}
		if message.Codec.Selector() != nil {
			example.Message = message.Codec.Name()
		}
		return example
	}
	return nil
}

// show gives a finding its example, which may be nil.
func show(finding *compat.Finding, example *compat.Example) {
	finding.Example = example
	if example == nil {
		finding.NoExample = "None of the sample records shows it."
	}
}

// holding finds a record with a value at a spot.
func (c *checker) holding(message datum.Message, spot datum.Spot, outcome string) *compat.Example {
	return c.search(message, sample(message), func(body []byte) string {
		if value, err := message.Open(body); err == nil && spot.In(value) {
			return outcome
		}
		return ""
	})
}

// context prepares a rule of the new version for one message.
func (c *checker) context(rule contract.Rule, message datum.Message) *rules.Context {
	return &rules.Context{Rule: rule, Mode: rules.Write, Contract: c.next.contract(message), Settings: engines.Settings}
}

// title names a rule at the start of a sentence.
func (c *checker) title(rule contract.Rule) string {
	inherited := c.InheritsRules && c.old != nil &&
		slices.ContainsFunc(c.old.RuleSet.Rules(), func(old contract.Rule) bool { return old.Name == rule.Name })
	if inherited {
		return fmt.Sprintf("The inherited rule %q", rule.Name)
	}
	return fmt.Sprintf("The rule %q", rule.Name)
}

func (c *checker) checkLosses() {
	if c.old == nil || len(c.next.RuleSet.DomainRules)*len(c.next.messages) > maxSteps {
		return
	}
	for _, loss := range rulechain.Losses(c.old.contract(datum.Message{}), c.next.contract(datum.Message{})) {
		if loss.Spot.Steps == nil {
			continue // The rule is reported as one that acts on nothing.
		}
		path := loss.Spot.Path()
		finding := c.report(tagLost, path, fmt.Sprintf("Tag the field %s again.", loss.Rule.Tags[0]),
			"The field '%s' loses the tag by which the rule %q acts on it.", path, loss.Rule.Name)
		finding.Version = c.old.Number
		show(finding, c.holding(loss.Message, loss.Spot, fmt.Sprintf("the rule leaves '%s' as it is", path)))
	}
}
