// Package compat decides whether one schema can read what another wrote. It
// does no I/O. The rules of each format live in the folders avro, protobuf and
// jsonschema; this package applies them under a level and imports none of them.
package compat

import (
	"errors"

	"github.com/kanon/kanon/schemas"
)

// ErrTooComplex is wrapped by the error of a comparison that ran out of its
// work budget.
var ErrTooComplex = errors.New("the schemas are too complex to compare")

// Comparison asks whether Reader can read what Writer wrote. Both have the
// checker's format.
type Comparison struct {
	Reader, Writer schemas.Schema
	Direction      Direction
	Policy         Policy
}

// New returns the schema that is being proposed.
//
// New is for Kanon's own packages. Programs should not need it.
func (c Comparison) New() schemas.Schema {
	if c.Direction == OldReadsNew {
		return c.Writer
	}
	return c.Reader
}

// Sides returns what messages call the reader and the writer: "new" and "old".
//
// Sides is for Kanon's own packages. Programs should not need it.
func (c Comparison) Sides() (reader, writer string) {
	if c.Direction == OldReadsNew {
		return "old", "new"
	}
	return "new", "old"
}

// Checker holds the rules of one format. Its methods are deterministic, bounded
// in work and safe for concurrent use. They leave a finding's Severity,
// Direction and Version to Check.
type Checker interface {
	// Compare gives Confluent's verdict: no findings means compatible.
	Compare(Comparison) ([]Finding, error)
	// Hazards lists changes that Compare accepts although they can break.
	Hazards(Comparison) ([]Finding, error)
	// Explain fills in Fix, Position, and Example or NoExample on findings
	// that Compare and Hazards gave for the same comparison.
	Explain(Comparison, []Finding)
	// Repair returns the new schema's text with the mechanical fixes for this
	// comparison made, or "" if there are none.
	Repair(Comparison) string
	// Verbose words a finding as Confluent's verbose messages do.
	Verbose(Finding) string
	// Probe prepares to try real records of the writer on the reader.
	Probe(reader, writer schemas.Schema) (Probe, error)
}

// Probe returns why the reader cannot read one record, or nil. The selector is
// that of the writer's codec. A Probe is safe for concurrent use.
type Probe func(selector, body []byte) error
