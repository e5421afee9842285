package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/dependants"
	"github.com/kanon/kanon/internal/client/remote"
)

// adminFamily is a command such as "kanon config", whose subcommands each ask a
// registry for something and show the answer as text or JSON.
type adminFamily struct {
	cmd      *cobra.Command
	registry *registryFlags
	json     bool
}

// adminAnswer is what a subcommand has to show: value as JSON, or print's text.
type adminAnswer struct {
	value any
	print func(*terminal.Printer)
}

type adminAction func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error)

func newAdminFamily(name, short, example string) *adminFamily {
	f := &adminFamily{cmd: &cobra.Command{
		Use: name, GroupID: groupSchemas, Short: short, Example: example,
		Args: takesCommand, RunE: showHelp,
	}}
	f.registry = addRegistryFlags(f.cmd)
	f.cmd.PersistentFlags().BoolVar(&f.json, "json", false, "print the answer as JSON")
	return f
}

// add makes a subcommand, which takes its own lines of the family's example.
func (f *adminFamily) add(use, short string, args cobra.PositionalArgs, action adminAction) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		client, err := f.registry.connect()
		if err != nil {
			return err
		}
		answer, err := action(cmd, client, args)
		if err != nil {
			return err
		}
		if f.json {
			answer.print = func(out *terminal.Printer) { out.JSON(answer.value) }
		}
		return printTo(cmd, answer.print)
	}}
	for line := range strings.Lines(f.cmd.Example) {
		if strings.Fields(line)[2] == cmd.Name() {
			cmd.Example += line
		}
	}
	cmd.Example = strings.TrimSuffix(cmd.Example, "\n")
	f.cmd.AddCommand(cmd)
	return cmd
}

func sentenceAnswer(value any, format string, args ...any) adminAnswer {
	return adminAnswer{value, func(out *terminal.Printer) { out.Printf(format+"\n", args...) }}
}

func tableAnswer(value any, header []string, rows [][]string) adminAnswer {
	return adminAnswer{value, func(out *terminal.Printer) { out.Table(header, rows) }}
}

// onlyOnKanon explains the error with which a registry says that it has no such route.
func onlyOnKanon(feature string, err error) error {
	if remote.IsAbsent(err) && remote.Code(err) < 1000 {
		return fmt.Errorf("this registry has no %s, which is a feature of Kanon: %w", feature, err)
	}
	return err
}

// scopeOf returns the optional subject of a config or mode command.
func scopeOf(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// deleteFlags belong to the commands that delete subjects and versions.
type deleteFlags struct {
	kafka                         *kafkaFlags
	permanent, force, allowUnread bool
	topics                        []string
	budget                        dependants.Budget
}

func (f *deleteFlags) register(cmd *cobra.Command) {
	f.registerSearch(cmd)
	cmd.Flags().BoolVar(&f.permanent, "permanent", false, "remove for good, unless records in some topic still need it")
	cmd.Flags().BoolVar(&f.force, "force", false, "with --permanent, do not look at any topic")
}

// registerSearch adds the flags that say where to look for records.
func (f *deleteFlags) registerSearch(cmd *cobra.Command) {
	f.kafka = addKafkaFlags(cmd, kafkaUsage)
	cmd.Flags().StringArrayVar(&f.topics, "topic", nil, "a `TOPIC` to read in full, as the one in the subject's name is; repeatable")
	cmd.Flags().Int64Var(&f.budget.Records, "scan-records", 10_000_000, "the `NUMBER` of records that all other topics share")
	cmd.Flags().DurationVar(&f.budget.Time, "scan-time", 2*time.Minute, "how long the other topics are read for")
	cmd.Flags().BoolVar(&f.allowUnread, "allow-unread", false, "go ahead although some of the other topics were not read in full")
}

// guard refuses a permanent delete of versions that records may still need.
func (f *deleteFlags) guard(cmd *cobra.Command, client *remote.Client, versions []remote.Version) error {
	if !f.permanent || f.force {
		return nil
	}
	if err := f.requireUnused(cmd, client, versions); err != nil {
		return fmt.Errorf("nothing was deleted: %w; --force deletes regardless", err)
	}
	return nil
}

// requireUnused looks for what needs any of the versions, and warns of each thing
// that it did not look at. Only a lack of rights is accepted without --allow-unread.
func (f *deleteFlags) requireUnused(cmd *cobra.Command, client *remote.Client, versions []remote.Version) error {
	kafka, err := f.kafka.connect(cmd)
	if err != nil {
		return err
	}
	defer kafka.Close()
	if f.budget.Records < 0 || f.budget.Time <= 0 {
		return usageErrorf("--scan-records must not be negative, and --scan-time must be above zero")
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	guard := dependants.Guard{Registry: client, Kafka: kafka, Topics: f.topics, Budget: f.budget, ClusterNamed: f.kafka.named(), Progress: progress.Update}
	report, err := guard.Unused(cmd.Context(), versions)
	progress.Clear()
	if err != nil {
		return err
	}
	for _, v := range report.Versions {
		if len(v.Readers) > 0 {
			warnf(cmd, "%v has declared readers: %s", v.Key, strings.Join(v.Readers, ", "))
		}
	}
	for _, gap := range report.Gaps {
		warnf(cmd, "not looked at: %s", gap.Text)
	}
	if !f.allowUnread && slices.ContainsFunc(report.Gaps, func(gap dependants.Gap) bool { return gap.Cause != dependants.NoRights }) {
		return errors.New("not every topic was read in full; raise --scan-records or --scan-time, or accept that with --allow-unread")
	}
	terminal.New(cmd.ErrOrStderr()).Printf("Found no record in the %s read in full. Any topic that the cluster hides from you was not looked at.\n",
		terminal.Count(report.TopicsRead, "topic"))
	return nil
}

// run deletes softly what is live, and then for good if that was asked for.
func (f *deleteFlags) run(ctx context.Context, live bool, remove func(ctx context.Context, permanent bool) error) error {
	if !f.permanent || !live {
		return remove(ctx, f.permanent)
	}
	if err := remove(ctx, false); err != nil {
		return err
	}
	if err := remove(ctx, true); err != nil {
		return fmt.Errorf("it was only soft-deleted: %w", err)
	}
	return nil
}

func (f *deleteFlags) pastTense() string {
	if f.permanent {
		return "Permanently deleted"
	}
	return "Soft-deleted"
}
