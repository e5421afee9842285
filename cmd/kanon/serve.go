package main

import (
	"fmt"
	"net/http"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/cli/registryconf"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/schemas"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func init() { commands = append(commands, newServeCommand) }

type serveFlags struct {
	serverFlags
	kafka server.KafkaConfig
	proxy proxyFlags

	propertiesFile, bootstrapServer, commandConfig string
	level                                          string
	webhookSecretFile                              string
	history, usage, leaderEligible                 bool
	topicSettings                                  []string

	// file is what the properties file says, and ignored whatever has no effect.
	file    registryconf.Settings
	ignored []string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:     "serve",
		GroupID: groupServers,
		Short:   "Run the registry, with its own broker or on an existing cluster",
		Long: "Run the registry and the bundled Kafka broker, or with --bootstrap-server the registry alone.\n" +
			"Every flag can also be set as KANON_<FLAG> in the environment.",
		Example: "  kanon serve --demo\n" +
			"  kanon serve --bootstrap-server kafka1:9092,kafka2:9092 --listen 0.0.0.0:8081\n" +
			"  kanon serve --config schema-registry.properties",
		Args: takesArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.resolve(cmd.Flags(), cmd.ErrOrStderr()); err != nil {
				return &exitError{statusUsage, err}
			}
			return runUntilStopped(cmd, func() (*server.Server, error) { return server.Start(cmd.Context(), f.config) }, f.describe)
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func (f *serveFlags) describe(running *server.Server) string {
	log := fmt.Sprintf("  Kafka     %s\n", f.bootstrapServer)
	if f.config.Kafka == nil {
		log = f.describeBroker(running)
	}
	return fmt.Sprintf("Kanon is ready.\n  Registry  %[1]s\n  Web       %[1]s/ui/\n%s%s", running.URL(), describeProxy(running), log)
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	config, limits := &f.config, schemas.Limits{}.WithDefaults()
	flags.StringVar(&config.Listen, "listen", server.DefaultListen, "`ADDRESS` of the HTTP API")
	flags.BoolVar(&config.Demo, "demo", false, "load example schemas and records")
	flags.StringVar(&config.PathPrefix, "path-prefix", "", "`PATH` under which a reverse proxy shows the API and the pages")
	flags.StringVar(&f.propertiesFile, "config", "", "Confluent's schema-registry.properties `FILE`; flags win over it")
	flags.StringVar(&f.level, "compatibility", string(compat.Backward), "`LEVEL` where no config gives one")
	f.addHTTP(flags)
	f.serverFlags.add(flags)
	f.proxy.add(flags, "proxy-", "", "`ADDRESS` of the REST Proxy, such as "+server.DefaultProxyListen+" (default: none)")

	flags.StringVar(&f.bootstrapServer, "bootstrap-server", "", "`HOSTS` of an existing cluster, in place of the bundled one")
	flags.StringVar(&f.commandConfig, "command-config", "", "properties `FILE` with the Kafka client's TLS and SASL settings")
	flags.StringVar(&f.kafka.AdvertiseURL, "advertise-url", "", "`URL` at which other nodes reach this one (default: from --listen)")
	flags.StringVar(&f.kafka.Group, "group", server.DefaultGroup, "Kafka `GROUP` in which nodes elect their leader")
	flags.BoolVar(&f.leaderEligible, "leader-eligible", true, "let this node lead")
	flags.BoolVar(&f.kafka.Unfenced, "unfenced", false, "write without transactions; a deposed leader can then overwrite a record")
	flags.DurationVar(&f.kafka.SessionTimeout, "session-timeout", server.DefaultSessionTimeout, "silence after which a node leaves the group")
	flags.DurationVar(&f.kafka.HeartbeatInterval, "heartbeat-interval", 0, "time between a node's heartbeats (default: 3/10 of the timeout)")
	flags.IntVar(&f.kafka.ReplicationFactor, "replication-factor", 0, "replicas of a new schemas topic (default: 3, or all brokers if fewer)")

	flags.StringVar(&config.Topic, "topic", server.DefaultTopic, "`NAME` of the schemas topic")
	flags.StringArrayVar(&f.topicSettings, "topic-setting", nil, "a setting of the schemas topic, as `NAME=VALUE`; repeatable")
	flags.DurationVar(&config.WriteTimeout, "write-timeout", 0,
		fmt.Sprintf("limit on one write to the schemas topic (default: %v, or a minute with the bundled broker)", server.DefaultWriteTimeout))
	flags.BoolVar(&config.Registry.IgnoreSeq, "ignore-seq", false, "apply Redpanda's records whatever their offset, for a copied topic")
	flags.IntVar(&config.IncompatibleCode, "incompatible-error-code", http.StatusConflict, "error_code of an incompatible schema: 409, or 40901 as from Confluent 8.1.2")
	flags.BoolVar(&config.LegacyAnswers, "legacy-answers", false, "leave out the fields that Confluent added in 8.0, for Java clients before 6.0.3")

	flags.StringVar(&config.Keys.Topic, "keys-topic", server.DefaultKeysTopic, "`NAME` of the topic of encryption keys")
	f.addKMS(flags)
	flags.IntVar(&config.Keys.MaxKeys, "max-keys", server.DefaultMaxKeys, "limit on key-encryption keys, and on data keys")

	flags.BoolVar(&f.history, "history", true, "record who changed what, for 'kanon history', the feed of events and webhooks")
	flags.BoolVar(&f.usage, "usage", true, "note who last fetched and registered each version, for 'kanon usage'")
	flags.IntVar(&config.History.Limit, "history-limit", server.DefaultHistoryLimit, "limit on the changes that are kept")
	flags.StringArrayVar(&config.History.Webhooks, "webhook", nil, "`URL` to which each change is sent; repeatable")
	flags.StringVar(&f.webhookSecretFile, "webhook-secret-file", "", "`FILE` with the secret that signs webhooks, or one on each line")

	flags.IntVar(&config.Registry.MaxSchemaBytes, "max-schema-bytes", registry.DefaultMaxSchemaBytes, "limit on a schema's text")
	flags.IntVar(&config.Registry.MaxQueuedWrites, "max-queued-writes", registry.DefaultMaxQueuedWrites, "limit on writes that wait; further ones get 503")
	flags.IntVar(&config.Registry.Limits.SchemaDepth, "max-schema-depth", limits.SchemaDepth, "limit on nesting in a schema")
	flags.IntVar(&config.Registry.Limits.References, "max-references", limits.References, "limit on the schemas reached from one")
	flags.IntVar(&config.Registry.Limits.SchemaParts, "max-schema-parts", limits.SchemaParts, "limit on the parts of a schema with all its references")
	flags.IntVar(&config.Registry.MaxParseMemory, "max-parse-memory", registry.DefaultMaxParseMemory, "limit on the bytes of memory for all parses under way; further ones wait")
	flags.IntVar(&config.Registry.Limits.RecordDepth, "max-record-depth", limits.RecordDepth, "limit on nesting in a record")
	flags.IntVar(&config.Registry.Limits.RecordBytes, "max-record-memory", limits.RecordBytes, "limit on the bytes of memory to decode one record")
}
