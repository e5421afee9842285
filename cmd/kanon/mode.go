package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newModeCommand) }

func newModeCommand() *cobra.Command {
	family := newAdminFamily("mode", "Show and change what may be written", `  kanon mode get
  kanon mode set orders-value READONLY
  kanon mode reset orders-value`)
	family.cmd.Long = `Show and change the mode of a subject, of a context such as :.eu:, or, with no
SUBJECT, of the top level. The modes are READWRITE, READONLY and IMPORT.`
	family.add("get [SUBJECT]", "Show the mode in effect", takesArgs(0, 1), showMode)

	var erasure deleteFlags
	set := family.add("set [SUBJECT] MODE", "Change the mode", takesArgs(1, 2), erasure.setMode)
	erasure.registerSearch(set)
	set.Flags().BoolVar(&erasure.force, "force", false, "enter IMPORT although there are versions, and keep the soft-deleted ones")

	family.add("reset [SUBJECT]", "Go back to the inherited mode", takesArgs(0, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			if err := remote.UnlessAbsent(client.DeleteMode(cmd.Context(), scopeOf(args))); err != nil {
				return adminAnswer{}, err
			}
			return showMode(cmd, client, args)
		})
	return family.cmd
}

func (f *deleteFlags) setMode(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	args, mode := args[:len(args)-1], strings.ToUpper(args[len(args)-1])
	if importing(mode) && !f.force {
		if err := f.guardImport(cmd, client, scopeOf(args)); err != nil {
			return adminAnswer{}, err
		}
	}
	if err := client.SetMode(cmd.Context(), scopeOf(args), mode, f.force); err != nil {
		return adminAnswer{}, err
	}
	return showMode(cmd, client, args)
}

func importing(mode string) bool { return mode == remote.ModeImport || mode == "FORWARD" }

// guardImport applies the guard of a permanent delete to the soft-deleted versions
// that entering IMPORT would remove from a scope.
func (f *deleteFlags) guardImport(cmd *cobra.Command, client *remote.Client, scope string) error {
	ctx := cmd.Context()
	current, err := client.EffectiveMode(ctx, scope)
	if err != nil || importing(current) {
		return err
	}
	subjects, err := subjectsIn(ctx, client, client.Name(scope))
	if err != nil {
		return err
	}
	var erased []remote.Version
	for _, subject := range subjects {
		versions, err := client.Versions(ctx, subject, true)
		if err != nil || slices.ContainsFunc(versions, func(v remote.Version) bool { return !v.Deleted }) {
			return err // With a live version in the scope, the registry refuses and removes nothing.
		}
		erased = append(erased, versions...)
	}
	if len(erased) == 0 {
		return nil
	}
	if err := f.requireUnused(cmd, client, erased); err != nil {
		return fmt.Errorf("the mode was not changed, because IMPORT removes soft-deleted versions for good: %w; --force enters IMPORT and keeps them", err)
	}
	return nil
}

// subjectsIn lists the subjects, soft-deleted ones too, that entering IMPORT concerns.
// At the top level those are the subjects of every context.
func subjectsIn(ctx context.Context, client *remote.Client, scope string) ([]string, error) {
	if remote.IsSubject(scope) {
		return []string{scope}, nil
	}
	scope = subjectname.Clean(scope)
	if within := client.Context(); within != "" && (subjectname.ShowsDefaults(scope) || subjectname.Context(scope) != within) {
		return nil, fmt.Errorf("the mode was not changed: IMPORT would reach beyond the context %q, and the registry's URL shows no others; leave the context out of the URL", within)
	}
	subjects, err := client.Subjects(ctx, true)
	return slices.DeleteFunc(subjects, func(subject string) bool {
		return !subjectname.ShowsDefaults(scope) && subjectname.Context(subject) != subjectname.Context(scope)
	}), err
}

func showMode(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	mode, err := client.EffectiveMode(cmd.Context(), scopeOf(args))
	if err != nil {
		return adminAnswer{}, err
	}
	own, err := client.Mode(cmd.Context(), scopeOf(args))
	return tableAnswer(map[string]string{"mode": mode}, []string{"MODE", "SOURCE"}, [][]string{{mode, origin(scopeOf(args), own != "")}}), err
}
