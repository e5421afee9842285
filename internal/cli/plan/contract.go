package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas/contract"
)

// versionProperty is set by the registry, so a manifest neither has nor compares it.
const versionProperty = "confluent:version"

// terms are a version's metadata and rules. In a manifest, a part that is left out
// stays as the registry has it, and an empty one is cleared.
type terms struct {
	Metadata *metadata `yaml:"metadata,omitempty"`
	Rules    *ruleSet  `yaml:"rules,omitempty"`
}

// metadata, ruleSet and rule are the types of package contract, under the same
// names in YAML as they have in the REST API.
type (
	metadata struct {
		Tags       map[string][]string `yaml:"tags,omitempty"`
		Properties map[string]string   `yaml:"properties,omitempty"`
		Sensitive  []string            `yaml:"sensitive,omitempty"`
	}
	ruleSet struct {
		MigrationRules []rule `yaml:"migrationRules,omitempty"`
		DomainRules    []rule `yaml:"domainRules,omitempty"`
		EncodingRules  []rule `yaml:"encodingRules,omitempty"`
		EnableAt       string `yaml:"enableAt,omitempty"`
	}
	rule struct {
		Name      string            `yaml:"name"`
		Doc       string            `yaml:"doc,omitempty"`
		Kind      string            `yaml:"kind,omitempty"`
		Mode      string            `yaml:"mode,omitempty"`
		Type      string            `yaml:"type,omitempty"`
		Tags      []string          `yaml:"tags,omitempty"`
		Params    map[string]string `yaml:"params,omitempty"`
		Expr      string            `yaml:"expr,omitempty"`
		OnSuccess string            `yaml:"onSuccess,omitempty"`
		OnFailure string            `yaml:"onFailure,omitempty"`
		Disabled  bool              `yaml:"disabled,omitempty"`
	}
)

// This stops compiling if a rule gains a field that the manifest lacks.
var _ = contract.Rule(rule{})

// UnmarshalYAML refuses unknown settings.
func (m *metadata) UnmarshalYAML(node *yaml.Node) error {
	type plain metadata
	return decodeMapping(node, (*plain)(m))
}

// UnmarshalYAML refuses rules that no registry would take.
func (s *ruleSet) UnmarshalYAML(node *yaml.Node) error {
	type plain ruleSet
	if err := decodeMapping(node, (*plain)(s)); err != nil {
		return err
	}
	if err := s.contract().Validate(); err != nil {
		return faultAt(node.Line, "%v", err)
	}
	return nil
}

// UnmarshalYAML refuses unknown settings.
func (r *rule) UnmarshalYAML(node *yaml.Node) error {
	type plain rule
	return decodeMapping(node, (*plain)(r))
}

// recast converts between two types that have the same form in JSON. Members that
// do not fit are left out.
func recast[T any](from any) (to T) {
	_ = json.Unmarshal(jsontree.AppendAny(nil, from), &to)
	return to
}

// contract returns the metadata as a registry stores it. The receiver may be nil.
func (m *metadata) contract() *contract.Metadata {
	return contract.MergeMetadata((*contract.Metadata)(m))
}

// contract returns the rules as a registry stores them. The receiver may be nil.
func (s *ruleSet) contract() *contract.RuleSet {
	return contract.MergeRuleSets(recast[*contract.RuleSet](s))
}

// termsOf returns a version's terms in a form that can be compared. Empty parts are nil.
func termsOf(m *contract.Metadata, rules *contract.RuleSet) (t terms) {
	m = contract.MergeMetadata(m)
	if m != nil {
		delete(m.Properties, versionProperty)
	}
	if m != nil && len(m.Tags)+len(m.Properties)+len(m.Sensitive) > 0 {
		t.Metadata = (*metadata)(contract.MergeMetadata(m))
	}
	if len(rules.Rules()) > 0 {
		t.Rules = recast[*ruleSet](keyset.WithDefaults(contract.MergeRuleSets(rules)))
	}
	return t
}

// heldBy reports whether a version has the metadata, and the rules, that the terms
// state. It has any part that they leave out.
func (t terms) heldBy(v remote.Version) (hasMetadata, hasRules bool) {
	want, have := termsOf(t.Metadata.contract(), t.Rules.contract()), termsOf(v.Metadata, v.RuleSet)
	return t.Metadata == nil || reflect.DeepEqual(want.Metadata, have.Metadata), t.Rules == nil || reflect.DeepEqual(want.Rules, have.Rules)
}

// printTerms returns a version's terms as a manifest has them, without secret values.
func printTerms(m *contract.Metadata, rules *contract.RuleSet) string {
	t := termsOf(m, rules)
	if t == (terms{}) {
		return ""
	}
	t.Metadata.conceal()
	text, _ := encodeYAML(t) // Terms hold only what YAML can.
	return string(text)
}

// conceal replaces the values of the sensitive properties. The receiver may be nil.
func (m *metadata) conceal() {
	if m == nil {
		return
	}
	for name := range m.Properties {
		if slices.Contains(m.Sensitive, name) {
			m.Properties[name] = "(sensitive)"
		}
	}
}

func encodeYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}

// InheritedRule is a rule that a new version gets although the manifest does not give it.
type InheritedRule struct {
	contract.Rule
	// Version is the one that it comes from, or 0 if it comes from the config.
	Version int `json:"fromVersion,omitempty"`
}

// inheritedRules lists those of a new version's rules that the terms do not give as they are.
func (t terms) inheritedRules(rules *contract.RuleSet, latest remote.Version) (inherited []InheritedRule) {
	has := func(set *contract.RuleSet, r contract.Rule) bool {
		return slices.ContainsFunc(keyset.WithDefaults(contract.MergeRuleSets(set)).Rules(), func(other contract.Rule) bool { return reflect.DeepEqual(r, other) })
	}
	for _, r := range keyset.WithDefaults(contract.MergeRuleSets(rules)).Rules() {
		switch {
		case has(t.Rules.contract(), r):
		case t.Rules == nil && has(latest.RuleSet, r):
			inherited = append(inherited, InheritedRule{r, latest.Version})
		default:
			inherited = append(inherited, InheritedRule{Rule: r})
		}
	}
	return inherited
}
