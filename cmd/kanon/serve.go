package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/kafkaconf"
	"github.com/kanon/kanon/internal/registryconf"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/schemas"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
)

func init() { commands = append(commands, newServeCommand) }

// serveGCPercent is below Go's 100 because most of a large registry's heap is
// schema text, which costs the collector little and would otherwise be doubled.
const serveGCPercent = 70

type serveFlags struct {
	serverFlags
	kafka server.KafkaConfig

	propertiesFile, bootstrapServer, commandConfig string
	level                                          string
	leaderEligible                                 bool
	topicSettings                                  []string

	// clientProperties and ignored come from the properties file.
	clientProperties map[string]string
	ignored          []string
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
			if err := f.resolve(cmd); err != nil {
				return err
			}
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(serveGCPercent)
			}
			running, err := server.Start(cmd.Context(), f.config)
			if err != nil {
				return err
			}
			log := fmt.Sprintf("  Kafka     %s\n", f.bootstrapServer)
			if f.config.Kafka == nil {
				log = describeBroker(running, &f.config)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Kanon is ready.\n  Registry  %[1]s\n  Web       %[1]s/ui/\n%s", running.URL(), log)
			return runUntilStopped(cmd, running)
		},
	}
	f.add(cmd.Flags())
	return cmd
}

func describeBroker(running *server.Server, config *server.Config) string {
	dir, err := filepath.Abs(config.Broker.Dir)
	if err != nil {
		dir = config.Broker.Dir
	}
	return fmt.Sprintf("  Broker    %s\n  Data      %s\n", running.BrokerAddr(), dir)
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	config, limits := &f.config, schemas.Limits{}.WithDefaults()
	flags.StringVar(&config.Listen, "listen", server.DefaultListen, "`ADDRESS` of the HTTP API")
	flags.BoolVar(&config.Demo, "demo", false, "load example schemas and records")
	flags.StringSliceVar(&config.AllowedHosts, "allowed-hosts", nil, "further Host `NAMES` for a loopback listener without access control")
	flags.StringVar(&f.propertiesFile, "config", "", "Confluent's schema-registry.properties `FILE`; flags win over it")
	flags.StringVar(&f.level, "compatibility", string(compat.Backward), "`LEVEL` where no config gives one")
	f.serverFlags.add(flags)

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
	flags.DurationVar(&config.WriteTimeout, "write-timeout", server.DefaultWriteTimeout, "limit on one write to the schemas topic")
	flags.BoolVar(&config.Registry.IgnoreSeq, "ignore-seq", false, "apply Redpanda's records whatever their offset, for a copied topic")
	flags.IntVar(&config.IncompatibleCode, "incompatible-error-code", http.StatusConflict, "error_code of an incompatible schema: 409, or 40901 as from Confluent 8.1.2")
	flags.BoolVar(&config.LegacyAnswers, "legacy-answers", false, "leave out the fields that Confluent added in 8.0, for Java clients before 6.0.3")

	flags.Int64Var(&config.MaxRequestBytes, "max-request-bytes", server.DefaultMaxRequestBytes, "limit on an HTTP request's body")
	flags.IntVar(&config.Registry.MaxSchemaBytes, "max-schema-bytes", registry.DefaultMaxSchemaBytes, "limit on a schema's text")
	flags.IntVar(&config.Registry.MaxQueuedWrites, "max-queued-writes", registry.DefaultMaxQueuedWrites, "limit on writes that wait; further ones get 503")
	flags.IntVar(&config.Registry.Limits.SchemaDepth, "max-schema-depth", limits.SchemaDepth, "limit on nesting in a schema")
	flags.IntVar(&config.Registry.Limits.References, "max-references", limits.References, "limit on the schemas reached from one")
	flags.IntVar(&config.Registry.Limits.RecordDepth, "max-record-depth", limits.RecordDepth, "limit on nesting in a record")
	flags.IntVar(&config.Registry.Limits.RecordBytes, "max-record-memory", limits.RecordBytes, "limit on the bytes of memory to decode one record")
}

// resolve completes the config. The command line wins over the environment, and
// that over the properties file.
func (f *serveFlags) resolve(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	if err := setFromEnvironment(flags); err != nil {
		return err
	}
	if err := f.readProperties(flags); err != nil {
		return err
	}
	if err := f.complete(cmd.ErrOrStderr()); err != nil {
		return err
	}
	flags.Visit(func(flag *pflag.Flag) {
		if value := flag.Value.String(); strings.HasPrefix(flag.Name, "max-") && (value == "0" || value[0] == '-') {
			err = fmt.Errorf("--%s must be positive", flag.Name)
		}
	})
	if code := f.config.IncompatibleCode; code != http.StatusConflict && code != registry.CodeIncompatible {
		err = errors.New("--incompatible-error-code must be 409 or 40901")
	}
	if err != nil {
		return err
	}
	if f.config.Registry.DefaultLevel, err = compat.ParseLevel(f.level); err != nil {
		return fmt.Errorf("--compatibility: %w", err)
	}
	if f.config.TopicSettings, err = parseSettings("--topic-setting", f.topicSettings); err != nil {
		return err
	}
	if f.bootstrapServer != "" {
		err = f.useCluster()
	}
	if len(f.ignored) > 0 {
		f.config.Logger.Warn("these settings have no effect", "settings", strings.Join(f.ignored, ", "))
	}
	return err
}

func (f *serveFlags) readProperties(flags *pflag.FlagSet) error {
	if f.propertiesFile == "" {
		return nil
	}
	values, clientProperties, ignored, err := registryconf.Read(f.propertiesFile)
	if err != nil {
		return err
	}
	f.clientProperties, f.ignored = clientProperties, ignored
	for name, value := range values {
		if flags.Changed(name) {
			continue
		}
		if err := flags.Set(name, value); err != nil {
			return fmt.Errorf("%s: %w", f.propertiesFile, err)
		}
	}
	load := func() (*tls.Config, error) { return registryconf.ListenerTLS(f.propertiesFile) }
	settings, err := load()
	if settings != nil {
		f.config.TLS = load
	}
	return err
}

func (f *serveFlags) useCluster() error {
	properties := map[string]string{}
	maps.Copy(properties, f.clientProperties)
	if f.commandConfig != "" {
		own, err := kafkaconf.ReadFile(f.commandConfig)
		if err != nil {
			return err
		}
		maps.Copy(properties, own)
	}
	options, unused, err := kafkaconf.Options(properties)
	if err != nil {
		return err
	}
	for _, name := range unused {
		if _, named := f.clientProperties[name]; !named {
			f.ignored = append(f.ignored, name)
		}
	}
	f.kafka.Client = append(options, kgo.SeedBrokers(kafkaconf.Servers(f.bootstrapServer)...))
	f.kafka.NeverLead, f.config.Kafka = !f.leaderEligible, &f.kafka
	return nil
}
