package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newModeCommand) }

func newModeCommand() *cobra.Command {
	family := newAdminFamily("mode", "Show and change what may be written", `  kanon mode get
  kanon mode set orders-value READONLY
  kanon mode reset orders-value`)
	family.cmd.Long = `Show and change the mode of a subject, of a context such as :.eu:, or, with no
SUBJECT, of the top level. The modes are READWRITE, READONLY and IMPORT.`
	family.add("get [SUBJECT]", "Show the mode in effect", takesArgs(0, 1), showMode)

	var force bool
	family.add("set [SUBJECT] MODE", "Change the mode", takesArgs(1, 2),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			args, mode := args[:len(args)-1], strings.ToUpper(args[len(args)-1])
			if err := client.SetMode(cmd.Context(), scopeOf(args), mode, force); err != nil {
				return adminAnswer{}, err
			}
			return showMode(cmd, client, args)
		}).Flags().BoolVar(&force, "force", false, "enter IMPORT although there are versions, and keep the soft-deleted ones")

	family.add("reset [SUBJECT]", "Go back to the inherited mode", takesArgs(0, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			if err := remote.UnlessAbsent(client.DeleteMode(cmd.Context(), scopeOf(args))); err != nil {
				return adminAnswer{}, err
			}
			return showMode(cmd, client, args)
		})
	return family.cmd
}

func showMode(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	mode, err := client.EffectiveMode(cmd.Context(), scopeOf(args))
	if err != nil {
		return adminAnswer{}, err
	}
	own, err := client.Mode(cmd.Context(), scopeOf(args))
	return tableAnswer(map[string]string{"mode": mode}, []string{"MODE", "SOURCE"}, [][]string{{mode, origin(own != "")}}), err
}
