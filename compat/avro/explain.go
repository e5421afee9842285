package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// maxCandidates is how many breaks are tried for one finding.
const maxCandidates = 8

// explainer holds what the findings of one comparison share.
type explainer struct {
	compat.Comparison
	reader, writer *avro.Schema
	resolver       *avro.Resolver
	top            *place
	refusals       []fault
	steps          int
	// proposed and causes are set on first use.
	proposed *outline
	causes   []fault
}

func newExplainer(c compat.Comparison) (*explainer, error) {
	e := &explainer{Comparison: c, reader: c.Reader.(*avro.Schema), writer: c.Writer.(*avro.Schema)}
	r, err := refuse(c, false)
	if err != nil {
		return nil, err
	}
	if e.resolver, err = avro.NewResolver(e.reader, e.writer); err != nil {
		return nil, fmt.Errorf("%w: %w", compat.ErrTooComplex, err)
	}
	e.refusals, e.top = r.faults, top(roots(c)).with(e.resolver.Plan())
	return e, nil
}

func (e *explainer) explain(f fault, finding *compat.Finding) {
	if e.proposed == nil {
		e.proposed = newOutline(e.New())
		if r, err := refuse(e.Comparison, true); err == nil {
			e.causes = r.faults
		}
	}
	cause := e.cause(f)
	finding.Position = schemas.PositionAt(e.proposed.text, e.proposed.offset(cause, e.Direction))
	finding.Fix = fix(cause, e.Direction)
	finding.Example, finding.NoExample = e.search(f)
}

// cause returns the fault inside a union's branch that f stands for, or f.
func (e *explainer) cause(f fault) fault {
	if f.Rule != ruleMissingBranch {
		return f
	}
	for _, cause := range e.causes {
		if cause.Path == f.Path || strings.HasPrefix(cause.Path, strings.TrimSuffix(f.Path, "/")+"/") {
			return cause
		}
	}
	return f
}

func isRecordRename(f fault) bool {
	return f.Rule == ruleNameMismatch && f.at.reader.Kind == avro.Record
}

// search returns a counterexample, or says why there is none.
func (e *explainer) search(f fault) (*compat.Example, string) {
	candidates := []fault{f}
	if f.at.plan == nil {
		candidates = e.breaks(e.follow(f.at))
	}
	if isRecordRename(f) {
		// A new name costs a record nothing but the aliases of its fields.
		candidates = slices.DeleteFunc(candidates, func(c fault) bool { return c.Rule != ruleAliasMisreads })
	}
	// A failure shows more than a changed value does.
	slices.SortStableFunc(candidates, func(a, b fault) int { return harm(b) - harm(a) })
	exhaustive, why := len(candidates) <= maxCandidates, "no record that was tried broke the reader"
	for _, candidate := range candidates[:min(len(candidates), maxCandidates)] {
		example, err := e.example(candidate)
		if example != nil {
			return example, ""
		}
		exhaustive = exhaustive && errors.Is(err, avro.ErrNoValue)
		if errors.Is(err, errTooLarge) {
			why = err.Error()
		}
	}
	renamed := e.renamedRecord(f)
	if renamed != nil && e.steps < maxSteps {
		if example := e.renameExample(renamed); example != nil {
			return example, ""
		}
	}
	switch {
	case e.steps >= maxSteps:
		return nil, "None was found: the search reached its limit."
	case !exhaustive:
		return nil, "None was found: " + why + "."
	case len(candidates) > 0:
		return nil, "None exists: no record of the writer can reach this place, because a type on the way has no values."
	case renamed != nil:
		return nil, "None was found: Java's generic reader does not compare the names of records, and other readers may take the alias."
	default:
		return nil, "None exists for Java's generic reader, which takes every value that the writer can put here."
	}
}

func harm(f fault) int {
	if f.Rule == ruleReaderFails || f.at.plan.Problem != "" {
		return 1
	}
	return 0
}

// follow goes to a place through the reader's plans, as far as the reader does.
func (e *explainer) follow(target *place) *place {
	at := e.top
	for _, step := range target.route() {
		e.steps += pairCost * (len(at.writer.Fields) + len(at.writer.Branches))
		if e.steps > maxSteps {
			break
		}
		inner := at.inner()
		i := slices.IndexFunc(inner, func(p *place) bool { return p.writerIndex == step.writerIndex && p.pair == step.pair })
		if i < 0 || at.plan.Problem != "" {
			break
		}
		at = inner[i]
	}
	return at
}

