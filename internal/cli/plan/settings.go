package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/remote"
)

// The names of some settings in a registry's config. Strictness is no part of a
// config, and has a name here so that it can be compared with the rest.
const (
	aliasKey  = "alias"
	groupKey  = "compatibilityGroup"
	policyKey = "compatibilityPolicy"
	strictKey = "strict"
)

// settings are a subject's config and strictness. The JSON names are the registry's.
// One that is left out stays as it is, and an empty text clears one.
type settings struct {
	Level              string    `yaml:"level,omitempty" json:"compatibilityLevel,omitempty"`
	Strict             *bool     `yaml:"strict,omitempty" json:"strict,omitempty"`
	Normalize          *bool     `yaml:"normalize,omitempty" json:"normalize,omitempty"`
	Policy             *string   `yaml:"policy,omitempty" json:"compatibilityPolicy,omitempty"`
	Group              *string   `yaml:"group,omitempty" json:"compatibilityGroup,omitempty"`
	ValidateFields     *bool     `yaml:"validateFields,omitempty" json:"validateFields,omitempty"`
	ValidateNewSchemas *bool     `yaml:"validateNewSchemas,omitempty" json:"validateNewSchemas,omitempty"`
	ValidateRules      *bool     `yaml:"validateRules,omitempty" json:"validateRules,omitempty"`
	AliasForDEKs       *string   `yaml:"aliasForDeks,omitempty" json:"aliasForDeks,omitempty"`
	DefaultMetadata    *metadata `yaml:"defaultMetadata,omitempty" json:"defaultMetadata,omitempty"`
	OverrideMetadata   *metadata `yaml:"overrideMetadata,omitempty" json:"overrideMetadata,omitempty"`
	DefaultRules       *ruleSet  `yaml:"defaultRules,omitempty" json:"defaultRuleSet,omitempty"`
	OverrideRules      *ruleSet  `yaml:"overrideRules,omitempty" json:"overrideRuleSet,omitempty"`
}

// unsetMeans holds what a registry does without a setting, where that is not nothing.
var unsetMeans = remote.Config{strictKey: false, "normalize": false, "validateFields": false, "validateNewSchemas": true, policyKey: string(compat.PolicyStrict)}

func (s *settings) tidy() error {
	if s.Policy != nil {
		s.Policy = new(strings.ToUpper(*s.Policy))
		if !slices.Contains([]compat.Policy{"", compat.PolicyStrict, compat.PolicyLenient}, compat.Policy(*s.Policy)) {
			return fmt.Errorf("%q is not a policy; the policies are STRICT and LENIENT", *s.Policy)
		}
	}
	if s.Level == "" {
		return nil
	}
	level, err := compat.ParseLevel(s.Level)
	s.Level = string(level)
	return err
}

// config returns the settings that are given, in a form that can be compared and
// sent. One that is to be cleared has the value nil.
func (s settings) config() remote.Config {
	config := recast[remote.Config](s)
	for key, value := range config {
		switch {
		case value == "":
			config[key] = nil
		case strings.HasSuffix(key, "Metadata"):
			config[key] = recast[*metadata](value).contract()
		case strings.HasSuffix(key, "RuleSet"):
			config[key] = recast[*ruleSet](value).contract()
		}
	}
	return config
}

// manifestName returns what a manifest calls one of a registry's settings.
func manifestName(key string) string {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[settings]()) {
		if tagName(field, "json") == key {
			return tagName(field, "yaml")
		}
	}
	return key
}

// SettingChange tells a reader what becomes of one setting. Its values are for
// people: a text as it is, anything else as JSON, and "" if there is none.
type SettingChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

func showSetting(key string, value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	if strings.HasSuffix(key, "Metadata") {
		m := recast[*metadata](value)
		m.conceal()
		value = m.contract()
	}
	return string(jsontree.AppendAny(nil, value))
}

