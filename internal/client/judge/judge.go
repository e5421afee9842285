// Package judge gives the verdict on a new version: the compatibility check and
// all further hazards together. The registry calls it to decide, and the tools
// call it to predict what another make of registry will do.
package judge

import (
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/contractcheck"
	"github.com/kanon/kanon/internal/client/readercheck"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
)

// finders lists every source of hazards beyond the formats' own. They run at every
// level, NONE included, and on a subject's first version too.
var finders = []hazard.Finder{contractcheck.Find, readercheck.Find}

// Compare checks the new schema against earlier versions, given oldest first. With
// explain it adds warnings, example records, fixes and a repaired schema.
func Compare(proposed schemas.Schema, earlier []compat.Version, options compat.Options, explain bool) (compat.Report, error) {
	format, err := formats.For(proposed.Format().Type())
	if err != nil {
		return compat.Report{}, err
	}
	if !explain {
		return compat.Check(format, proposed, earlier, options)
	}
	report, err := compat.Explain(format, proposed, earlier, options)
	if err == nil && !report.Compatible && needsLenientPolicy(format, proposed, earlier, options) {
		for i, finding := range report.Findings {
			if isError(finding) {
				report.Findings[i].Fix = connectFix
			}
		}
	}
	return report, err
}

const connectFix = "Kafka Connect writes this schema, and a connector such as Debezium needs the LENIENT policy to add or drop a column. " +
	"The change passes once the subject's compatibilityPolicy is LENIENT: kanon config set SUBJECT --policy LENIENT."

// needsLenientPolicy reports whether a schema comes from Kafka Connect's converter, so
// that its owner cannot edit it, and would pass under the other policy.
func needsLenientPolicy(format formats.Format, proposed schemas.Schema, earlier []compat.Version, options compat.Options) bool {
	if options.Policy == compat.PolicyLenient || !strings.Contains(proposed.Source().Text, `"connect.index"`) {
		return false
	}
	options.Policy = compat.PolicyLenient
	lenient, err := compat.Check(format, proposed, earlier, options)
	return err == nil && lenient.Compatible
}

// Hazards runs every finder. The findings are errors if the change is judged
// strictly, and otherwise warnings.
func Hazards(change hazard.Change) []compat.Finding {
	severity := compat.Warning
	if change.Options.Strict {
		severity = compat.Error
	}
	var findings []compat.Finding
	for _, find := range finders {
		for _, finding := range find(change) {
			finding.Severity = severity
			findings = append(findings, finding)
		}
	}
	return findings
}

// Explain gives the whole verdict on a change, with its explanations.
func Explain(change hazard.Change, earlier []compat.Version) (compat.Report, error) {
	report, err := Compare(change.New.Schema, earlier, change.Options, true)
	return Join(report, Hazards(change)...), err
}

// Join adds findings to a report, keeping errors before warnings. A further error
// drops the repaired schema, which was made without knowing of it.
func Join(report compat.Report, findings ...compat.Finding) compat.Report {
	if slices.ContainsFunc(findings, isError) {
		report.Compatible, report.Repaired = false, ""
	}
	all := slices.Concat(report.Findings, findings)
	warnings := slices.DeleteFunc(slices.Clone(all), isError)
	errs := slices.DeleteFunc(all, func(f compat.Finding) bool { return !isError(f) })
	report.Findings = append(append([]compat.Finding{}, errs...), warnings...)
	return report
}

func isError(f compat.Finding) bool { return f.Severity == compat.Error }
