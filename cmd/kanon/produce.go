package main

import (
	"math/rand/v2"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/cli/console"
)

func init() { commands = append(commands, newProduceCommand) }

func newProduceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "produce --topic TOPIC [flags]",
		GroupID: groupRecords,
		Short:   "Write each line of JSON on standard input to a topic",
		Long: `Write each line of JSON on standard input to a topic, in Avro, Protobuf or JSON Schema.

The schema comes from --property value.schema, value.schema.file or value.schema.id.
It is Avro unless --format says otherwise. Without one, the subject's latest is used.
The flags and properties of Confluent's console producers work as they do there.`,
		Example: `  kanon produce --topic driver-positions --property value.schema.file=position.avsc < positions.jsonl
  kanon produce --topic driver-positions --generate 100
  kanon produce --topic driver-positions --property parse.key=true --property key.serializer=StringSerializer`,
	}
	shared := addConsoleFlags(cmd, "reader", map[string]string{
		"broker-list": "bootstrap-server", "producer-property": "command-property", "producer.config": "command-config",
	})
	var producer console.Producer
	flags := cmd.Flags()
	flags.IntVar(&producer.Samples, "generate", 0, "send `N` valid sample records instead of reading lines")
	flags.Uint64Var(&producer.Seed, "seed", 0, "make the same samples on each run with this `NUMBER`")
	flags.BoolVar(&producer.Sync, "sync", false, "wait for each record to be acknowledged")
	shared.addKafkaProperty(cmd, "compression-codec", "compression.type", "`CODEC`: none, gzip, snappy, lz4 or zstd")
	shared.addKafkaProperty(cmd, "request-required-acks", "acks", "`ACKS` to wait for: 0, 1, or -1 for all (default -1)")
	shared.addKafkaProperty(cmd, "batch-size", "batch.size", "send as soon as this many `BYTES` wait (default 16384)")
	shared.addKafkaProperty(cmd, "timeout", "linger.ms", "send after waiting this many `MILLISECONDS` (default 1000)")
	shared.addKafkaProperty(cmd, "message-send-max-retries", "retries", "retry a record `N` times (default 3)")
	shared.addKafkaProperty(cmd, "retry-backoff-ms", "retry.backoff.ms", "wait this many `MILLISECONDS` before a retry")
	shared.addKafkaProperty(cmd, "request-timeout-ms", "request.timeout.ms", "give a broker this many `MILLISECONDS` to answer")
	shared.addKafkaProperty(cmd, "metadata-expiry-ms", "metadata.max.age.ms", "ask for the topic's leaders again after this many `MILLISECONDS`")
	shared.addKafkaProperty(cmd, "max-block-ms", "max.block.ms", "wait this many `MILLISECONDS` for a new topic (default 15000)")
	shared.addKafkaProperty(cmd, "max-memory-bytes", "buffer.memory", "hold at most this many `BYTES` of unsent records (default 32 MiB)")
	shared.addKafkaProperty(cmd, "max-partition-memory-bytes", "batch.size", "the older name of --batch-size, in `BYTES`")
	shared.addKafkaProperty(cmd, "socket-buffer-size", "send.buffer.bytes", "taken without effect, as the system sizes buffers in `BYTES` itself")
	shared.addClassFlag(cmd, "line-reader", "MessageReader", map[string]string{
		"LineMessageReader": textFormat, "ConsoleProducer$LineMessageReader": textFormat,
	})
	codec := flags.Lookup("compression-codec")
	codec.NoOptDefVal = "gzip"

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		// A flag whose value is optional leaves "--compression-codec lz4" in two parts.
		if codec.Changed && len(args) == 1 {
			err, args = codec.Value.Set(args[0]), nil
		}
		if err != nil || len(args) > 0 || shared.topic == "" {
			return usageErrorf("usage: %s", cmd.UseLine())
		}
		if flags.Changed("generate") && producer.Samples < 1 {
			return usageErrorf("--generate must be at least 1")
		}
		if !flags.Changed("seed") {
			producer.Seed = rand.Uint64()
		}
		if producer.Config, err = shared.config(cmd); err != nil {
			return err
		}
		producer.Input = cmd.InOrStdin()
		return producer.Run(cmd.Context())
	}
	return cmd
}
