package rulechain

import (
	"slices"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Conditions compiles the write conditions for records that are already written,
// as a broker sees them. The chain is nil if there are none, and runs no actions: a
// condition refuses a record unless its onFailure is NONE.
//
// A stored record has been through the write transforms, so a condition cannot be
// repeated if a later one may change a field that it reads. Such conditions, and
// those without an executor, are left out and named in unchecked.
func (c *Config) Conditions(place Place, version rules.Contract) (chain *Chain, unchecked []string) {
	domain := c.Active(version.RuleSet, Domain, rules.Write)
	opaque := len(c.Active(version.RuleSet, Encoding, rules.Write)) > 0
	var steps []step
	for i, rule := range domain {
		if rule.Kind != contract.Condition {
			continue
		}
		compiled, ok := c.step(c.context(place, version, rule, rules.Write))
		if !ok || compiled.onFailure == nil {
			continue
		}
		_, err := c.executor(rule.Type)
		if err != nil || opaque || c.hidden(compiled.context, domain[i+1:]) {
			unchecked = append(unchecked, rule.Name)
			continue
		}
		compiled.onSuccess, compiled.onFailure = nil, refuse
		steps = append(steps, compiled)
	}
	if len(steps) == 0 {
		return nil, unchecked
	}
	return &Chain{Output: version, steps: steps, writes: true}, unchecked
}

// fieldReader is an executor that knows which top-level fields a rule reads.
type fieldReader interface {
	Reads(*rules.Context) (fields []string, known bool)
}

// hidden reports whether one of the later rules may change what a condition reads.
func (c *Config) hidden(condition *rules.Context, later []contract.Rule) bool {
	later = slices.DeleteFunc(slices.Clone(later), func(rule contract.Rule) bool { return rule.Kind != contract.Transform })
	if len(later) == 0 {
		return false
	}
	executor, _ := c.executor(condition.Rule.Type)
	reader, ok := executor.(fieldReader)
	records, err := datum.Of(condition.Codec)
	if !ok || err != nil {
		return true
	}
	fields, known := reader.Reads(condition)
	return !known || slices.ContainsFunc(later, func(transform contract.Rule) bool {
		if !OnFields(transform) {
			return true
		}
		return slices.ContainsFunc(fields, datum.Select(records.Type(), condition.Metadata, transform.Tags).Touches)
	})
}

// OnFields reports whether a rule has one of the built-in types that work on fields.
func OnFields(rule contract.Rule) bool { return rule.Type == "CEL_FIELD" || rule.Type == "ENCRYPT" }