// planSettings puts into a step the settings in which a subject differs from its unit.
func (p *planner) planSettings(ctx context.Context, step *Step, u *unit, subject *stored) error {
	want := p.manifest.config()
	maps.Copy(want, u.settings.config())
	if want[strictKey] != nil && p.plan.Revision == nil {
		if want.Enabled(strictKey) {
			p.warn(Unsupported, step, "only Kanon can keep %s strict; this plan refuses its hazards all the same", step.Subject)
		}
		step.assumeStrict = want.Enabled(strictKey)
		delete(want, strictKey)
	}
	own := recast[settings](subject.own).config()
	have := maps.Clone(unsetMeans)
	maps.Copy(have, recast[settings](subject.Config()).config())
	have[remote.LevelKey], have[strictKey] = string(subject.Options.Level), subject.Options.Strict

	changes := remote.Config{}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		// Only a subject's own setting can be cleared.
		if reflect.DeepEqual(want[key], have[key]) || want[key] == nil && own[key] == nil {
			continue
		}
		changes[key] = want[key]
		change := SettingChange{manifestName(key), showSetting(key, have[key]), showSetting(key, want[key])}
		step.SettingChanges = append(step.SettingChanges, change)
		if lowers(key, have[key], want[key]) {
			p.warn(Lowered, step, "%s is checked less: its %s goes from %s to %s", step.Subject, change.Name, cmp.Or(change.From, "none"), cmp.Or(change.To, "none"))
		}
	}
	if strict, changed := changes[strictKey].(bool); changed {
		step.Strict = &strict
		delete(changes, strictKey)
	}
	step.Level = changes.Text(remote.LevelKey)
	if len(changes) > 0 && subject.own == nil {
		p.firstOwnConfig(step, changes, want, have)
	}
	if step.Level != "" {
		delete(changes, remote.LevelKey)
	}
	if len(changes) > 0 {
		step.Config = changes
	}
	return p.findUnstatedSettings(ctx, step, want, own, subject)
}

// lowers reports whether a change of a setting lets through schemas that were refused.
func lowers(key string, from, to any) bool {
	switch key {
	case remote.LevelKey:
		return !judge.Covers(compat.Level(fmt.Sprint(to)), compat.Level(fmt.Sprint(from)))
	case policyKey:
		return to == string(compat.PolicyLenient)
	case groupKey:
		return to != nil
	}
	return key != "normalize" && from == true
}

// firstOwnConfig completes the changes for a subject that has inherited its config so
// far. A config of its own ends that, so it must hold the level and all that the
// manifest states, whether or not they change.
func (p *planner) firstOwnConfig(step *Step, changes, want, have remote.Config) {
	changes[remote.LevelKey] = have[remote.LevelKey]
	maps.Copy(changes, want)
	delete(changes, strictKey)
	for _, key := range slices.Sorted(maps.Keys(have)) {
		if (strings.HasSuffix(key, "Metadata") || strings.HasSuffix(key, "RuleSet")) && want[key] == nil {
			p.warn(Lowered, step, "%s gets a config of its own, and so no longer inherits %s; state that in %s to keep it", step.Subject, manifestName(key), ManifestName)
		}
	}
}

// planAlias adds the step that makes a name stand for another subject.
func (p *planner) planAlias(ctx context.Context, name, target string) error {
	subject, err := p.load(ctx, name)
	if err != nil {
		return err
	}
	step := &Step{Action: Keep, Path: p.manifestPath(), Latest: subject.Latest().Version, PreviousLevel: subject.Options.Level}
	step.Subject, step.File = p.client.Spell(name), &schemafile.File{Path: step.Path}
	current := subject.Name
	if current != p.client.Spell(subjectname.Beside(name, target)) {
		step.Config = remote.Config{aliasKey: target}
		change := SettingChange{Name: aliasKey, To: target}
		if current != step.Subject {
			change.From = current
		} else if step.Latest != 0 {
			p.warn(Lowered, step, "%s has versions of its own, which the alias will hide", name)
		}
		step.SettingChanges = []SettingChange{change}
	}
	decision, err := subject.DecideSettings(ctx, step.Change)
	if err != nil {
		return fmt.Errorf("checking the alias %q: %w", name, err)
	}
	p.note(step, subject, decision)
	p.plan.Steps = append(p.plan.Steps, step)
	return nil
}
