package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/cli/console"
)

func init() { commands = append(commands, newConsumeCommand) }

func newConsumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "consume --topic TOPIC [flags]",
		GroupID: groupRecords,
		Short:   "Print a topic's records as lines of JSON",
		Long: `Print a topic's records as lines of JSON, whether they are Avro, Protobuf or JSON Schema.

The flags and properties of Confluent's console consumers work as they do there.`,
		Example: `  kanon consume --topic driver-positions --from-beginning
  kanon consume --topic rides --group audit --readable --max-messages 10
  kanon consume --topic rides --from-beginning --filter 'message.passengers > 1'
  kanon consume --topic rides --property print.key=true --key-deserializer StringDeserializer`,
		Args: takesArgs(0, 0),
	}
	shared := addConsoleFlags(cmd, "formatter", map[string]string{
		"whitelist": "include", "consumer-property": "command-property", "consumer.config": "command-config",
	})
	var consumer console.Consumer
	flags := cmd.Flags()
	flags.StringVar(&consumer.Include, "include", "", "read every topic whose whole name matches this `REGEXP`")
	flags.StringVar(&consumer.Filter, "filter", "", "print only the records for which this CEL `EXPRESSION` holds; the value is called message")
	flags.Int32Var(&consumer.Partition, "partition", -1, "read only partition `N`")
	flags.StringVar(&consumer.Offset, "offset", "", "start there at this `OFFSET`: a number, earliest or latest")
	flags.IntVar(&consumer.MaxRecords, "max-messages", -1, "stop after `N` records")
	flags.BoolVar(&consumer.SkipBad, "skip-message-on-error", false, "warn of a record that cannot be read, and go on")
	idle := flags.Int32("timeout-ms", -1, "stop after this many `MILLISECONDS` without a record")
	fromBeginning := flags.Bool("from-beginning", false, "start at the oldest record, unless the group has an offset")
	for _, name := range []string{"key", "value"} {
		flags.String(name+"-deserializer", "", "`CLASS` for a "+name+" without a schema, such as StringDeserializer")
	}
	shared.addKafkaProperty(cmd, "group", "group.id", "join this consumer `GROUP` and commit offsets")
	shared.addKafkaProperty(cmd, "isolation-level", "isolation.level", "`LEVEL`: read_uncommitted (default) or read_committed")
	shared.addClassFlag(cmd, "formatter", "MessageFormatter", map[string]string{
		"DefaultMessageFormatter": textFormat, "LoggingMessageFormatter": textFormat, "NoOpMessageFormatter": silentFormat,
	})
	systest := flags.Bool("enable-systest-events", false, "taken without effect; it is for Kafka's own system tests")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkConsumeFlags(cmd, consumer); err != nil {
			return err
		}
		if consumer.Config, err = shared.config(cmd); err != nil {
			return err
		}
		if *fromBeginning {
			consumer.Kafka["auto.offset.reset"] = "earliest"
		}
		for _, name := range []string{"key", "value"} {
			if flag := cmd.Flag(name + "-deserializer"); flag.Changed {
				consumer.Properties[name+".deserializer"] = flag.Value.String()
			}
		}
		consumer.Output, consumer.Idle = cmd.OutOrStdout(), time.Duration(*idle)*time.Millisecond
		if shared.format == silentFormat {
			consumer.Output = io.Discard
		}
		if *systest {
			warnf(cmd, "--enable-systest-events has no effect")
		}
		return runConsumer(cmd, consumer)
	}
	return cmd
}

// statusClosedPipe is the exit status that a shell shows for a program ended by SIGPIPE.
const statusClosedPipe = 141

func runConsumer(cmd *cobra.Command, consumer console.Consumer) error {
	// If a closed pipe killed the program, its group would lose the commit, and would hold
	// up the next consumer until the session had timed out.
	signal.Ignore(syscall.SIGPIPE)
	count, err := consumer.Run(cmd.Context())
	if _, isFile := errors.AsType[*fs.PathError](err); isFile && errors.Is(err, syscall.EPIPE) {
		return &exitError{status: statusClosedPipe}
	}
	if err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "Processed a total of %d messages\n", count)
	}
	return err
}

func checkConsumeFlags(cmd *cobra.Command, consumer console.Consumer) error {
	given := cmd.Flags().Changed
	for _, pair := range [][2]string{{"topic", "include"}, {"partition", "include"}, {"group", "partition"}, {"from-beginning", "offset"}} {
		if given(pair[0]) && given(pair[1]) {
			return usageErrorf("--%s and --%s exclude each other", pair[0], pair[1])
		}
	}
	switch {
	case cmd.Flag("topic").Value.String() == "" && consumer.Include == "":
		return usageErrorf("give --topic or --include")
	case given("offset") && !given("partition"):
		return usageErrorf("--offset needs --partition")
	case given("partition") && consumer.Partition < 0:
		return usageErrorf("--partition cannot be negative")
	default:
		return nil
	}
}
