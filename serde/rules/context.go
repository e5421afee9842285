package rules

import (
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Contract is one registered schema with its metadata and rules.
type Contract struct {
	Schema schemas.Schema
	// Codec is the schema's codec for the record's message.
	Codec schemas.Codec
	// Metadata and RuleSet may be nil.
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
}

// Context says what a rule is compiled for. It does not change, and may be kept.
type Context struct {
	Rule contract.Rule
	Mode Mode
	// Contract is the schema that holds the rule. Its Codec reads the bodies that
	// the rule is given, except for encoding rules, which get opaque bytes, and
	// migration rules: between two versions a record is JSON text in the console
	// tools' notation, and Codec takes any JSON.
	Contract
	Subject, Topic string
	// Key says that the records are keys, not values.
	Key bool
	// Settings holds the serializer's properties under Confluent's names. Read
	// them with [Context.Setting].
	Settings map[string]string
	// TopicSubject is set when a record is read whose topic's subject lacks its schema,
	// as on a copy of a topic. Subject then holds the schema, and this is the topic's.
	TopicSubject string
}

// Param returns a parameter from the rule's params, or else from the properties
// of the schema's metadata. It returns "" if neither has it.
func (c *Context) Param(name string) string {
	if value, ok := c.Rule.Params[name]; ok {
		return value
	}
	value, _ := c.Metadata.Property(name)
	return value
}

// Setting returns a setting that the program gave this rule's executor, or "". It
// is the property rule.executors.X.param.NAME, where X is the rule's name, else
// its type between underscores, else _default_; or else the property NAME itself.
func (c *Context) Setting(name string) string {
	return c.setting("rule.executors.", c.Rule.Type, name)
}

// ActionSetting is [Context.Setting] for the action of that type, whose
// properties start with rule.actions.
func (c *Context) ActionSetting(actionType, name string) string {
	return c.setting("rule.actions.", actionType, name)
}

func (c *Context) setting(prefix, typeName, name string) string {
	for _, scope := range []string{c.Rule.Name, "_" + typeName + "_", "_default_"} {
		if value, ok := c.Settings[prefix+scope+".param."+name]; ok {
			return value
		}
	}
	return c.Settings[name]
}
