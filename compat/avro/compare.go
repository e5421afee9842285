package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/avro"
)

// The bounds of one comparison. Two schemas can pair each type of one with
// each of the other, so the work is not linear in their size.
const (
	maxSteps    = 1 << 25
	pairCost    = 64
	maxDepth    = 10_000
	maxFindings = 200
)

var errTooManyPairs = fmt.Errorf("%w: their types pair up in too many ways", compat.ErrTooComplex)

type pair struct{ reader, writer *avro.Node }

// judge gives the verdict of Apache Avro's SchemaCompatibility. It visits the
// types in the same order, since a pair that is being compared counts as
// compatible and what rests on that is not revised.
type judge struct {
	verdicts     map[pair]bool
	unions       map[*avro.Node]*unionIndex
	steps, depth int
	// ambiguous is a pair of records in which one field matches several.
	ambiguous *pair
}

func (j *judge) err() error {
	if j.steps > maxSteps {
		return errTooManyPairs
	}
	return nil
}

func (j *judge) reads(reader, writer *avro.Node) bool {
	j.steps++
	if j.steps > maxSteps {
		return false
	}
	if reader.Kind != avro.Union && writer.Kind != avro.Union && (reader.Kind != writer.Kind || reader.Kind <= avro.String) {
		return reader.Kind.Reads(writer.Kind)
	}
	if reader.Name == "" && writer.Name == "" {
		return j.decide(reader, writer)
	}
	key := pair{reader, writer}
	if verdict, known := j.verdicts[key]; known {
		return verdict
	}
	j.steps += pairCost
	if j.depth > maxDepth {
		j.steps += maxSteps
	}
	j.verdicts[key] = true
	j.depth++
	verdict := j.decide(reader, writer)
	j.depth--
	j.verdicts[key] = verdict
	return verdict
}

func (j *judge) decide(reader, writer *avro.Node) bool {
	switch {
	case writer.Kind == avro.Union:
		all := true
		for _, branch := range writer.Branches {
			all = j.reads(reader, branch) && all
		}
		return all
	case reader.Kind == avro.Union:
		return j.unionReads(reader, writer)
	case reader.Kind == avro.Record:
		return j.readsFields(reader, writer) && namesMatch(reader, writer)
	case reader.Kind == avro.Enum:
		j.steps += len(writer.Symbols)
		return namesMatch(reader, writer) && len(missingSymbols(reader, writer)) == 0
	case reader.Kind == avro.Fixed:
		return namesMatch(reader, writer) && reader.Size == writer.Size
	default:
		return j.reads(reader.Elem, writer.Elem)
	}
}

// readsAsBranch is reads without the descent into a type of another name,
// which keeps wide unions cheap.
func (j *judge) readsAsBranch(reader, writer *avro.Node) bool {
	if reader.Name == "" || reader.Kind != writer.Kind || j.steps > maxSteps || namesMatch(reader, writer) {
		return j.reads(reader, writer)
	}
	if j.verdicts[pair{reader, writer}] {
		return true
	}
	j.steps += 4 + len(reader.Aliases) + len(reader.Fields)/8
	for _, field := range reader.Fields {
		if len(field.Aliases) > 0 {
			j.source(field, reader, writer)
		}
	}
	return false
}

func (j *judge) readsFields(reader, writer *avro.Node) bool {
	all := true
	for _, field := range reader.Fields {
		if i := j.source(field, reader, writer); i >= 0 {
			all = j.reads(field.Type, writer.Fields[i].Type) && all
		} else if field.Default == "" {
			all = false
		}
	}
	return all
}

func (j *judge) source(field *avro.Field, reader, writer *avro.Node) int {
	j.steps += 1 + len(field.Aliases)
	index, matches := sourceOf(field, writer)
	if matches > 1 && j.ambiguous == nil {
		j.ambiguous = &pair{reader, writer}
	}
	return index
}

// sourceOf returns the index of the first writer field that a reader field's
// name or aliases match, or -1, and how many match.
func sourceOf(field *avro.Field, writer *avro.Node) (index, matches int) {
	index = writer.FieldIndex(field.Name)
	if index >= 0 {
		matches++
	}
	for _, alias := range field.Aliases {
		if i := writer.FieldIndex(alias); i >= 0 {
			matches++
			if index < 0 {
				index = i
			}
		}
	}
	return index, matches
}

func namesMatch(reader, writer *avro.Node) bool {
	if simpleName(reader.Name) == simpleName(writer.Name) {
		return true
	}
	return slices.Contains(reader.Aliases, writer.Name) && canAlias(reader, writer)
}

// canAlias reports whether an alias can stand for the writer's name. Apache
// Avro's check never matches one without a namespace on a type that has one.
func canAlias(reader, writer *avro.Node) bool {
	return hasNamespace(writer.Name) || !hasNamespace(reader.Name)
}

func simpleName(full string) string { return full[strings.LastIndexByte(full, '.')+1:] }

func hasNamespace(full string) bool { return strings.Contains(full, ".") }

// missingSymbols lists the writer's symbols that the reader has no answer to.
func missingSymbols(reader, writer *avro.Node) []string {
	if reader.DefaultSymbol != "" {
		return nil
	}
	var missing []string
	for _, symbol := range writer.Symbols {
		if reader.SymbolIndex(symbol) < 0 {
			missing = append(missing, symbol)
		}
	}
	return missing
}
