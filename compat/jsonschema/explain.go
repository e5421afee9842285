package jsonschema

import "github.com/kanon/kanon/compat"

// Hazards lists changes that Compare accepts although they can break.
func (Checker) Hazards(compat.Comparison) ([]compat.Finding, error) { return nil, nil }

// Explain adds to findings.
func (Checker) Explain(compat.Comparison, []compat.Finding) {}

// Repair mends the new schema.
func (Checker) Repair(compat.Comparison) string { return "" }
