package main

import (
	"cmp"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newLeastLevelsCommand) }

func newLeastLevelsCommand() *cobra.Command {
	family := newAdminFamily("least-levels", "Hold a pattern of subjects to a compatibility level", `  kanon least-levels list
  kanon least-levels set 'payments-*' FULL_TRANSITIVE
  kanon least-levels remove 'payments-*'`)
	family.cmd.Long = `A least level applies to every subject that matches its PATTERN, whatever the
subject's own config says, and it counts soft-deleted versions too. In a PATTERN, *
is any run of characters. It covers all contexts unless it starts with one, as in
:.eu:payments-*. Changing one needs the admin right on all subjects of all contexts.`

	family.add("list", "List the least levels", takesArgs(0, 0),
		func(cmd *cobra.Command, client *remote.Client, _ []string) (adminAnswer, error) {
			return leastLevelTable(client.LeastLevels(cmd.Context()))
		})
	var policy string
	family.add("set PATTERN LEVEL", "Set the least level of a pattern", takesArgs(2, 2),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			least := kanonapi.LeastLevel{Subjects: args[0], Level: compat.Level(args[1]), Policy: compat.Policy(policy)}
			return leastLevelTable(client.SetLeastLevel(cmd.Context(), least))
		}).Flags().StringVar(&policy, "policy", "", "`POLICY` for JSON Schema properties: STRICT, the default, or LENIENT")
	family.add("remove PATTERN", "Remove the least level of a pattern", takesArgs(1, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			return leastLevelTable(client.SetLeastLevel(cmd.Context(), kanonapi.LeastLevel{Subjects: args[0], Level: compat.None}))
		})
	return family.cmd
}

func leastLevelTable(all []kanonapi.LeastLevel, err error) (adminAnswer, error) {
	var rows [][]string
	for _, least := range all {
		rows = append(rows, []string{least.Subjects, string(least.Level), string(cmp.Or(least.Policy, compat.PolicyStrict))})
	}
	return tableAnswer(all, []string{"SUBJECTS", "LEVEL", "POLICY"}, rows), onlyOnKanon("least levels", err)
}
