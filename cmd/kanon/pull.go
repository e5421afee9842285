package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/plan"
)

func init() { commands = append(commands, newPullCommand) }

func newPullCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pull [flags] DIR",
		GroupID: groupSchemas,
		Short:   "Write a registry's latest schemas to a folder, for plan and apply",
		Example: "  kanon pull schemas",
		Args:    takesArgs(1, 1),
	}
	registry := addRegistryFlags(cmd)
	prefix := cmd.Flags().String("prefix", "", "take only the subjects that start with `TEXT`")
	force := cmd.Flags().Bool("force", false, "write into a folder that is not empty, replacing its manifest and files of the same names")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := registry.connect()
		if err != nil {
			return err
		}
		pulled, err := plan.Pull(cmd.Context(), client, args[0], *prefix, *force)
		if errors.Is(err, plan.ErrNotEmpty) {
			return fmt.Errorf("%w; --force writes into it regardless", err)
		} else if err != nil {
			return err
		}
		for _, warning := range pulled.Warnings {
			warnf(cmd, "%s", warning)
		}
		return printTo(cmd, func(out *terminal.Printer) {
			out.Printf("Wrote %s and %s to %s.\n", terminal.Count(pulled.Schemas, "schema"), plan.ManifestName, args[0])
		})
	}
	return cmd
}
