package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
)

// ProblemKind sorts the problems of a schemas topic.
type ProblemKind string

// The kinds of Problem.
const (
	UnreadableRecord  ProblemKind = "unreadable record"
	ClashingID        ProblemKind = "clashing ID"
	DanglingReference ProblemKind = "dangling reference"
	UnparsableSchema  ProblemKind = "unparsable schema"
)

// Problem is something wrong in the schemas topic.
type Problem struct {
	Kind    ProblemKind
	Offset  int64
	Subject string
	Message string
}

// Problems examines what has been applied. It parses every schema, and lists
// the first 1,000 unreadable records.
func (r *Registry) Problems() []Problem {
	s, op := r.applied.Load(), r.For(nil).begin(context.Background())
	problems := slices.Clone(s.skipped)
	for _, dropped := range s.dropped.Scan {
		problems = append(problems, dropped.problem)
	}
	for v := range s.allVersions {
		found := len(problems)
		add := func(kind ProblemKind, format string, args ...any) {
			problems = append(problems, Problem{kind, v.offset, v.Subject, fmt.Sprintf(format, args...)})
		}
		for _, reference := range v.References {
			if target := subjectname.In(v.context, reference.Subject); s.version(target, reference.Version) == nil {
				add(DanglingReference, "version %d refers to version %d of %q, which does not exist", v.Number, reference.Version, target)
			}
		}
		err := op.withStored(s, v, func(schemas.Schema) error { return nil })
		if err != nil && len(problems) == found {
			add(UnparsableSchema, "%v", err)
		}
		if holder := first(s.holders(v.context, v.ID), isAny); !holder.equal(&v.Definition) {
			add(ClashingID, "version %d shares ID %d with version %d of %q, but not its type, references, metadata or rules", v.Number, v.ID, holder.Number, holder.Subject)
		}
	}
	return problems
}
