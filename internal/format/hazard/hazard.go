// Package hazard describes a proposed version to the finders of hazards that lie
// beyond the two schemas' texts, such as a rule that no longer fits its schema.
// Package judge lists the finders and runs them.
package hazard

import (
	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Version is a parsed schema with its contract. Metadata and RuleSet may be nil.
type Version struct {
	// Number is 0 for a schema that is not registered.
	Number   int
	Schema   schemas.Schema
	Metadata *contract.Metadata
	RuleSet  *contract.RuleSet
}

// Change is a version that is about to be added to a subject.
type Change struct {
	// Subject is "" when files are compared without a registry.
	Subject string
	// New has the metadata and rules that would be stored: what the request gave or
	// else inherited from Previous, merged with the config's defaults and overrides.
	New Version
	// InheritsRules says that the request gave no rule set, so Previous's carries over.
	InheritsRules bool
	// Previous is the subject's latest live version, whatever the level and the
	// compatibility group. It is nil if there is none, or if it cannot be parsed.
	Previous *Version
	// Readers are the subject's declared readers.
	Readers []Reader
	Options compat.Options
}

// Reader is a schema with which an application has declared that it reads the subject.
type Reader struct {
	// Owner is "" if nobody is known to have declared it.
	Name, Owner string
	Type        schemas.Type
	Source      schemas.Source
}

// Finder returns the hazards of one kind in a change, with an example record where
// it has one. It leaves Severity to its caller. A Finder does no I/O, is bounded in
// work, gives the same findings for the same change and is safe for concurrent use.
type Finder func(Change) []compat.Finding
