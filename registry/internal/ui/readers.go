package ui

import (
	"context"
	"slices"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/registry"
)

// gridSize is the most versions that the grid compares with one another.
const gridSize = 12

// gridBudget bounds the time for one grid; cells beyond it stay unknown.
const gridBudget = 8 * time.Second

type gridCell struct {
	Reader, Writer int
	// Outcome is "same", "reads", "hazard", "fails" or "unknown".
	Outcome, Reason string
}

func readersPage(v *visit) (page, error) {
	s, err := v.subject("readers")
	if err != nil {
		return page{}, err
	}
	end := min(len(s.Versions), max(slices.Index(s.Versions, s.Shown)+1, gridSize))
	data := struct {
		*subject
		Compared []*registry.Version
		Rows     [][]gridCell
	}{subject: s, Compared: s.Versions[max(0, end-gridSize):end]}
	ctx, cancel := context.WithTimeout(v.r.Context(), gridBudget)
	defer cancel()
	for _, reader := range data.Compared {
		var row []gridCell
		for _, writer := range data.Compared {
			cell := gridCell{Reader: reader.Number, Writer: writer.Number}
			cell.Outcome, cell.Reason = v.reads(ctx, reader, writer, s.Settings.Policy)
			row = append(row, cell)
		}
		data.Rows = append(data.Rows, row)
	}
	return s.page("readers", data), nil
}

func (v *visit) reads(ctx context.Context, reader, writer *registry.Version, policy compat.Policy) (outcome, reason string) {
	if reader == writer {
		return "same", ""
	}
	for _, outcome := range []string{"fails", "hazard"} {
		if ctx.Err() != nil {
			return "unknown", "The time for this page ran out; compare these two versions alone."
		}
		report, err := v.compare(reader, writer, compat.Options{Level: compat.Backward, Policy: policy, Strict: outcome == "hazard"}, false)
		if err != nil {
			return "unknown", err.Error()
		}
		if !report.Compatible {
			return outcome, report.Findings[0].Rule + " " + report.Findings[0].Path
		}
	}
	return "reads", ""
}
