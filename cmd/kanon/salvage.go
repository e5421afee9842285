package main

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/broker"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/registry/server"
)

func init() { commands = append(commands, newSalvageCommand) }

func newSalvageCommand() *cobra.Command {
	var (
		config server.Config
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:     "salvage",
		GroupID: groupOperator,
		Short:   "Repair a damaged data directory",
		Long: `Read every record in the data directory of a stopped server, and say what is damaged.
Then copy each damaged file to the folder "damaged" there, keep every intact record,
and skip the offsets and schema IDs that lost records may have had, so that none is
used twice. A sound directory is left as it is.

With --dry-run, the exit status is 0 for a sound directory and 1 for a damaged one.
It is 2 after an error. Every flag can also be set as KANON_<FLAG> in the environment.`,
		Example: "  kanon salvage --data-dir ./kanon-data --dry-run\n  kanon salvage --data-dir ./kanon-data",
		Args:    takesArgs(0, 0),
	}
	cmd.Flags().StringVar(&config.Broker.Dir, "data-dir", "kanon-data", "`DIR` of the bundled broker's data")
	cmd.Flags().StringVar(&config.Topic, "topic", server.DefaultTopic, "`NAME` of the schemas topic")
	cmd.Flags().StringVar(&config.Keys.Topic, "keys-topic", server.DefaultKeysTopic, "`NAME` of the topic of encryption keys")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what is damaged, and change nothing")
	cmd.RunE = givesVerdict(func(cmd *cobra.Command, _ []string) (bool, error) {
		if err := setFromEnvironment(cmd.Flags()); err != nil {
			return false, err
		}
		config.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelError}))
		report, err := server.Salvage(cmd.Context(), config, dryRun)
		if err != nil {
			return false, err
		}
		return !dryRun || len(report.Damage) == 0, printTo(cmd, func(out *terminal.Printer) {
			switch {
			case len(report.Damage) == 0:
				out.Printf("Every record in %s was read, and nothing is damaged.\n", config.Broker.Dir)
			case dryRun:
				printDamage(out, report.Damage)
				out.Printf("Nothing was changed. Run this again without --dry-run to repair it.\n")
			default:
				printDamage(out, report.Damage)
				printRepair(out, report)
			}
		})
	})
	return cmd
}

func printDamage(out *terminal.Printer, all []broker.Damage) {
	for _, damage := range all {
		if damage.Topic != "" {
			out.Printf("Topic %s, partition %d: ", damage.Topic, damage.Partition)
		}
		out.Printf("%s.\n", damage.Cause.Error())
		var lost []string
		for _, offsets := range damage.Lost {
			if offsets.First == offsets.Last {
				lost = append(lost, fmt.Sprint(offsets.First))
			} else {
				lost = append(lost, fmt.Sprintf("%d to %d", offsets.First, offsets.Last))
			}
		}
		if len(lost) > 0 {
			out.Printf("  Lost offsets: %s.\n", strings.Join(lost, ", "))
		}
		if damage.InDoubt {
			out.Printf("  A transaction was open there. If its outcome is lost, it takes that of its producer's next one, or is aborted.\n")
		}
	}
	out.Printf("\n")
}

func printRepair(out *terminal.Printer, report *server.SalvageReport) {
	if report.SetAside != "" {
		out.Printf("The replaced files are set aside in %s.\n", report.SetAside)
	}
	if report.JournalReset {
		out.Printf("Topic settings and committed offsets may be missing or out of date. Check them, and restart transactional producers.\n")
	}
	if len(report.Adopted) > 0 {
		out.Printf("Recovered from their folders: %s. A topic whose settings were lost keeps its records until you set them again.\n", strings.Join(report.Adopted, ", "))
	}
	if report.AbortedTransactions > 0 {
		out.Printf("Aborted %s whose outcome was lost.\n", terminal.Count(report.AbortedTransactions, "open transaction"))
	}
	for _, context := range slices.Sorted(maps.Keys(report.HighestIDs)) {
		out.Printf("New schemas in context %s get IDs above %d.\n", context, report.HighestIDs[context])
	}
	if report.Estimated {
		out.Printf("The directory had no record of the highest IDs. If a lost record imported a higher ID, or a context is not listed,\n" +
			"raise it with PUT /kanon/v1/highest-ids before anyone registers a schema.\n")
	}
	out.Printf("The directory is repaired, and the server can start.\n")
}
