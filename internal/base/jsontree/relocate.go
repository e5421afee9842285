package jsontree

import (
	"sort"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// maxRelocatedDepth is above the nesting of any schema under the default limit.
const maxRelocatedDepth = 4096

// Relocator returns a function that takes a position in one JSON text, such as
// a schema that is stored on one line, to that of the same value in another
// layout of it. If the other text lacks the value, it gives the nearest that
// holds it. If either text is not JSON, positions stay as they are.
func Relocator(from, to string) func(schemas.Position) schemas.Position {
	options := Options{MaxDepth: maxRelocatedDepth, Comments: true}
	source, sourceErr := Parse(from, options)
	target, targetErr := Parse(to, options)
	return func(p schemas.Position) schemas.Position {
		if sourceErr != nil || targetErr != nil || p.Line == 0 {
			return p
		}
		return schemas.PositionAt(to, counterpart(source, target, offsetOf(from, p)).Start)
	}
}

// offsetOf undoes schemas.PositionAt.
func offsetOf(text string, p schemas.Position) int {
	rest := strings.TrimPrefix(text, "\ufeff")
	for range p.Line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	column := 1
	for i := range rest {
		if column >= p.Column {
			return len(text) - len(rest) + i
		}
		column++
	}
	return len(text)
}

// counterpart returns the value in target that has the place of the innermost
// one in source that holds the offset.
func counterpart(source, target *Value, offset int) *Value {
	i := sort.Search(len(source.Items), func(i int) bool { return source.Items[i].End > offset })
	if i < len(source.Items) && i < len(target.Items) && source.Items[i].Start <= offset {
		return counterpart(source.Items[i], target.Items[i], offset)
	}
	for _, member := range source.Members {
		if member.KeyStart > offset || offset >= member.Value.End {
			continue
		}
		if inner := target.Get(member.Key); inner != nil {
			return counterpart(member.Value, inner, offset)
		}
	}
	return target
}
