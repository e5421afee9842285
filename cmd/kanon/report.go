package main

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
)

// longestExample is how many characters of a record a readable report shows.
const longestExample = 400

// reportView shows a compatibility report to a person.
type reportView struct {
	report compat.Report
	file   *schemafile.File
	level  compat.Level
	// against says what the file was compared with, and nameOf names the earlier
	// version with a number. If nothing was compared, remark says why.
	against, remark string
	nameOf          func(number int) string
}

func (v *reportView) print(out *terminal.Printer) {
	verdict := terminal.Green.Of("Compatible:")
	if livecheck.OnlyRefused(v.report) {
		verdict = terminal.Red.Of("Refused:")
	} else if !v.report.Compatible {
		verdict = terminal.Red.Of("Incompatible:")
	}
	if v.remark != "" {
		out.Printf("%s %s %s\n", verdict, v.file.Path, v.remark)
	} else {
		out.Printf("%s %s against %s (%s)\n", verdict, v.file.Path, v.against, v.level)
	}
	v.printFindings(out, "")
}

func (v *reportView) printFindings(out *terminal.Printer, indent string) {
	for _, finding := range v.report.Findings {
		severity := terminal.Red.Of("error")
		if finding.Severity == compat.Warning {
			severity = terminal.Yellow.Of("warning")
		}
		place := schemafile.Place(v.file.Origin(finding.Position)) + ":"
		out.Printf("\n%s%s %s %s\n", indent, terminal.Bold.Of(place), severity, terminal.Dim.Of(finding.Rule))
		for _, line := range out.Wrap(finding.Message, len(indent)+2) {
			out.Printf("%s  %s\n", indent, line)
		}
		for _, detail := range v.details(finding) {
			for _, line := range out.Wrap(detail.text, len(indent+"  Outcome  ")) {
				out.Printf("%s  %-8s %s\n", indent, terminal.Bold.Of(detail.label), line)
				detail.label = ""
			}
		}
	}
	if v.report.Repaired == "" {
		return
	}
	before, after := v.file.Text, v.report.Repaired
	if !strings.Contains(strings.TrimSpace(before), "\n") || !strings.Contains(strings.TrimSpace(after), "\n") {
		before, after = schemafile.Readable(before), schemafile.Readable(after)
	}
	out.Printf("\n%s%s\n", indent, terminal.Bold.Of("With this change, "+v.file.Path+" passes:"))
	out.Diff(indent+"  ", before, after)
}

type findingDetail struct{ label, text string }

func (v *reportView) details(finding compat.Finding) []findingDetail {
	var details []findingDetail
	if example := finding.Example; example != nil {
		old := finding.Reader
		if old == "" {
			old = v.nameOf(finding.Version)
		}
		written := "written with " + old
		switch finding.Direction {
		case compat.OldReadsNew:
			written = fmt.Sprintf("written with %s, read with %s", v.file.Path, old)
		case "":
			written = "written with " + v.file.Path
		}
		record := example.JSON
		if characters := []rune(record); len(characters) > longestExample {
			record = string(characters[:longestExample]) + "… (--json has all of it)"
		}
		details = append(details,
			findingDetail{"Record", fmt.Sprintf("%s  (%s)", strings.TrimSpace(example.Message+" "+record), written)},
			findingDetail{"Outcome", example.Outcome})
	} else if finding.NoExample != "" {
		details = append(details, findingDetail{"Record", finding.NoExample})
	}
	if finding.Fix != "" {
		details = append(details, findingDetail{"Fix", finding.Fix})
	}
	return details
}
