package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
)

// The rules of validateFields, which hold at every level.
const (
	ruleReservedRemoved  = "RESERVED_PROPERTY_REMOVED"
	ruleReservedConflict = "RESERVED_PROPERTY_CONFLICTS_WITH_PROPERTY"
)

// reservedFindings enforces the metadata property that reserves field names.
func (v *Verdict) reservedFindings(op *operation) (findings []compat.Finding, err error) {
	if !v.check.validateFields {
		return nil, nil
	}
	add := func(rule, name string, version int, format string) {
		findings = append(findings, compat.Finding{
			Rule: rule, Severity: compat.Error, Direction: compat.NewReadsOld, Version: version,
			Path: name, Message: fmt.Sprintf(format, name), NoExample: "None exists: this rule concerns names, not records.",
		})
	}
	reserved, earlier := reservedNames(v.check.change.New.Metadata), v.check.requirements[0].earlier
	isReserved := func(name string) bool {
		_, found := slices.BinarySearch(reserved, name)
		return found
	}
	if len(earlier) > 0 {
		latest := earlier[len(earlier)-1]
		for _, name := range reservedNames(latest.Metadata) {
			if !isReserved(name) {
				add(ruleReservedRemoved, name, latest.Number, "The new schema has reserved field %s removed from its metadata which is present in the old schema's metadata.")
			}
		}
	}
	if len(reserved) == 0 {
		return findings, nil
	}
	err = op.withParsed(func(parsed []schemas.Schema) error {
		for _, field := range parsed[0].Fields() {
			if field.Depth == 0 && isReserved(field.Name) {
				add(ruleReservedConflict, field.Name, 0, "The new schema has a field that conflicts with the reserved field %s.")
			}
		}
		return nil
	}, v.check.draft.parsable)
	return findings, err
}

func reservedNames(metadata *Metadata) (names []string) {
	list, _ := metadata.Property(reservedProperty)
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
