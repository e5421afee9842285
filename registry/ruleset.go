package registry

import (
	"cmp"
	"regexp"
	"slices"
	"unicode/utf8"
)

// RuleSet holds rules that clients run. The registry only stores them.
type RuleSet struct {
	MigrationRules []Rule `json:"migrationRules,omitempty"`
	DomainRules    []Rule `json:"domainRules,omitempty"`
	EncodingRules  []Rule `json:"encodingRules,omitempty"`
	EnableAt       string `json:"enableAt,omitempty"`
}

// Rule is one rule of a RuleSet.
type Rule struct {
	Name      string            `json:"name"`
	Doc       string            `json:"doc,omitempty"`
	Kind      string            `json:"kind"`
	Mode      string            `json:"mode"`
	Type      string            `json:"type,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	Expr      string            `json:"expr,omitempty"`
	OnSuccess string            `json:"onSuccess,omitempty"`
	OnFailure string            `json:"onFailure,omitempty"`
	Disabled  bool              `json:"disabled"`
}

// Rules lists the migration, domain and encoding rules. The receiver may be nil.
func (s *RuleSet) Rules() []Rule {
	if s == nil {
		return nil
	}
	return slices.Concat(s.MigrationRules, s.DomainRules, s.EncodingRules)
}

// mergeRuleSets lays each set over those before it, rule by rule name. The
// result has its defaults filled in, and is nil if every layer is.
func mergeRuleSets(layers ...*RuleSet) *RuleSet {
	var merged *RuleSet
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		if merged == nil {
			merged = &RuleSet{}
		}
		merged.MigrationRules = mergeRules(merged.MigrationRules, layer.MigrationRules)
		merged.DomainRules = mergeRules(merged.DomainRules, layer.DomainRules)
		merged.EncodingRules = mergeRules(merged.EncodingRules, layer.EncodingRules)
		merged.EnableAt = cmp.Or(layer.EnableAt, merged.EnableAt)
	}
	return merged
}

func mergeRules(below, above []Rule) []Rule {
	replaced := map[string]bool{}
	for _, rule := range above {
		replaced[rule.Name] = true
	}
	below = slices.DeleteFunc(below, func(rule Rule) bool { return replaced[rule.Name] })
	for _, rule := range above {
		rule.Kind, rule.Mode, rule.Tags = cmp.Or(rule.Kind, "TRANSFORM"), cmp.Or(rule.Mode, "WRITEREAD"), sortedSet(rule.Tags)
		if len(rule.Params) == 0 {
			rule.Params = nil
		}
		below = append(below, rule)
	}
	return below
}

var ruleName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_-]*$`)

func (s *RuleSet) validate() error {
	if s = mergeRuleSets(s); s == nil {
		return nil
	}
	seen := map[string]bool{}
	for i, rule := range s.Rules() {
		modes := []string{"WRITE", "READ", "WRITEREAD"}
		if i < len(s.MigrationRules) {
			modes = []string{"UPGRADE", "DOWNGRADE", "UPDOWN"}
		}
		switch {
		case !ruleName.MatchString(rule.Name) || utf8.RuneCountInString(rule.Name) > 64:
			return fail(CodeInvalidRuleSet, "The rule name %q must be 1 to 64 letters, digits, '_' or '-', and start with a letter or '_'.", rule.Name)
		case seen[rule.Name]:
			return fail(CodeInvalidRuleSet, "Two rules are named %q.", rule.Name)
		case rule.Type == "":
			return fail(CodeInvalidRuleSet, "The rule %q has no type.", rule.Name)
		case rule.Kind != "TRANSFORM" && rule.Kind != "CONDITION":
			return fail(CodeInvalidRuleSet, "The kind of rule %q must be TRANSFORM or CONDITION.", rule.Name)
		case !slices.Contains(modes, rule.Mode):
			return fail(CodeInvalidRuleSet, "The mode of rule %q must be one of %v in its list.", rule.Name, modes)
		}
		seen[rule.Name] = true
	}
	return nil
}

// appendHashed appends what the rule set adds to a GUID.
func (s *RuleSet) appendHashed(dst []byte) []byte {
	if s == nil {
		return dst
	}
	dst = append(dst, 1)
	for _, rule := range s.Rules() {
		dst = appendAll(appendAll(dst, rule.Name, rule.Doc, rule.Kind, rule.Mode, rule.Type), rule.Tags...)
		dst = appendAll(appendPairs(dst, rule.Params), rule.Expr, rule.OnSuccess, rule.OnFailure)
		if rule.Disabled {
			dst = append(dst, 1)
		}
	}
	return append(dst, s.EnableAt...)
}
