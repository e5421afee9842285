package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/atomicfile"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/backup"
	"github.com/kanon/kanon/internal/client/sidestate"
)

func init() { commands = append(commands, newBackupCommand) }

// standardStream is the file name that stands for stdin or stdout.
const standardStream = "-"

// stateFlags say where a registry's state is: behind Kanon's API, or in a topic.
type stateFlags struct {
	registry  *registryFlags
	kafka     *kafkaFlags
	topic     string
	ignoreSeq bool
	// sideTopics holds the topic of each kind of side state, by the kind's name.
	sideTopics map[string]*string
}

func addStateFlags(cmd *cobra.Command, kafkaUsage string) *stateFlags {
	f := &stateFlags{registry: addRegistryFlags(cmd), kafka: addKafkaFlags(cmd, kafkaUsage), sideTopics: map[string]*string{}}
	cmd.Flags().StringVar(&f.topic, "topic", "_schemas", "the schemas `TOPIC`")
	for _, kind := range sidestate.Kinds {
		if !kind.Own {
			f.sideTopics[kind.Name] = cmd.Flags().String(kind.Name+"-topic", kind.Topic, "the `TOPIC` that holds the "+kind.Name)
		}
	}
	cmd.Flags().BoolVar(&f.ignoreSeq, "ignore-seq", false, "count every record of a copy of Redpanda's topic, whose offsets have changed")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.registry.url.given != "" && f.usesTopic(cmd) {
			return usageErrorf("give either --registry or the flags of a topic: --bootstrap-server, --command-config and --topic")
		}
		return nil
	}
	return f
}

// usesTopic reports whether the command line points at a topic.
func (f *stateFlags) usesTopic(cmd *cobra.Command) bool {
	return f.kafka.given() || cmd.Flags().Changed("topic")
}

func (f *stateFlags) cluster(cmd *cobra.Command) (backup.Cluster, error) {
	options, err := f.kafka.options(cmd)
	cluster := backup.Cluster{Kafka: options, Topic: f.topic, SideTopics: map[string]string{}, IgnoreSeq: f.ignoreSeq}
	for name, topic := range f.sideTopics {
		cluster.SideTopics[name] = *topic
	}
	return cluster, err
}

func (f *stateFlags) fromTopic(cmd *cobra.Command) (*backup.State, error) {
	cluster, err := f.cluster(cmd)
	if err != nil {
		return nil, err
	}
	return adviseOnSeq(backup.FromTopics(cmd.Context(), cluster))
}

func (f *stateFlags) fromRegistry(cmd *cobra.Command) (*backup.State, error) {
	client, err := f.registry.connect()
	if err != nil {
		return nil, err
	}
	return backup.FromRegistry(cmd.Context(), client)
}

func (f *stateFlags) fromFile(cmd *cobra.Command, path string) (*backup.State, error) {
	input := cmd.InOrStdin()
	if path != standardStream {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	return adviseOnSeq(backup.FromLines(input, path, f.ignoreSeq))
}

func adviseOnSeq(state *backup.State, err error) (*backup.State, error) {
	if errors.Is(err, backup.ErrMoved) {
		err = fmt.Errorf("%w; use the original topic, or --ignore-seq to count them all", err)
	}
	return state, err
}

func describeState(state *backup.State) string {
	stats := state.Stats()
	return describeContents(stats.Versions, stats.Subjects, state.Counts())
}

func describeContents(versions, subjects int, counts map[string]int) string {
	return enumerate(terminal.Count(versions, "version")+" of "+terminal.Count(subjects, "subject"), counts)
}

// enumerate continues first with counts by their plurals, as in "…, 1 association and 2 keys".
func enumerate(first string, counts map[string]int) string {
	text := first
	for i, plural := range slices.Sorted(maps.Keys(counts)) {
		separator := ", "
		if i == len(counts)-1 {
			separator = " and "
		}
		text += separator + terminal.Count(counts[plural], strings.TrimSuffix(plural, "s"))
	}
	return text
}

func warnOfLeftOut(cmd *cobra.Command, state *backup.State) {
	for _, unread := range state.Unread {
		warnf(cmd, "left out %s", unread)
	}
	if n := state.Stats().SkippedRecords + state.Void; n > 0 {
		warnf(cmd, "left out %s that a registry ignores too; 'kanon doctor' says why", terminal.Count(n, "record"))
	}
}

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup [flags] [FILE]",
		GroupID: groupOperator,
		Short:   "Write a registry's whole state as JSON Lines",
		Long: `Write the state of a Kanon server or, with --bootstrap-server, of any registry's
schemas topic. FILE is replaced in one step; without it the backup goes to stdout.`,
		Example: `  kanon backup schemas.jsonl
  kanon backup --bootstrap-server kafka:9092 schemas.jsonl`,
		Args: takesArgs(0, 1),
	}
	flags := addStateFlags(cmd, "read the schemas topic on the Kafka cluster at `HOSTS`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		read := flags.fromRegistry
		if flags.usesTopic(cmd) {
			read = flags.fromTopic
		}
		state, err := read(cmd)
		if err != nil {
			return err
		}
		warnOfLeftOut(cmd, state)
		if len(args) == 0 || args[0] == standardStream {
			return state.WriteLines(cmd.OutOrStdout())
		}
		// An empty source may be the very loss that the last backup is for.
		if last, err := os.Stat(args[0]); err == nil && last.Mode().IsRegular() && last.Size() > 0 && state.IsEmpty() {
			return fmt.Errorf("there is nothing to back up, so %s was left as it is", args[0])
		}
		if err := atomicfile.Write(args[0], 0o600, state.WriteLines); err != nil {
			return err
		}
		return printTo(cmd, func(out *terminal.Printer) { out.Printf("Wrote %s to %s.\n", describeState(state), args[0]) })
	}
	return cmd
}
