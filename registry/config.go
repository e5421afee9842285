package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/tidwall/btree"
)

// Config holds the settings of a scope: a subject, a context (":.eu:") or the
// top level ("").
type Config struct {
	Alias              string        `json:"alias,omitempty"`
	AliasForDEKs       string        `json:"aliasForDeks,omitempty"`
	Normalize          *bool         `json:"normalize,omitempty"`
	ValidateFields     *bool         `json:"validateFields,omitempty"`
	ValidateNewSchemas *bool         `json:"validateNewSchemas,omitempty"`
	ValidateRules      *bool         `json:"validateRules,omitempty"`
	Level              compat.Level  `json:"compatibilityLevel,omitempty"`
	Policy             compat.Policy `json:"compatibilityPolicy,omitempty"`
	Group              string        `json:"compatibilityGroup,omitempty"`
	DefaultMetadata    *Metadata     `json:"defaultMetadata,omitempty"`
	OverrideMetadata   *Metadata     `json:"overrideMetadata,omitempty"`
	DefaultRuleSet     *RuleSet      `json:"defaultRuleSet,omitempty"`
	OverrideRuleSet    *RuleSet      `json:"overrideRuleSet,omitempty"`
}

// Origin says which scope an effective config or mode comes from.
type Origin struct {
	Scope string
	// Stored is false for the server's default.
	Stored bool
}

var globalScope = subjectname.Whole(subjectname.GlobalContext)

func enabled(setting *bool, unset bool) bool {
	if setting == nil {
		return unset
	}
	return *setting
}

func (c *Config) addsToSchemas() bool {
	return c.DefaultMetadata != nil || c.OverrideMetadata != nil || c.DefaultRuleSet != nil || c.OverrideRuleSet != nil
}

func (c *Config) normalizes(asked bool, mode Mode) bool {
	return (asked || enabled(c.Normalize, false)) && !mode.imports()
}

// inheritedFrom returns the first value stored for a scope, its context or all
// contexts. The top level counts as the default context's scope.
func inheritedFrom[V any](table *btree.Map[string, V], scope string) (V, Origin) {
	if table.Len() > 0 {
		for _, candidate := range [...]string{scope, subjectname.Join(subjectname.Context(scope), ""), globalScope} {
			if value, stored := table.Get(candidate); stored {
				return value, Origin{candidate, true}
			}
		}
	}
	return *new(V), Origin{}
}

func (r *Registry) effectiveConfig(s *state, scope string) (Config, Origin) {
	stored, origin := inheritedFrom(s.configs, scope)
	config := r.withLevel(stored)
	if top, ok := s.configs.Get(""); ok && origin.Scope == scope {
		config.Normalize = cmp.Or(config.Normalize, top.Normalize)
		config.ValidateFields = cmp.Or(config.ValidateFields, top.ValidateFields)
		config.ValidateNewSchemas = cmp.Or(config.ValidateNewSchemas, top.ValidateNewSchemas)
		config.ValidateRules = cmp.Or(config.ValidateRules, top.ValidateRules)
		config.Policy, config.Group = cmp.Or(config.Policy, top.Policy), cmp.Or(config.Group, top.Group)
	}
	return config, origin
}

// withLevel copies a stored config, which may be nil, and gives it the server's
// level if it has none. One that cannot be read must not switch the check off.
func (r *Registry) withLevel(stored *Config) (config Config) {
	if stored != nil {
		config = *stored
	}
	level := r.options.DefaultLevel
	if config.Level != "" {
		if parsed, err := compat.ParseLevel(string(config.Level)); err == nil {
			level = parsed
		}
	}
	config.Level = level
	return config
}

// dealias follows a subject's alias, once.
func (s *state) dealias(subject string) string {
	if config, ok := s.configs.Get(subject); ok && config.Alias != "" && subject != "" {
		return subjectname.Beside(subject, config.Alias)
	}
	return subject
}

// KeySubject returns the subject under which the key registry keeps a subject's
// data keys: its aliasForDeks, else its alias, else itself. It is exported only for
// Kanon's own packages.
func (c Caller) KeySubject(name string) string {
	s, subject := c.state(), subjectname.Clean(name)
	if config, ok := s.configs.Get(subject); ok && config.AliasForDEKs != "" && subject != "" {
		return subjectname.Beside(subject, config.AliasForDEKs)
	}
	return s.dealias(subject)
}

// scope cleans a scope's name and checks the caller's right on it. The settings
// of contexts and of the top level are for everyone to read.
func (c Caller) scope(right Right, name string) (string, error) {
	scope := subjectname.Clean(name)
	switch context, subject := subjectname.Split(scope); {
	case subject != "":
		return scope, c.require(right, scope)
	case right == Read:
		return scope, nil
	case scope == "" || context == subjectname.GlobalContext:
		return scope, c.require(right, subjectname.AllContexts)
	}
	return scope, c.require(right, scope)
}

// Config returns the config stored for a scope. The top level and the global
// context always have one.
func (c Caller) Config(name string) (Config, error) {
	scope, err := c.scope(Read, name)
	if err != nil {
		return Config{}, err
	}
	stored, ok := c.state().configs.Get(scope)
	if !ok && !subjectname.ShowsDefaults(scope) {
		return Config{}, fail(CodeNoConfig, "Subject '%s' does not have subject-level compatibility configured.", scope)
	}
	return c.registry.withLevel(stored), nil
}

