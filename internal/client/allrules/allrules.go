// Package allrules sets up every rule engine that the kanon binary has, for the
// console tools, the REST Proxy, the pages, validation and scans.
package allrules

import (
	"slices"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/cel"
	"github.com/kanon/kanon/serde/rules/dlq"
	"github.com/kanon/kanon/serde/rules/jsonata"
	"github.com/kanon/kanon/serde/rules/kms"
)

// Options say what rules may reach. The zero value runs the rules that need nothing
// but the record.
type Options struct {
	// Keys is the key registry. If it is nil, encryption rules cannot run.
	Keys encryption.Source
	// Drivers reach the KMS of a key that is not shared with the registry. A server
	// must give only those that are held to the addresses which its operator allowed.
	Drivers []kms.Driver
	// DeadLetters sends the records of the action DLQ. If it is nil, that action
	// only fails the record, as a tool that merely looks at a topic must.
	DeadLetters dlq.Producer
	// Settings is what [Settings] returned, and may be nil.
	Settings map[string]string
}

// Config returns a configuration with all executors and actions.
func Config(options Options) rulechain.Config {
	config := rulechain.Config{
		Executors: slices.Concat(cel.Executors(), jsonata.Executors()),
		Actions:   []rules.Action{rulechain.Refusing("DLQ")},
		Settings:  options.Settings,
		Tool:      true,
	}
	if options.Keys != nil {
		config.Executors = append(config.Executors, encryption.Executors(options.Keys, options.Drivers...)...)
	}
	if options.DeadLetters != nil {
		config.Actions = append(config.Actions, dlq.New(options.DeadLetters))
	}
	return config
}

// prefixes start the names of Confluent's properties for rules.
var prefixes = []string{
	"rule.executors.", "rule.actions.", "validation.rules.", "cel.", "jsonata.", "dlq.", "encrypt.",
	"execution.environment", "avro.use.logical.type.converters",
}

// Settings takes the properties that concern rules out of a set, and counts them as read.
func Settings(set *properties.Set) map[string]string {
	settings := map[string]string{}
	for _, prefix := range prefixes {
		for rest, value := range set.Prefixed(prefix) {
			settings[prefix+rest] = value
		}
	}
	return settings
}
