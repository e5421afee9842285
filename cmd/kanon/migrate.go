package main

import (
	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/migrate"
)

func init() { commands = append(commands, newMigrateCommand) }

// longestList is how many entries of one list a readable result shows.
const longestList = 20

type migrateFlags struct {
	from, to            *registryFlags
	dryRun, json, force bool
	follow              followFlags
}

func newMigrateCommand() *cobra.Command {
	var f migrateFlags
	cmd := &cobra.Command{
		Use:     "migrate --from URL --to URL",
		GroupID: groupOperator,
		Short:   "Copy a registry with its IDs, versions and settings, and verify the copy",
		Long: `Copy any Confluent-compatible registry into another, with its IDs, versions,
references, soft deletes, contexts, rules, settings, associations and keys. The source
is only read. Run it again to go on after a break, or to catch up with the source.
Settings that the target has changed for itself are listed and kept.

With --follow, the target is a Kanon server that becomes a standby: it refuses other
writers, and is kept in step, deletes included, until 'kanon promote' opens it.

The exit status is 0 if the two agree afterwards, 1 if they do not, and 2 on an error.`,
		Example: `  kanon migrate --from https://old-registry:8081 --to http://localhost:8081
  kanon migrate --follow --from http://primary:8081 --to http://standby:8081`,
		Args: takesArgs(0, 0),
		RunE: givesVerdict(f.run),
	}
	f.from = addNamedRegistryFlags(cmd, "from", "the source registry's `URL`")
	f.to = addNamedRegistryFlags(cmd, "to", "the target registry's `URL`")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only compare the two")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.Flags().BoolVar(&f.force, "force", false, "replace the target's own settings; with --follow, also remove whatever the source lacks")
	f.follow.register(cmd)
	return cmd
}

func (f *migrateFlags) run(cmd *cobra.Command, _ []string) (ok bool, err error) {
	if err := f.follow.check(cmd); err != nil {
		return false, err
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	options := migrate.Options{DryRun: f.dryRun, Force: f.force, Progress: progress.Update}
	if options.From, err = f.from.connect(); err != nil {
		return false, err
	}
	if options.To, err = f.to.connect(); err != nil {
		return false, err
	}
	if f.follow.on {
		return true, f.follow.run(cmd, options)
	}
	result, err := migrate.Run(cmd.Context(), options)
	progress.Clear()
	if err != nil {
		return false, err
	}
	return result.Verified, printTo(cmd, func(out *terminal.Printer) {
		if f.json {
			out.JSON(result)
		} else {
			f.print(out, result)
		}
	})
}

func (f *migrateFlags) print(out *terminal.Printer, result *migrate.Result) {
	if len(result.Conflicts) > 0 {
		printList(out, terminal.Red.Of("Nothing was copied, as the target conflicts with the source:"), result.Conflicts)
		return
	}
	if !f.dryRun {
		out.Printf("Copied %s of %s.\n", terminal.Number(result.Copied), terminal.Count(result.Versions, "version"))
	}
	changes := "Changed in the target:"
	if f.dryRun {
		changes = "A run would change in the target:"
	}
	printList(out, terminal.Bold.Of(changes), result.Changes)
	printList(out, terminal.Yellow.Of("The target keeps its own settings, which --force would replace:"), result.Kept)
	printList(out, terminal.Red.Of("The target refused:"), result.Refusals)
	printList(out, terminal.Red.Of("The target differs from the source:"), result.Differences)
	printList(out, terminal.Red.Of("Could not be read:"), result.Unread)
	printList(out, terminal.Yellow.Of("Note:"), result.Notes)
	printList(out, terminal.Yellow.Of("Not looked at in the source:"), result.Unchecked)
	if result.Verified {
		found := enumerate("every version and setting", result.Carried) + " of the source"
		if len(result.Unchecked) > 0 {
			found += ", apart from what was not looked at"
		}
		out.Printf("%s the target has %s.\n", terminal.Green.Of("Verified:"), found)
	} else if !f.dryRun && len(result.Refusals) == 0 && len(result.Differences) > 0 {
		out.Printf("If the source was written to meanwhile, run the command again.\n")
	}
}

func printList(out *terminal.Printer, heading terminal.Styled, entries []string) {
	if len(entries) == 0 {
		return
	}
	out.Printf("%s\n", heading)
	for _, entry := range entries[:min(len(entries), longestList)] {
		out.Printf("  %s\n", entry)
	}
	if len(entries) > longestList {
		out.Printf("  and %s more, which --json lists\n", terminal.Number(len(entries)-longestList))
	}
}