// EffectiveConfig returns the config that applies to a scope.
func (c Caller) EffectiveConfig(name string) (Config, Origin, error) {
	scope, err := c.scope(Read, name)
	if err != nil {
		return Config{}, Origin{}, err
	}
	config, origin := c.registry.effectiveConfig(c.state(), scope)
	return config, origin, nil
}

// UpdateConfig merges JSON members into a scope's config, and returns what is
// stored. A null member clears its setting.
func (c Caller) UpdateConfig(ctx context.Context, name string, patch map[string]json.RawMessage) (result Config, err error) {
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		result, entries, err = c.updateConfig(s, name, patch)
		return entries, err
	})
	return result, err
}

func (c Caller) updateConfig(s *state, name string, patch map[string]json.RawMessage) (Config, []entry, error) {
	scope, err := c.scope(Admin, name)
	if err != nil {
		return Config{}, nil, err
	}
	if err := validateScope(scope); err != nil {
		return Config{}, nil, err
	}
	stored, _ := s.configs.Get(scope)
	config, err := stored.patched(patch)
	if err != nil {
		return Config{}, nil, err
	}
	if _, changed := patch["alias"]; changed && config.Alias != "" {
		if err := c.require(Read, subjectname.Beside(scope, config.Alias)); err != nil {
			return Config{}, nil, err
		}
	}
	if err := s.requireWritable(scope); err != nil || reflect.DeepEqual(stored, config) {
		return *config, nil, err
	}
	before := cmp.Or(stored, &Config{})
	if config.Level != before.Level && config.Level != "" {
		err = s.requireLeastLevels(scope, config.Level)
	}
	if config.Alias != before.Alias {
		err = cmp.Or(err, c.requireTopAdmin(s, scope, "changing the alias of"))
	}
	return *config, []entry{scopeEntry(configKind, scope, config)}, err
}

func parseLevel(name compat.Level) (compat.Level, error) {
	level, err := compat.ParseLevel(string(name))
	if err != nil {
		return "", fail(CodeInvalidLevel, "Invalid compatibility level: %v.", err)
	}
	return level, nil
}

func parsePolicy(name compat.Policy) (compat.Policy, error) {
	switch policy := compat.Policy(strings.ToUpper(string(name))); policy {
	case "", compat.PolicyStrict, compat.PolicyLenient:
		return policy, nil
	case "LOGICAL":
		return "", fail(CodeInvalidLevel, "The LOGICAL compatibility policy is not supported.")
	}
	return "", fail(CodeInvalidLevel, "Invalid compatibility policy %q; the policies are STRICT and LENIENT.", name)
}

// patched returns a valid, merged copy of a config, which may be nil.
func (c *Config) patched(patch map[string]json.RawMessage) (*Config, error) {
	members := map[string]json.RawMessage{}
	if c != nil {
		if err := json.Unmarshal(jsontree.AppendAny(nil, c), &members); err != nil {
			return nil, err
		}
	}
	// encoding/json ignores the case of names, which would get a member past its check.
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value, sent := patch[name]; sent {
			members[name] = value
		}
	}
	merged := new(Config)
	if err := jsontree.Unmarshal(jsontree.AppendAny(nil, members), merged); err != nil {
		return nil, fail(CodeInvalidLevel, "Invalid config: %v.", err)
	}
	var levelErr, policyErr error
	if level, sent := patch["compatibilityLevel"]; sent && string(level) != "null" {
		merged.Level, levelErr = parseLevel(merged.Level)
	}
	if _, sent := patch["compatibilityPolicy"]; sent {
		merged.Policy, policyErr = parsePolicy(merged.Policy)
	}
	if err := cmp.Or(levelErr, policyErr, validateRules(merged.DefaultRuleSet, merged.OverrideRuleSet)); err != nil {
		return nil, err
	}
	merged.DefaultMetadata, merged.OverrideMetadata = contract.MergeMetadata(merged.DefaultMetadata), contract.MergeMetadata(merged.OverrideMetadata)
	merged.DefaultRuleSet, merged.OverrideRuleSet = contract.MergeRuleSets(merged.DefaultRuleSet), contract.MergeRuleSets(merged.OverrideRuleSet)
	return merged, nil
}

// DeleteConfig removes a scope's config and returns what it was.
func (c Caller) DeleteConfig(ctx context.Context, name string) (before Config, err error) {
	scope, err := c.scope(Admin, name)
	if err != nil {
		return before, err
	}
	err = c.write(ctx, func(s *state) (entries []entry, err error) {
		stored, ok := s.configs.Get(scope)
		before = c.registry.withLevel(stored)
		if !ok && !subjectname.ShowsDefaults(scope) {
			return nil, subjectNotFound(scope)
		}
		if err := s.requireWritable(scope); err != nil || !ok {
			return nil, err
		}
		if stored.Alias != "" {
			err = c.requireTopAdmin(s, scope, "removing the alias of")
		}
		return []entry{tombstone(configKind, scope)}, err
	})
	return before, err
}
