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
		Short:   "Load a backup into an empty registry or topic",
		Long: `Load a backup into a Kanon server or, with --bootstrap-server, into a schemas topic,
which is created if need be. The target must never have given out an ID. The whole
FILE, or stdin for -, is checked before anything is written. Run it again to go on
after a break.`,
		Example: `  kanon restore schemas.jsonl
  kanon restore --bootstrap-server kafka:9092 schemas.jsonl`,
		Args: takesArgs(1, 1),
	}
	flags := addStateFlags(cmd, "write to the schemas topic on the Kafka cluster at `HOSTS`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		state, err := flags.fromFile(cmd, args[0])
		if err != nil {
			return err
		}
		if err := state.Restorable(args[0]); err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
		warnOfLeftOut(cmd, state)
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
		options, err := f.kafka.options(cmd)
		if err != nil {
			return "", err
		}
		return "topic " + f.topic, state.ToTopic(cmd.Context(), options, f.topic, progress.Update)
	}
	client, err := f.registry.connect()
	if err != nil {
		return "", err
	}
	return client.String(), state.ToRegistry(cmd.Context(), client, progress.Update)
}
