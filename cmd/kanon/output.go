package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
)

// printTo runs write on the command's output and reports a failure to write.
func printTo(cmd *cobra.Command, write func(*terminal.Printer)) error {
	out := terminal.New(cmd.OutOrStdout())
	write(out)
	return out.Err()
}

// warnf prints one line on stderr.
func warnf(cmd *cobra.Command, format string, args ...any) {
	terminal.New(cmd.ErrOrStderr()).Printf("%s %s\n", terminal.Yellow.Of("warning:"), fmt.Sprintf(format, args...))
}

func usageErrorf(format string, args ...any) error {
	return &exitError{statusUsage, fmt.Errorf(format, args...)}
}

// takesArgs accepts from least to most arguments; a negative most is no limit.
func takesArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usageErrorf("usage: %s", cmd.UseLine())
		}
		// An unset variable must not turn a subject into the top level.
		if slices.Contains(args, "") {
			return usageErrorf("an argument is empty; usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// takesCommand refuses the arguments of a command that only has subcommands.
func takesCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usageErrorf("%q is not a command; did you mean '%s %s'?", args[0], cmd.CommandPath(), near[0])
	}
	return usageErrorf("%q is not a command; see '%s --help'", args[0], cmd.CommandPath())
}

func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// The exit statuses of a command that gives a verdict.
const (
	statusRefused   = 1
	statusNoVerdict = 2
)

// givesVerdict adapts a command that exits with 0 if all is well, 1 if it is
// not, and 2 if it could not tell.
func givesVerdict(run func(cmd *cobra.Command, args []string) (ok bool, err error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ok, err := run(cmd, args)
		if _, hasStatus := errors.AsType[*exitError](err); hasStatus {
			return err
		}
		if err != nil {
			return &exitError{statusNoVerdict, err}
		}
		if !ok {
			return &exitError{status: statusRefused}
		}
		return nil
	}
}