// fix is one sentence on what to change in the new schema.
func fix(f fault, direction compat.Direction) string {
	reader, writer, subject := f.at.reader, f.at.writer, f.at.subject()
	either := func(backward, forward string) string {
		if direction == compat.OldReadsNew {
			return forward
		}
		return backward
	}
	old, field := writer, ""
	if direction == compat.OldReadsNew {
		old = reader
	}
	if f.field >= 0 {
		field = reader.Fields[f.field].Name
	}
	switch {
	case f.lacksDefault():
		if former := formerField(f); former != nil {
			return either(fmt.Sprintf("If '%s' is the new name of '%s', add that to its aliases; otherwise give it a default.", field, former.Name),
				fmt.Sprintf("Keep the field '%s' beside '%s': the old schema does not see new aliases.", field, former.Name))
		}
		return either(fmt.Sprintf("Give the field '%s' a default.", field),
			fmt.Sprintf("Keep the field '%s', or give it a default in one version and remove it in the next.", field))
	case f.Rule == ruleNameMismatch && direction == compat.NewReadsOld && !canAlias(reader, writer):
		return fmt.Sprintf("Add the namespace in one version and change the name in the next: no alias of %s can stand for %s, which has no namespace.", reader.Name, writer.Name)
	case f.Rule == ruleNameMismatch:
		return either(fmt.Sprintf("Add '%s' to the aliases of %s, or keep the name.", writer.Name, reader.Name),
			fmt.Sprintf("Keep the name %s: the old schema does not see new aliases.", reader.Name))
	case f.Rule == ruleSizeMismatch:
		return fmt.Sprintf("Keep the size of %s at %d, and put values of the new size in a new field.", old.Name, old.Size)
	case f.Rule == ruleMissingSymbols:
		return either(fmt.Sprintf("Keep the symbols %s, or give the enum %s a default.", f.Detail, reader.Name),
			fmt.Sprintf("Give the enum %s a default in one version, and add the symbols %s in the next.", writer.Name, f.Detail))
	case f.Rule == ruleMissingBranch && counterpart(f.at) >= 0:
		return fmt.Sprintf("Correct the change inside %s, which is a branch of %s.", writer, subject)
	case f.Rule == ruleMissingBranch:
		return either(fmt.Sprintf("Keep %s as a branch of %s.", writer, subject),
			fmt.Sprintf("Put values of %s in a new field: in the old schema, %s has no branch for them.", writer, subject))
	case f.Rule == ruleAmbiguousAlias:
		return either(fmt.Sprintf("Remove aliases of '%s' until it matches one old field only.", f.Detail),
			fmt.Sprintf("Keep only one of the fields that the old field '%s' matches by name or alias.", f.Detail))
	case f.Rule == ruleAliasMisreads:
		return fmt.Sprintf("Let no other field have '%s' as an alias, and if the record's full name changed, add the former one to its aliases.", field)
	case f.Rule == ruleBranchMisread || f.Rule == ruleReaderFails:
		return "Keep the full names of the types in a union, and use defaults that are values of their types."
	default:
		return fmt.Sprintf("Keep %s as %.200s, and put values of the new type in a new field that has a default.", subject, f.at.declared(old))
	}
}

// declared returns the union that n, a type of the place, is a branch of, or n.
func (p *place) declared(n *avro.Node) *avro.Node {
	for ; p.parent != nil && (p.readerIndex < 0 || p.writerIndex < 0); p = p.parent {
		if p.writerIndex >= 0 && n == p.writer {
			return p.parent.writer
		}
		if p.readerIndex >= 0 && n == p.reader {
			return p.parent.reader
		}
	}
	return n
}

// lacksDefault reports whether the fault is a reader's field that gets no value.
func (f fault) lacksDefault() bool {
	return f.Rule == ruleMissingDefault || f.Rule == ruleTypeMismatch && f.field >= 0
}

// formerField returns the writer's field that the one at fault seems to be under
// another name: it has the same position and type, and no other field reads it.
func formerField(f fault) *avro.Field {
	reader, writer := f.at.reader, f.at.writer
	if f.field >= len(writer.Fields) {
		return nil
	}
	former := writer.Fields[f.field]
	if was, is := former.Type, reader.Fields[f.field].Type; was.String() != is.String() || was.Size != is.Size ||
		slices.ContainsFunc(reader.Fields, func(r *avro.Field) bool { return r.Name == former.Name || slices.Contains(r.Aliases, former.Name) }) {
		return nil
	}
	return former
}
