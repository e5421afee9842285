package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/backup"
)

func init() { commands = append(commands, newDoctorCommand) }

type doctorFlags struct {
	*stateFlags
	json bool
}

type doctorReport struct {
	Healthy  bool             `json:"healthy"`
	Records  int              `json:"records"`
	Subjects int              `json:"subjects"`
	Versions int              `json:"versions"`
	Counts   map[string]int   `json:"counts,omitempty"`
	Findings []backup.Finding `json:"findings"`
}

func newDoctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:     "doctor [flags] [FILE]",
		GroupID: groupOperator,
		Short:   "Look for damage in a schemas topic or a backup",
		Long: `Report clashing IDs, dangling references and associations, unreadable records,
schemas that do not parse and unsafe topic settings, in any registry's topics or in
a backup FILE.
With --registry, examine what a Kanon server holds in memory. Nothing is written.

The exit status is 0 if there are at most warnings, 1 if there are errors, and 2 if
the examination failed.`,
		Example: `  kanon doctor --bootstrap-server kafka:9092
  kanon doctor schemas.jsonl`,
		Args: takesArgs(0, 1),
		RunE: givesVerdict(f.run),
	}
	f.stateFlags = addStateFlags(cmd, kafkaUsage)
	cmd.Flags().BoolVar(&f.json, "json", false, "print the report as JSON")
	return cmd
}

func (f *doctorFlags) run(cmd *cobra.Command, args []string) (bool, error) {
	report := doctorReport{Findings: []backup.Finding{}}
	var state *backup.State
	var err error
	switch {
	case len(args) > 0 && (f.registry.url.given != "" || f.usesTopic(cmd)):
		err = usageErrorf("give either a FILE, or a registry or topic to examine")
	case len(args) > 0:
		if state, err = f.fromFile(cmd, args[0]); err == nil && state.Records == 0 {
			warnf(cmd, "%s holds no records, so it cannot be restored", args[0])
		}
	case f.registry.url.given != "" || f.registry.url.value() != "" && !f.usesTopic(cmd) && !f.kafka.named():
		state, err = f.fromRegistry(cmd)
	default:
		state, err = f.examineTopic(cmd, &report)
	}
	if err != nil {
		return false, err
	}
	if state != nil {
		stats := state.Stats()
		report.Records, report.Subjects, report.Versions = state.Records, stats.Subjects, stats.Versions
		report.Counts = state.Counts()
		report.Findings = append(report.Findings, state.Findings()...)
	}
	report.Healthy = !slices.ContainsFunc(report.Findings, func(f backup.Finding) bool { return f.Severity == backup.Error })
	return report.Healthy, printTo(cmd, func(out *terminal.Printer) {
		if f.json {
			out.JSON(report)
		} else {
			report.print(out)
		}
	})
}

// examineTopic returns no state for a topic that cannot be replayed.
func (f *doctorFlags) examineTopic(cmd *cobra.Command, report *doctorReport) (*backup.State, error) {
	cluster, err := f.cluster(cmd)
	if err != nil {
		return nil, err
	}
	findings, replayable, err := backup.TopicFindings(cmd.Context(), cluster)
	report.Findings = append(report.Findings, findings...)
	if !replayable {
		return nil, err
	}
	return adviseOnSeq(backup.FromTopics(cmd.Context(), cluster))
}

func (r doctorReport) print(out *terminal.Printer) {
	for _, finding := range r.Findings {
		severity, place := terminal.Red.Of("error"), ""
		if finding.Severity == backup.Warning {
			severity = terminal.Yellow.Of("warning")
		}
		if finding.Offset != nil {
			place = fmt.Sprintf(" at offset %d", *finding.Offset)
		} else if finding.Line > 0 {
			place = fmt.Sprintf(" on line %d", finding.Line)
		}
		if finding.Subject != "" {
			place += fmt.Sprintf(", subject %q", finding.Subject)
		}
		out.Printf("%s: %s%s: %s\n", severity, terminal.Bold.Of(finding.Kind), place, finding.Message)
	}
	out.Printf("Examined %s, with %s: %s.\n", terminal.Count(r.Records, "record"),
		describeContents(r.Versions, r.Subjects, r.Counts), terminal.Count(len(r.Findings), "problem"))
}
