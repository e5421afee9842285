// Package rulechain is the stage of the record path that runs a data contract. It
// decides which rules run and in which order, compiles them with the executors
// that it is given, and applies their actions. It links no rule engine.
package rulechain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Config is what a program has set up for rules. The zero value runs none, and so
// refuses every record that has one.
type Config struct {
	// Executors and Actions are sought by type. Of two with one type, the later counts.
	Executors []rules.Executor
	Actions   []rules.Action
	// Settings holds properties under Confluent's names, such as
	// rule.executors.NAME.disabled.
	Settings map[string]string
	// Tool says that the user runs the kanon binary, and so cannot add an executor.
	Tool bool
}

// packages names the package under serde/rules that runs a rule type or an action.
var packages = map[string]string{
	"CEL": "cel", "CEL_FIELD": "cel", "JSONATA": "jsonata",
	"ENCRYPT": "encrypt", "ENCRYPT_PAYLOAD": "encrypt", "DLQ": "dlq",
}

// unsupported is an error that matches rules.ErrUnsupported.
type unsupported string

func (e unsupported) Error() string        { return string(e) }
func (e unsupported) Is(target error) bool { return target == rules.ErrUnsupported }

// missing says that no executor or action has a type, and what to do about it.
func (c *Config) missing(what, typeName, option string) error {
	problem := fmt.Sprintf("there is no %s of type %q", what, typeName)
	if c.Tool {
		return unsupported(problem + " here; the property rule.executors.NAME.disabled=true turns a rule off")
	}
	advice := "pass one to the option serde." + option
	if name, ok := packages[typeName]; ok {
		advice = fmt.Sprintf("import github.com/kanon/kanon/serde/rules/%s and pass what it makes to the option serde.%s", name, option)
	}
	return unsupported(fmt.Sprintf("%s: %s, or turn the rule off with serde.DisableRules", problem, advice))
}

func last[T interface{ Type() string }](list []T, typeName string) (found T, ok bool) {
	for _, candidate := range slices.Backward(list) {
		if strings.EqualFold(candidate.Type(), typeName) {
			return candidate, true
		}
	}
	return found, false
}

func (c *Config) executor(typeName string) (rules.Executor, error) {
	executor, ok := last(c.Executors, typeName)
	if !ok {
		return nil, c.missing("executor", typeName, "Executors")
	}
	return executor, nil
}

// override returns the setting that replaces one of a rule's own fields.
func (c *Config) override(rule contract.Rule, field string) (value string, ok bool) {
	for _, scope := range []string{rule.Name, "_" + rule.Type + "_", "_default_"} {
		if value, ok = c.Settings["rule.executors."+scope+"."+field]; ok {
			return value, true
		}
	}
	return "", false
}

// enabled applies the settings first, then the rule set's enableAt, then the
// rule's own flag. A program is a CLIENT unless it says otherwise.
func (c *Config) enabled(set *contract.RuleSet, rule contract.Rule) bool {
	if disabled, ok := c.override(rule, "disabled"); ok {
		return !strings.EqualFold(disabled, "true")
	}
	at := cmp.Or(set.EnableAt, "ALL")
	if at == "NONE" || at != "ALL" && at != cmp.Or(c.Settings["execution.environment"], "CLIENT") {
		return false
	}
	return !rule.Disabled
}

// Phase is one of the three lists of a rule set.
type Phase int

// The phases.
const (
	Domain Phase = iota
	Encoding
	Migration
)

// Active returns the rules of one phase that run in a direction, in the order in
// which they run. The set may be nil.
func (c *Config) Active(set *contract.RuleSet, phase Phase, mode rules.Mode) []contract.Rule {
	if set == nil {
		return nil
	}
	list, both := set.DomainRules, contract.WriteRead
	switch phase {
	case Encoding:
		list = set.EncodingRules
	case Migration:
		list, both = set.MigrationRules, contract.UpDown
	}
	var active []contract.Rule
	for _, rule := range list {
		rule.Kind, rule.Mode = cmp.Or(rule.Kind, contract.Transform), cmp.Or(rule.Mode, contract.WriteRead)
		if (rule.Mode == string(mode) || rule.Mode == both) && c.enabled(set, rule) {
			active = append(active, rule)
		}
	}
	if backward(mode) {
		slices.Reverse(active)
	}
	return active
}

func backward(mode rules.Mode) bool { return mode == rules.Read || mode == rules.Downgrade }

// CanWrite returns an error that matches rules.ErrUnsupported if a write rule of
// the set has no executor. Such a rule refuses records whatever its onFailure says,
// since skipping it could leak what it protects. The set may be nil.
func (c *Config) CanWrite(set *contract.RuleSet) error {
	for _, rule := range slices.Concat(c.Active(set, Domain, rules.Write), c.Active(set, Encoding, rules.Write)) {
		if _, err := c.executor(rule.Type); err != nil {
			return &rules.Error{Rule: rule.Name, Mode: rules.Write, Err: err}
		}
	}
	return nil
}
