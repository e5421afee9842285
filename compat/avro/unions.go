package avro

import (
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/avro"
)

// wideUnion is the number of branches from which a union is indexed. Trying
// each branch of one union on each of another takes quadratic time.
const wideUnion = 32

// unionIndex finds the branches of a reader's union that bear on a writer's
// type. It holds their positions in the union.
type unionIndex struct {
	unnamed    []int
	byFullName map[string]int
	// byName lists the named branches under their simple names and their aliases.
	byName map[string][]int
	// byFieldAlias lists records under the aliases of their fields, since such
	// a field can match two of a writer's whatever the records are called. Of
	// fields with the same name and aliases, it holds only the first.
	byFieldAlias map[string][]int
}

func newUnionIndex(union *avro.Node) *unionIndex {
	index := &unionIndex{byFullName: map[string]int{}, byName: map[string][]int{}, byFieldAlias: map[string][]int{}}
	seenFields := map[string]bool{}
	for i, branch := range union.Branches {
		if branch.Name == "" {
			index.unnamed = append(index.unnamed, i)
			continue
		}
		index.byFullName[branch.Name] = i
		for _, name := range append([]string{simpleName(branch.Name)}, branch.Aliases...) {
			index.byName[name] = append(index.byName[name], i)
		}
		for _, field := range branch.Fields {
			names := field.Name + " " + strings.Join(field.Aliases, " ")
			if seenFields[names] {
				continue
			}
			seenFields[names] = true
			for _, alias := range field.Aliases {
				index.byFieldAlias[alias] = append(index.byFieldAlias[alias], i)
			}
		}
	}
	return index
}

// unionReads reports whether a branch of the reader's union reads a type that is no union.
func (j *judge) unionReads(union, writer *avro.Node) bool {
	if len(union.Branches) < wideUnion {
		return slices.ContainsFunc(union.Branches, func(branch *avro.Node) bool { return j.readsAsBranch(branch, writer) })
	}
	if j.unions[union] == nil {
		j.unions[union] = newUnionIndex(union)
	}
	index := j.unions[union]
	branchReads := func(i int) bool { return j.readsAsBranch(union.Branches[i], writer) }
	if writer.Name == "" {
		return slices.ContainsFunc(index.unnamed, branchReads)
	}
	namesake, hasNamesake := index.byFullName[writer.Name]
	// Apache Avro stops at the first branch that reads the writer, and notices
	// an ambiguous field in any record before that one.
	j.steps += len(writer.Fields)
	for _, field := range writer.Fields {
		for _, i := range index.byFieldAlias[field.Name] {
			if j.steps > maxSteps || hasNamesake && i >= namesake {
				break
			}
			branchReads(i)
		}
	}
	return hasNamesake && branchReads(namesake) ||
		slices.ContainsFunc(index.byName[simpleName(writer.Name)], branchReads) ||
		slices.ContainsFunc(index.byName[writer.Name], branchReads)
}
