package ui

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

// diffRow is a line of each side. A side with number 0 has none there.
type diffRow struct {
	Changed  bool
	Old, New diffSide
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
			row := diffRow{changed, take(0, oldEnd), take(1, newEnd)}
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

func diffPage(v *visit) (page, error) {
	s, err := v.subject("diff")
	if err != nil {
		return page{}, err
	}
	data := struct {
		*subject
		From    *registry.Version
		Rows    []diffRow
		Report  compat.Report
		Problem error
	}{subject: s}
	previous := s.Versions[max(0, slices.Index(s.Versions, s.Shown)-1)]
	if data.From, err = s.numbered(v.number("from", previous.Number)); err != nil {
		return page{}, err
	}
	shown := readable(s.Shown.Text)
	data.Rows = sideBySide(readable(data.From.Text), shown)
	data.Report, data.Problem = v.compare(compat.Explain, s.Shown, data.From, compat.Options{Level: compat.Full, Policy: s.Settings.Policy})
	relocate := jsontree.Relocator(s.Shown.Text, shown)
	for i, finding := range data.Report.Findings {
		data.Report.Findings[i].Position = relocate(finding.Position)
	}
	return s.page("diff", data), nil
}

// compare runs compat.Check or compat.Explain on two stored versions.
func (v *visit) compare(
	check func(compat.Checker, schemas.Schema, []compat.Version, compat.Options) (compat.Report, error),
	proposed, earlier *registry.Version, options compat.Options,
) (compat.Report, error) {
	var parsed [2]schemas.Schema
	for i, version := range []*registry.Version{proposed, earlier} {
		var err error
		if parsed[i], err = v.registry.Parse(version); err != nil {
			return compat.Report{}, err
		}
	}
	format, err := formats.For(proposed.Type)
	if err != nil {
		return compat.Report{}, err
	}
	return check(format, parsed[0], []compat.Version{{Number: earlier.Number, Schema: parsed[1]}}, options)
}
