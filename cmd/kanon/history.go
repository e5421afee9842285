package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/excerpt"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

func init() { commands = append(commands, newHistoryCommand) }

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history [SUBJECT]",
		GroupID: groupSchemas,
		Short:   "Show who changed what, and when",
		Long:    "Show the changes of a subject, newest first, or with no SUBJECT all that you may see.",
		Example: "  kanon history orders-value\n  kanon history --limit 20 --json",
		Args:    takesArgs(0, 1),
	}
	registry := addRegistryFlags(cmd)
	limit := cmd.Flags().Int("limit", 100, "the most changes to show")
	asJSON := cmd.Flags().Bool("json", false, "print the answer as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit <= 0 {
			return usageErrorf("--limit must be positive")
		}
		client, err := registry.connect()
		if err != nil {
			return err
		}
		history, err := client.History(cmd.Context(), scopeOf(args), *limit)
		if err != nil {
			return err
		}
		if *asJSON {
			return printTo(cmd, func(out *terminal.Printer) { out.JSON(history) })
		}
		return printTo(cmd, func(out *terminal.Printer) { printHistory(out, history) })
	}
	return cmd
}

// valuesWidth is the most that a column shows of a change's values. With --json they are shown whole.
const valuesWidth = 60

func printHistory(out *terminal.Printer, history kanonapi.History) {
	var rows [][]string
	for _, event := range history.Events {
		rows = append(rows, []string{
			event.Time.Format(time.RFC3339), cmp.Or(event.Principal, "(not recorded)"), cmp.Or(event.Subject, "(top level)"),
			event.Type, excerpt.Of(event.Before.String(), valuesWidth), excerpt.Of(event.After.String(), valuesWidth),
		})
	}
	if len(rows) > 0 {
		out.Table([]string{"WHEN", "WHO", "SUBJECT", "CHANGE", "BEFORE", "AFTER"}, rows)
	}
	switch {
	case history.More:
		out.Printf("There are older changes; raise --limit to see them.\n")
	case history.Since.IsZero():
		out.Printf("The registry has recorded no change yet.\n")
	default:
		out.Printf("The registry's history begins at %s. Nothing is known of earlier changes.\n", history.Since.Format(time.RFC3339))
	}
}
