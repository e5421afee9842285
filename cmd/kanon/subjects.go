package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newSubjectsCommand) }

func newSubjectsCommand() *cobra.Command {
	family := newAdminFamily("subjects", "List, delete and undelete subjects", `  kanon subjects list
  kanon subjects delete orders-value --permanent
  kanon subjects undelete orders-value`)

	var deleted bool
	list := family.add("list [PREFIX]", "List subjects", takesArgs(0, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			subjects, err := client.Subjects(cmd.Context(), deleted)
			prefix := client.Name(scopeOf(args))
			subjects = slices.DeleteFunc(subjects, func(subject string) bool { return !strings.HasPrefix(subject, prefix) })
			return adminAnswer{subjects, func(out *terminal.Printer) {
				for _, subject := range subjects {
					out.Printf("%s\n", subject)
				}
			}}, err
		})
	list.Flags().BoolVar(&deleted, "deleted", false, "include soft-deleted subjects")

	var deletion deleteFlags
	deletion.register(family.add("delete SUBJECT", "Delete every version of a subject", takesArgs(1, 1), deletion.deleteSubject))

	family.add("undelete SUBJECT", "Bring back a soft-deleted subject, with its version numbers and IDs", takesArgs(1, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			numbers, err := client.UndeleteSubject(cmd.Context(), args[0])
			return sentenceAnswer(numbers, "Undeleted %s of %s.", terminal.Count(len(numbers), "version"), args[0]), onlyOnKanon("undelete", err)
		})
	return family.cmd
}

func (f *deleteFlags) deleteSubject(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	subject := args[0]
	versions, err := versionsOf(cmd.Context(), client, subject, true)
	if err == nil {
		err = f.guard(cmd, client, versions)
	}
	if err != nil {
		return adminAnswer{}, err
	}
	var numbers []int
	live := slices.ContainsFunc(versions, func(v remote.Version) bool { return !v.Deleted })
	err = f.run(cmd.Context(), live, func(ctx context.Context, permanent bool) (err error) {
		numbers, err = client.DeleteSubject(ctx, subject, permanent)
		return err
	})
	return sentenceAnswer(numbers, "%s %s of %s.", f.pastTense(), terminal.Count(len(numbers), "version"), versions[0].Subject), err
}

// versionsOf reads the versions of a subject that must have some.
func versionsOf(ctx context.Context, client *remote.Client, subject string, deleted bool) ([]remote.Version, error) {
	versions, err := client.Versions(ctx, subject, deleted)
	if err == nil && len(versions) == 0 {
		err = fmt.Errorf("the registry at %s has no subject %q", client, subject)
	}
	return versions, err
}
