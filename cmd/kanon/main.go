// Command kanon is a schema registry, a Kafka broker and their tools.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kanon/kanon/internal/base/buildinfo"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/spf13/cobra"
)

// The sections of the help text.
const (
	groupServers  = "servers"
	groupRecords  = "records"
	groupSchemas  = "schemas"
	groupOperator = "operator"
)

// commands holds every subcommand's constructor; each file adds its own.
var commands []func() *cobra.Command

// linkNames maps a name that the binary may be linked under to the arguments
// that it stands for.
var linkNames = map[string][]string{}

// exitError ends the program with a status other than 1. With a nil err,
// nothing more is printed.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }
func (e *exitError) Unwrap() error { return e.err }

// statusUsage is the exit status for a command line that cannot be understood.
const statusUsage = 2

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args))
}

func run(ctx context.Context, args []string) int {
	root := newRootCommand()
	name := strings.TrimSuffix(filepath.Base(args[0]), ".exe")
	root.SetArgs(withTwoDashes(root, append(append([]string{}, linkNames[name]...), args[1:]...)))
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit := &exitError{status: 1, err: err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", name, terminal.Escape(err.Error()))
	}
	return exit.status
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "kanon",
		Short:         "A schema registry and serde suite for Kafka",
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          takesCommand,
		RunE:          showHelp,

		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return &exitError{statusUsage, fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())}
	})
	root.AddGroup(
		&cobra.Group{ID: groupServers, Title: "Run:"},
		&cobra.Group{ID: groupRecords, Title: "Work with records:"},
		&cobra.Group{ID: groupSchemas, Title: "Work with schemas:"},
		&cobra.Group{ID: groupOperator, Title: "Move and inspect a registry:"},
	)
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}
