package serde

import (
	"maps"

	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/serde/rules"
)

// Executors adds executors for the rules of data contracts. The packages cel,
// jsonata and encrypt under serde/rules have those for Confluent's rule types. A
// record whose rule has no executor fails with [ErrUnsupportedRule]. Of two
// executors with one type, the later counts.
func Executors(executors ...rules.Executor) Option {
	return func(s *binding.Settings) { s.Rules.Executors = append(s.Rules.Executors, executors...) }
}

// Actions adds actions that a rule's onSuccess and onFailure can name. ERROR and
// NONE are built in, and the package serde/rules/dlq has DLQ.
func Actions(actions ...rules.Action) Option {
	return func(s *binding.Settings) { s.Rules.Actions = append(s.Rules.Actions, actions...) }
}

// RuleSettings adds settings for rules, under the property names of Confluent's
// Java client. Examples are rule.executors._default_.param.secret for the secret of
// the local KMS, and validation.rules.execution to run inline rules.
func RuleSettings(settings map[string]string) Option {
	settings = maps.Clone(settings)
	return func(s *binding.Settings) {
		if s.Rules.Settings == nil {
			s.Rules.Settings = map[string]string{}
		}
		maps.Copy(s.Rules.Settings, settings)
	}
}

// DisableRules turns off the rules with these names. A field that such a rule would
// encrypt is then written in the clear, or read as ciphertext.
func DisableRules(names ...string) Option { return disable("", names) }

// DisableRuleTypes is [DisableRules] for all rules of these types, such as "CEL".
func DisableRuleTypes(types ...string) Option { return disable("_", types) }

func disable(around string, names []string) Option {
	settings := map[string]string{}
	for _, name := range names {
		settings["rule.executors."+around+name+around+".disabled"] = "true"
	}
	return RuleSettings(settings)
}
