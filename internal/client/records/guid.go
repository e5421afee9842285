package records

import (
	"maps"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// ContextOfGUID returns the context in which a record's GUID is meant. A schema has one
// GUID everywhere, but its references mean other schemas in each context.
//
// The subject is the record's: qualified, with its alias followed, and perhaps a whole
// context. As with an ID, a plain one is sought in all contexts, and the first in which
// it holds the schema wins. Otherwise the answer is the subject's own context, which
// may lack the schema. ids gives the schema's ID in each context that has it.
func ContextOfGUID(ids map[string]int, subject string, holds func(subject string, id int) (bool, error)) (string, error) {
	own, name := subjectname.Split(subject)
	if name == "" || own != subjectname.DefaultContext {
		return own, nil
	}
	for _, context := range slices.Sorted(maps.Keys(ids)) {
		held, err := holds(subjectname.Join(context, name), ids[context])
		if held || err != nil {
			return context, err
		}
	}
	return own, nil
}
