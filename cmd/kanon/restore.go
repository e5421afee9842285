package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/backup"
)

func init() { commands = append(commands, newRestoreCommand) }

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore [flags] FILE",
		GroupID: groupOperator,
		Short:   "Load a backup, or single subjects from one",
		Long: `Load a backup into a Kanon server or, with --bootstrap-server, into a schemas topic,
which is created if need be. The target must never have given out an ID. The whole
FILE, or stdin for -, is checked before anything is written. Run it again to go on
after a break.

With --subject, only that subject and what it refers to are restored, to a Kanon server
that may be in use. Missing versions and settings are added, and soft deletes undone.`,
		Example: `  kanon restore schemas.jsonl
  kanon restore --skip-ids 10000 schemas.jsonl
  kanon restore --subject orders-value schemas.jsonl
  kanon restore --bootstrap-server kafka:9092 schemas.jsonl`,
		Args: takesArgs(1, 1),
	}
	flags := addStateFlags(cmd, "write to the schemas topic on the Kafka cluster at `HOSTS`")
	skip := cmd.Flags().Int("skip-ids", 0, "leave `N` IDs unused in every context, for those given out since the backup")
	subjects := cmd.Flags().StringArray("subject", nil, "restore only this `SUBJECT`; repeatable")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(*subjects) > 0 && (flags.usesTopic(cmd) || *skip != 0) {
			return usageErrorf("--subject restores to a running Kanon server, and excludes --skip-ids and the flags of a topic")
		}
		state, err := flags.fromFile(cmd, args[0])
		if err != nil {
			return err
		}
		if err := state.Restorable(args[0]); err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
		warnOfLeftOut(cmd, state)
		if len(*subjects) > 0 {
			return flags.restoreSubjects(cmd, state, *subjects)
		}
		if err := state.SkipIDs(*skip); err != nil {
			return usageErrorf("--skip-ids: %w", err)
		}
		target, err := flags.restore(cmd, state)
		if err != nil {
			return err
		}
		return printTo(cmd, func(out *terminal.Printer) { out.Printf("Restored %s to %s.\n", describeState(state), target) })
	}
	return cmd
}

func (f *stateFlags) restore(cmd *cobra.Command, state *backup.State) (target string, err error) {
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	if f.usesTopic(cmd) {
		cluster, err := f.cluster(cmd)
		if err != nil {
			return "", err
		}
		return "topic " + f.topic, state.ToTopics(cmd.Context(), cluster, progress.Update)
	}
	client, err := f.registry.connect()
	if err != nil {
		return "", err
	}
	return client.String(), state.ToRegistry(cmd.Context(), client, progress.Update)
}

func (f *stateFlags) restoreSubjects(cmd *cobra.Command, state *backup.State, subjects []string) error {
	client, err := f.registry.connect()
	if err != nil {
		return err
	}
	result, err := state.SubjectsToRegistry(cmd.Context(), client, subjects)
	if err != nil {
		return err
	}
	return printTo(cmd, func(out *terminal.Printer) {
		for _, item := range result.Restored {
			out.Printf("Restored %s.\n", item)
		}
		for _, item := range result.Kept {
			out.Printf("Kept %s as the registry has it, which is not as in the backup.\n", item)
		}
		if len(result.Restored) == 0 {
			out.Printf("Nothing was missing.\n")
		}
	})
}
