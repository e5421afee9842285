package avro

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/avro"
)

// The rules of hazards.
const (
	ruleScaleChanged   = "DECIMAL_SCALE_CHANGED"
	ruleLogicalChanged = "LOGICAL_TYPE_CHANGED"
	rulePrecisionLost  = "NUMBER_LOSES_PRECISION"
	ruleBytesAsString  = "BYTES_READ_AS_STRING"
	ruleAliasMisreads  = "FIELD_ALIAS_MISREAD"
	ruleBranchMisread  = "UNION_BRANCH_MISREAD"
	ruleReaderFails    = "READER_FAILS"
)

// hazards lists the breaks that no refusal accounts for. While there are
// refusals, those are taken to explain every failure and misreading.
func (e *explainer) hazards() []fault {
	return slices.DeleteFunc(e.breaks(e.top), func(f fault) bool {
		return len(e.refusals) > 0 && slices.Contains([]string{ruleReaderFails, ruleBranchMisread, ruleAliasMisreads}, f.Rule)
	})
}

// breaks lists where the reader fails or changes a value, from start inwards
// and nearest first.
func (e *explainer) breaks(start *place) []fault {
	var faults []fault
	entered := map[*avro.Plan]bool{}
	for queue := []*place{start}; len(queue) > 0 && len(faults) < maxFindings && e.steps < maxSteps; queue = queue[1:] {
		at := queue[0]
		e.steps += pairCost + len(at.plan.Symbols)
		if chosen := at.plan.Elem; chosen != nil && chosen.Reader.Name != at.writer.Name {
			e.steps += len(at.reader.Branches) // misreadsBranch goes through them
		}
		if entered[at.plan] && at.writer.Kind == avro.Record && at.reader.Kind == avro.Record {
			continue
		}
		if rule, field, what := breakAt(at); rule != "" {
			suffix := ""
			if field >= 0 {
				suffix = fieldToken(field)
			}
			path := at.path(suffix)
			faults = append(faults, fault{compat.Finding{Rule: rule, Path: path, Message: fmt.Sprintf("At path '%s', %s", path, what), Detail: what}, at, field})
		}
		entered[at.plan] = true
		if at.plan.Problem == "" {
			queue = append(queue, at.inner()...)
		}
	}
	return faults
}

// breakAt returns the rule that a place itself breaks, or "", with the reader's
// field that it concerns, or -1, and what happens.
func breakAt(at *place) (rule string, field int, what string) {
	reader, writer, plan := at.reader, at.writer, at.plan
	if i := misreadField(plan); i >= 0 {
		return ruleAliasMisreads, i, fmt.Sprintf("the reader's field '%s' does not get the value that its name and aliases promise", reader.Fields[i].Name)
	}
	switch {
	case plan.Problem != "":
		return ruleReaderFails, -1, plan.Problem
	case slices.Contains(plan.Symbols, -1):
		return ruleReaderFails, -1, "the reader lacks the symbol " + writer.Symbols[slices.Index(plan.Symbols, -1)]
	case writer.Kind == avro.Union:
		return "", -1, ""
	case reader.Kind == avro.Union:
		if misreadsBranch(at) {
			return ruleBranchMisread, -1, fmt.Sprintf("the writer's %s is read as the branch %s", writer.Name, plan.Elem.Reader.Name)
		}
		return "", -1, ""
	}
	rule = changesValue(reader, writer)
	if rule == "" {
		return "", -1, ""
	}
	return rule, -1, fmt.Sprintf("the writer's %s is read as %s, which can change its value", writer, reader)
}

func changesValue(reader, writer *avro.Node) string {
	switch {
	case reader.Logical == "decimal" && writer.Logical == "decimal" && reader.Scale != writer.Scale:
		return ruleScaleChanged
	case writer.Kind == avro.Bytes && reader.Kind == avro.String:
		return ruleBytesAsString
	case reader.Logical != writer.Logical && (reader.Logical != "" && writer.Logical != "" || reader.Precision+writer.Precision > 0):
		return ruleLogicalChanged
	case reader.Kind == avro.Float && writer.Kind != avro.Float, reader.Kind == avro.Double && writer.Kind == avro.Long:
		return rulePrecisionLost
	}
	return ""
}

// misreadField returns a reader's field that the check matches with one of the
// writer's and the reader does not, or -1. The reader lets an alias take a field
// from its namesake, and ignores aliases in a record whose full name differs.
func misreadField(plan *avro.Plan) int {
	if plan.Reader.Kind != avro.Record || plan.Writer.Kind != avro.Record {
		return -1
	}
	for i, field := range plan.Reader.Fields {
		if source, matches := sourceOf(field, plan.Writer); matches == 1 && plan.Fields[source].Index != i {
			return i
		}
	}
	return -1
}

// misreadsBranch reports whether a record lands in a branch that is more than
// the same record under a new name.
func misreadsBranch(at *place) bool {
	chosen := at.plan.Elem
	if at.writer.Kind != avro.Record || namesMatch(chosen.Reader, at.writer) {
		return false
	}
	return at.writerAlsoHas(chosen.Reader) ||
		slices.ContainsFunc(at.reader.Branches, func(b *avro.Node) bool { return namesMatch(b, at.writer) }) ||
		slices.ContainsFunc(chosen.Fields, func(f avro.FieldPlan) bool { return f.Index < 0 })
}
