package contract

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"
)

// RuleSet holds the rules that serializers and deserializers run on a schema's records.
type RuleSet struct {
	// MigrationRules convert records between this version and the one before.
	MigrationRules []Rule `json:"migrationRules,omitempty"`
	// DomainRules check or change a record's values.
	DomainRules []Rule `json:"domainRules,omitempty"`
	// EncodingRules change a record's encoded body.
	EncodingRules []Rule `json:"encodingRules,omitempty"`
	// EnableAt says where the rules run: ALL (also when empty), CLIENT, GATEWAY, SERVER or NONE.
	EnableAt string `json:"enableAt,omitempty"`
}

// Rule is one rule of a RuleSet.
type Rule struct {
	Name string `json:"name"`
	Doc  string `json:"doc,omitempty"`
	// Kind is Transform or Condition.
	Kind string `json:"kind"`
	// Mode is Write, Read or WriteRead, or for a migration Upgrade, Downgrade or UpDown.
	Mode string `json:"mode"`
	// Type names the executor, such as CEL or ENCRYPT.
	Type      string            `json:"type,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	Expr      string            `json:"expr,omitempty"`
	OnSuccess string            `json:"onSuccess,omitempty"`
	OnFailure string            `json:"onFailure,omitempty"`
	Disabled  bool              `json:"disabled"`
}

// The kinds of rule.
const (
	Transform = "TRANSFORM"
	Condition = "CONDITION"
)

// The modes of a rule, which say when it runs.
const (
	Write     = "WRITE"
	Read      = "READ"
	WriteRead = "WRITEREAD"
	Upgrade   = "UPGRADE"
	Downgrade = "DOWNGRADE"
	UpDown    = "UPDOWN"
)

// Rules lists the migration, domain and encoding rules. The receiver may be nil.
func (s *RuleSet) Rules() []Rule {
	if s == nil {
		return nil
	}
	return slices.Concat(s.MigrationRules, s.DomainRules, s.EncodingRules)
}

// MergeRuleSets lays each set over those before it: a rule displaces its
// namesake and goes last. The result is a copy with each rule's default kind and
// mode filled in, or nil if every layer is nil.
func MergeRuleSets(layers ...*RuleSet) *RuleSet {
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
		rule.Kind, rule.Mode, rule.Tags = cmp.Or(rule.Kind, Transform), cmp.Or(rule.Mode, WriteRead), sortedSet(rule.Tags)
		if len(rule.Params) == 0 {
			rule.Params = nil
		}
		below = append(below, rule)
	}
	return below
}

var ruleName = regexp.MustCompile(`^[\pL_][\pL\p{Nd}_-]*$`)

// Validate makes a registry's checks of names, kinds and modes. It does not read
// the rules' expressions. The receiver may be nil.
func (s *RuleSet) Validate() error {
	s = MergeRuleSets(s)
	seen := map[string]bool{}
	for i, rule := range s.Rules() {
		modes := []string{Write, Read, WriteRead}
		if i < len(s.MigrationRules) {
			modes = []string{Upgrade, Downgrade, UpDown}
		}
		switch {
		case !ruleName.MatchString(rule.Name) || utf8.RuneCountInString(rule.Name) > 64:
			return fmt.Errorf("the rule name %q must be 1 to 64 letters, digits, '_' or '-', and start with a letter or '_'", rule.Name)
		case seen[rule.Name]:
			return fmt.Errorf("two rules are named %q", rule.Name)
		case rule.Type == "":
			return fmt.Errorf("the rule %q has no type", rule.Name)
		case rule.Kind != Transform && rule.Kind != Condition:
			return fmt.Errorf("the kind of rule %q must be TRANSFORM or CONDITION", rule.Name)
		case !slices.Contains(modes, rule.Mode):
			return fmt.Errorf("the mode of rule %q must be one of %v in its list", rule.Name, modes)
		}
		seen[rule.Name] = true
	}
	return nil
}
