package registry

import (
	"crypto/md5"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/kanon/kanon/schemas/contract"
)

type (
	// Reference names another subject's version.
	Reference = contract.Reference
	// Metadata describes a schema without changing its text.
	Metadata = contract.Metadata
	// RuleSet holds the rules that clients run on a schema's records.
	RuleSet = contract.RuleSet
	// Rule is one rule of a RuleSet.
	Rule = contract.Rule
)

// The metadata properties that the registry itself reads.
const (
	versionProperty  = "confluent:version"
	reservedProperty = "confluent:reserved"
)

func validateRules(sets ...*RuleSet) error {
	for _, set := range sets {
		if err := set.Validate(); err != nil {
			return fail(CodeInvalidRuleSet, "Invalid rule set: %v.", err)
		}
	}
	return nil
}

func withVersion(m *Metadata, number int) *Metadata {
	return contract.MergeMetadata(m, &Metadata{Properties: map[string]string{versionProperty: strconv.Itoa(number)}})
}

// withoutVersion drops confluent:version, and gives nil if nothing else is there.
func withoutVersion(m *Metadata) *Metadata {
	if m == nil {
		return nil
	}
	m = contract.MergeMetadata(m)
	delete(m.Properties, versionProperty)
	if len(m.Properties) == 0 {
		m.Properties = nil
	}
	if m.Tags == nil && m.Properties == nil && m.Sensitive == nil {
		return nil
	}
	return m
}

// guid hashes a definition's parts in the order that Confluent does.
func (d *Definition) guid() GUID {
	var buffer [2048]byte
	hashed := append(buffer[:0], d.Text...)
	for _, reference := range d.References {
		hashed = appendAll(hashed, reference.Name, reference.Subject)
		hashed = binary.BigEndian.AppendUint32(hashed, uint32(reference.Version))
	}
	return md5.Sum(appendRules(appendMetadata(hashed, d.Metadata), d.RuleSet))
}

func appendMetadata(dst []byte, m *Metadata) []byte {
	if m == nil {
		return dst
	}
	dst = append(dst, 1)
	for _, path := range slices.SortedFunc(maps.Keys(m.Tags), contract.Compare) {
		dst = appendAll(append(dst, path...), m.Tags[path]...)
	}
	return appendAll(appendPairs(dst, m.Properties), m.Sensitive...)
}

func appendRules(dst []byte, s *RuleSet) []byte {
	if s == nil {
		return dst
	}
	dst = append(dst, 1)
	for _, rule := range s.Rules() {
		dst = appendAll(appendAll(dst, rule.Name, rule.Doc, rule.Kind, rule.Mode, rule.Type), rule.Tags...)
		dst = appendAll(appendPairs(dst, rule.Params), rule.Expr, rule.OnSuccess, rule.OnFailure)
		if rule.Disabled {
			dst = append(dst, 1)
		}
	}
	return append(dst, s.EnableAt...)
}

func appendAll(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = append(dst, text...)
	}
	return dst
}

func appendPairs(dst []byte, pairs map[string]string) []byte {
	for _, key := range slices.SortedFunc(maps.Keys(pairs), contract.Compare) {
		dst = appendAll(dst, key, pairs[key])
	}
	return dst
}
