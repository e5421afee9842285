package rulechain

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// inlineSetting says when the rules in a schema's text run. They do not by default.
const inlineSetting = "validation.rules.execution"

// inliner is the executor of CEL rules, which also runs inline rules.
type inliner interface {
	CompileInline(*rules.Context, datum.Records, *datum.Checks) (rules.Func, error)
}

// withInline puts a schema's inline rules before or after its domain rules.
func (c *Config) withInline(domain []step, place Place, version rules.Contract) ([]step, error) {
	when := strings.ToUpper(c.Settings[inlineSetting])
	if when == "" || when == "DISABLED" {
		return domain, nil
	}
	if when != "BEFORE_DOMAIN_RULES" && when != "AFTER_DOMAIN_RULES" {
		return nil, unsupported(fmt.Sprintf("the setting %s must be DISABLED, BEFORE_DOMAIN_RULES or AFTER_DOMAIN_RULES, not %q", inlineSetting, when))
	}
	records, err := datum.Of(version.Codec)
	if err != nil {
		return nil, err
	}
	checks := datum.NewChecks(records)
	if checks == nil {
		return domain, nil
	}
	var executor inliner
	for _, candidate := range c.Executors {
		if found, ok := candidate.(inliner); ok {
			executor = found
		}
	}
	if executor == nil {
		return nil, fmt.Errorf("the schema has inline rules, and %w", c.missing("executor", "CEL", "Executors"))
	}
	run, err := executor.CompileInline(c.context(place, version, inlineRule, rules.Write), records, checks)
	if when == "BEFORE_DOMAIN_RULES" {
		return append([]step{{run: run}}, domain...), err
	}
	return append(domain, step{run: run}), err
}

// inlineRule is the rule under which inline rules look their settings up.
var inlineRule = contract.Rule{Type: "CEL"}
