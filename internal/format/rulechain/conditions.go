package rulechain

import (
	"slices"

	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Conditions compiles the write conditions for records that are already written,
// as a broker sees them. The chain is nil if there are none, and runs no actions: a
// condition refuses a record unless its onFailure is NONE.
//
// A stored record has been through the write transforms, so a condition that runs
// before one of them cannot always be repeated. Such conditions, and those without
// an executor, are left out and named in unchecked.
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
		if err != nil || opaque || slices.ContainsFunc(domain[i+1:], isTransform) {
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

func isTransform(rule contract.Rule) bool { return rule.Kind == contract.Transform }
