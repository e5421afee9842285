package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/avro"
)

// The rules that refuse a change. All but the last have Apache Avro's names.
const (
	ruleTypeMismatch   = "TYPE_MISMATCH"
	ruleNameMismatch   = "NAME_MISMATCH"
	ruleSizeMismatch   = "FIXED_SIZE_MISMATCH"
	ruleMissingSymbols = "MISSING_ENUM_SYMBOLS"
	ruleMissingDefault = "READER_FIELD_MISSING_DEFAULT_VALUE"
	ruleMissingBranch  = "MISSING_UNION_BRANCH"
	ruleAmbiguousAlias = "AMBIGUOUS_FIELD_ALIAS"
)

// fault is a finding with the place that it is about.
type fault struct {
	compat.Finding
	at *place
	// field is the reader's field that is at fault in a record, or -1.
	field int
}

// refusals turns the verdicts of a judge into faults, each pair of types once.
type refusals struct {
	judge
	// readerSide and writerSide are "new" and "old".
	readerSide, writerSide string
	// intoUnions reports the cause inside a branch, which Apache Avro leaves out.
	intoUnions bool
	reported   map[pair]bool
	faults     []fault
}

func refuse(c compat.Comparison, intoUnions bool) (*refusals, error) {
	reader, writer := roots(c)
	r := &refusals{judge: judge{verdicts: map[pair]bool{}, unions: map[*avro.Node]*unionIndex{}}, intoUnions: intoUnions}
	if r.reads(reader, writer) && r.ambiguous == nil {
		return r, r.err()
	}
	r.readerSide, r.writerSide = c.Sides()
	r.reported = map[pair]bool{}
	r.report(top(reader, writer))
	if r.ambiguous != nil && !slices.ContainsFunc(r.faults, func(f fault) bool { return f.Rule == ruleAmbiguousAlias }) {
		// The records meet only as branches of unions, which have no path.
		r.reportAmbiguous(top(reader, writer), *r.ambiguous)
	}
	return r, r.err()
}

func (r *refusals) add(at *place, field int, rule, suffix, detail, message string) {
	if len(r.faults) < maxFindings {
		path := at.path(suffix)
		message = strings.NewReplacer("{path}", path, "{reader}", r.readerSide, "{writer}", r.writerSide, "{detail}", detail).Replace(message)
		r.faults = append(r.faults, fault{compat.Finding{Rule: rule, Path: path, Message: message, Detail: detail}, at, field})
	}
}

func (r *refusals) report(at *place) {
	reader, writer := at.reader, at.writer
	if r.err() != nil || r.ambiguous == nil && r.reads(reader, writer) {
		return
	}
	switch {
	case writer.Kind == avro.Union:
		for i := range writer.Branches {
			r.report(at.writerBranch(i))
		}
	case reader.Kind == avro.Union:
		r.reportBranch(at)
	case !reader.Kind.Reads(writer.Kind):
		r.reportMismatch(at, -1, "", at.pair)
	case reader.Elem != nil:
		r.report(at.elem())
	case reader.Name != "" && !r.reported[at.pair]:
		r.reported[at.pair] = true
		r.reportNamed(at)
	}
}

func (r *refusals) reportBranch(at *place) {
	if r.reads(at.reader, at.writer) {
		return
	}
	if r.intoUnions {
		if i := counterpart(at); i >= 0 {
			r.report(at.readerBranch(i))
			return
		}
	}
	r.add(at, -1, ruleMissingBranch, "", "reader union lacking writer type: "+javaName(at.writer),
		"The {reader} schema is missing a type inside a union field at path '{path}' in the {writer} schema")
}

// counterpart returns the branch of a reader's union that is meant for the
// writer's type, or -1: the one of its name, or else its kind's only one, unless
// the writer has that too.
func counterpart(at *place) int {
	only, count := -1, 0
	for i, branch := range at.reader.Branches {
		if branch.Kind == at.writer.Kind {
			if namesMatch(branch, at.writer) {
				return i
			}
			only, count = i, count+1
		}
	}
	if count != 1 || at.writerAlsoHas(at.reader.Branches[only]) {
		return -1
	}
	return only
}

// writerAlsoHas reports whether the writer's type is a branch beside one that
// the reader's named type stands for.
func (p *place) writerAlsoHas(reader *avro.Node) bool {
	return p.parent != nil && slices.ContainsFunc(p.parent.writer.Branches, func(b *avro.Node) bool { return namesMatch(reader, b) })
}

func javaName(n *avro.Node) string { return strings.ToUpper(n.Kind.String()) }

func (r *refusals) reportMismatch(at *place, field int, suffix string, types pair) {
	r.add(at, field, ruleTypeMismatch, suffix,
		fmt.Sprintf("reader type: %s not compatible with writer type: %s", javaName(types.reader), javaName(types.writer)),
		"The type (path '{path}') of a field in the {reader} schema does not match with the {writer} schema")
}

func (r *refusals) reportNamed(at *place) {
	reader, writer := at.reader, at.writer
	if !namesMatch(reader, writer) {
		r.add(at, -1, ruleNameMismatch, "/name", "expected: "+writer.Name, "The name of the schema has changed (path '{path}')")
	}
	if reader.Size != writer.Size {
		r.add(at, -1, ruleSizeMismatch, "/size", fmt.Sprintf("expected: %d, found: %d", writer.Size, reader.Size),
			"The size of FIXED type field at path '{path}' in the {reader} schema does not match with the {writer} schema")
	}
	if missing := missingSymbols(reader, writer); len(missing) > 0 {
		slices.Sort(missing)
		r.add(at, -1, ruleMissingSymbols, "/symbols", "["+strings.Join(missing, ", ")+"]",
			"The {reader} schema is missing enum symbols '{detail}' at path '{path}' in the {writer} schema")
	}
	r.reportAmbiguous(at, at.pair)
	for i, field := range reader.Fields {
		switch source, _ := sourceOf(field, writer); {
		case source >= 0:
			r.report(at.field(i, source))
		case field.Default != "":
		case field.Type.DefaultSymbol != "":
			// Apache Avro compares such an enum with the writer's whole record.
			r.reportMismatch(at, i, fieldToken(i)+"/type", pair{field.Type, writer})
		default:
			r.add(at, i, ruleMissingDefault, fieldToken(i), field.Name,
				"The field '{detail}' at path '{path}' in the {reader} schema has no default value and is missing in the {writer} schema")
		}
	}
}

func (r *refusals) reportAmbiguous(at *place, records pair) {
	for i, field := range records.reader.Fields {
		if _, matches := sourceOf(field, records.writer); matches < 2 {
			continue
		}
		index, suffix := -1, ""
		if records == at.pair {
			index, suffix = i, fieldToken(i)
		}
		r.add(at, index, ruleAmbiguousAlias, suffix, field.Name,
			"The field '{detail}' (path '{path}') in the {reader} schema matches multiple fields of the {writer} schema by its name and aliases")
	}
}
