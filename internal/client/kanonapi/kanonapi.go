// Package kanonapi holds the bodies of Kanon's own routes under /kanon/v1, for
// the server and the command line alike. Errors look like Confluent's.
package kanonapi

import "github.com/kanon/kanon/schemas/contract"

// CodeRegistryChanged is the error_code, under status 409, of a request whose
// revision or basis no longer fits the registry.
const CodeRegistryChanged = 40990

// Revision answers GET /kanon/v1/revision. It changes whenever a subject, a
// config or a mode does.
type Revision struct {
	Revision int64 `json:"revision"`
}

// Reference names a registered schema. Version -1 is the latest.
type Reference = contract.Reference

// Change sets those of a subject's settings that are given, and then registers a
// schema, if one is given.
type Change struct {
	Subject    string             `json:"subject"`
	Level      string             `json:"level,omitempty"`
	SchemaType string             `json:"schemaType,omitempty"`
	Schema     string             `json:"schema,omitempty"`
	References []Reference        `json:"references,omitempty"`
	Metadata   *contract.Metadata `json:"metadata,omitempty"`
	RuleSet    *contract.RuleSet  `json:"ruleSet,omitempty"`
	Normalize  bool               `json:"normalize,omitempty"`
	// Config is merged into the subject's own config. It has the members that
	// GET /config answers with, and null clears one.
	Config map[string]any `json:"config,omitempty"`
	// Strict says whether the subject refuses hazards from now on.
	Strict *bool `json:"strict,omitempty"`
}

// HasSettings reports whether the change does more than register a schema.
func (c Change) HasSettings() bool { return c.Level != "" || len(c.Config) > 0 || c.Strict != nil }

// ApplyRequest is the body of POST /kanon/v1/apply. Each change sees those
// before it, and either all are made or none.
type ApplyRequest struct {
	// Basis comes from a dry run, and its subjects must not have changed since.
	Basis Basis `json:"basis,omitempty"`
	// Revision must still be the registry's, if it is given without a Basis.
	Revision *int64   `json:"revision,omitempty"`
	Changes  []Change `json:"changes"`
}

// ApplyResponse has one result for each change, in order.
type ApplyResponse struct {
	Results []Result `json:"results"`
}

// Result is the version that holds a change's schema, if it had one.
type Result struct {
	Subject string `json:"subject"`
	Version int    `json:"version,omitempty"`
	ID      int    `json:"id,omitempty"`
}

// Strict is the body and answer of /kanon/v1/subjects/{subject}/strict, which
// takes GET and PUT. A strict subject refuses hazards.
type Strict struct {
	Strict bool `json:"strict"`
}

// HighestIDs is the body and answer of /kanon/v1/highest-ids, which takes GET
// and PUT. It maps each context, such as "." or ".eu", to the highest ID ever
// given there. PUT never lowers one.
type HighestIDs map[string]int

// Record is one record of the schemas topic; a nil Value is a tombstone.
// GET /kanon/v1/backup answers with one on each line.
type Record struct {
	Key   *string `json:"key"`
	Value *string `json:"value"`
}

// RestoreRequest is the body of POST /kanon/v1/restore, which appends records
// as they are and answers with the new Revision. A long backup goes in parts.
type RestoreRequest struct {
	// Revision is absent from the first part, which needs an empty registry.
	// Each later part gives the answer to the one before.
	Revision *int64   `json:"revision,omitempty"`
	Records  []Record `json:"records"`
}
