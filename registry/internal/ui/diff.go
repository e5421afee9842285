package ui

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/registry"
)

const (
	maxDiffRows = 2000
	diffContext = 20
)

// diffRow is a line of each side. A side with number 0 has none there.
type diffRow struct {
	Changed  bool
	Old, New diffSide
	// Skipped, if not 0, counts the rows that this one stands for. Changed then says
	// that they were cut off, and may hold changes.
	Skipped int
}

type diffSide struct {
	Number int
	Line   line
}

// sideBySide pairs the lines of two texts. A comma that only moved with its
// neighbour is no change.
func sideBySide(oldText, newText string) (rows []diffRow) {
	sides := [2][]line{highlight(oldText), highlight(newText)}
	var done [2]int
	take := func(side, upTo int) diffSide {
		if done[side] >= min(upTo, len(sides[side])) {
			return diffSide{}
		}
		done[side]++
		return diffSide{done[side], sides[side][done[side]-1]}
	}
	pair := func(changed bool, oldEnd, newEnd int) {
		for {
			row := diffRow{Changed: changed, Old: take(0, oldEnd), New: take(1, newEnd)}
			if row.Old.Number+row.New.Number == 0 {
				return
			}
			rows = append(rows, row)
		}
	}
	before, after := strings.ReplaceAll(oldText, ",\n", "\n"), strings.ReplaceAll(newText, ",\n", "\n")
	position := 0
	for _, edit := range mergeAdjacent(udiff.Lines(before, after)) {
		same := strings.Count(before[position:edit.Start], "\n")
		pair(false, done[0]+same, done[1]+same)
		pair(true, done[0]+strings.Count(before[edit.Start:edit.End], "\n"), done[1]+strings.Count(edit.New, "\n"))
		position = edit.End
	}
	pair(false, len(sides[0]), len(sides[1]))
	return rows
}

// mergeAdjacent lets a removal and the insertion after it share their rows.
func mergeAdjacent(edits []udiff.Edit) (merged []udiff.Edit) {
	for _, edit := range edits {
		if last := len(merged) - 1; last >= 0 && merged[last].End == edit.Start {
			merged[last].End, merged[last].New = edit.End, merged[last].New+edit.New
		} else {
			merged = append(merged, edit)
		}
	}
	return merged
}

// folded keeps so many unchanged rows around each change, and at most maxDiffRows in
// all. A row with Skipped stands for the others.
func folded(rows []diffRow, context int) (kept []diffRow) {
	for i, row := range rows {
		near := rows[max(0, i-context):min(len(rows), i+context+1)]
		switch last := len(kept) - 1; {
		case len(kept) >= maxDiffRows:
			return append(kept, diffRow{Skipped: len(rows) - i, Changed: true})
		case slices.ContainsFunc(near, func(row diffRow) bool { return row.Changed }):
			kept = append(kept, row)
		case last >= 0 && kept[last].Skipped > 0:
			kept[last].Skipped++
		default:
			kept = append(kept, diffRow{Skipped: 1})
		}
	}
	return kept
}

// changedPart compares the text of two definitions, or something beside the text.
type changedPart struct {
	Title string
	Rows  []diffRow
}

// changedParts returns the parts in which two definitions differ.
func changedParts(before, after registry.Definition) (parts []changedPart) {
	for _, part := range []struct{ title, before, after string }{
		{"Format", presentationOf(before.Type).Label + "\n", presentationOf(after.Type).Label + "\n"},
		{"Text", readable(before.Text), readable(after.Text)},
		{"References", jsonText(before.References), jsonText(after.References)},
		{"Metadata", jsonText(before.Metadata), jsonText(after.Metadata)},
		{"Rules", jsonText(before.RuleSet), jsonText(after.RuleSet)},
	} {
		if part.before != part.after {
			parts = append(parts, changedPart{part.title, folded(sideBySide(part.before, part.after), diffContext)})
		}
	}
	return parts
}

// jsonText spreads a value's JSON over lines, and gives "" for nil or an empty list.
func jsonText(value any) string {
	text := string(jsontree.AppendAny(nil, value))
	if text == "null" || text == "[]" {
		return ""
	}
	return readable(text)
}
