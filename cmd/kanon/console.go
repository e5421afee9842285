package main

import (
	"cmp"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kanon/kanon/internal/cli/console"
	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/schemas"
)

// consoleFormats maps the values of --format to schema types.
var consoleFormats = map[string]schemas.Type{
	"": "", "avro": schemas.Avro, "protobuf": schemas.Protobuf, "json": schemas.JSON, "json-schema": schemas.JSON,
}

// consoleFlags are those that produce and consume share.
type consoleFlags struct {
	registry                    *registryFlags
	kafka                       *kafkaFlags
	topic, format               string
	readable                    bool
	propertyFile                string
	properties, kafkaProperties []string
	// propertyOfFlag maps each flag that stands for a Kafka property to its name.
	propertyOfFlag map[string]string
}

// addConsoleFlags also accepts Kafka's other spellings, which aliases maps to
// flags. The tool is "reader" or "formatter", as Kafka's flags call it.
func addConsoleFlags(cmd *cobra.Command, tool string, aliases map[string]string) *consoleFlags {
	aliases[tool+"-property"] = "property"
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})
	f := &consoleFlags{registry: addRegistryFlags(cmd), kafka: addKafkaFlags(cmd, kafkaUsage), propertyOfFlag: map[string]string{}}
	flags := cmd.Flags()
	flags.StringVar(&f.topic, "topic", "", "the `TOPIC`")
	flags.StringVar(&f.format, "format", "", "avro, protobuf or json (default: that of the registered schema)")
	flags.BoolVar(&f.readable, "readable", false, "plain Avro unions, dates and decimals")
	flags.StringArrayVar(&f.properties, "property", nil, "`NAME=VALUE` for schemas, lines and the registry; repeatable")
	flags.StringVar(&f.propertyFile, tool+"-config", "", "`FILE` of such properties")
	flags.StringArrayVar(&f.kafkaProperties, "command-property", nil, "`NAME=VALUE` for the Kafka client; repeatable")
	return f
}

// addKafkaProperty adds a flag that sets one property of the Kafka client.
func (f *consoleFlags) addKafkaProperty(cmd *cobra.Command, flag, property, usage string) {
	cmd.Flags().String(flag, "", usage)
	f.propertyOfFlag[flag] = property
}

// config merges the sources of each setting: a flag wins over a property, that
// over a file, and that over the environment.
func (f *consoleFlags) config(cmd *cobra.Command) (console.Config, error) {
	config := console.Config{Topic: f.topic, Readable: f.readable}
	config.Warn = func(format string, args ...any) { warnf(cmd, format, args...) }
	var known bool
	if config.Type, known = consoleFormats[strings.ToLower(f.format)]; !known {
		return config, usageErrorf("--format must be avro, protobuf or json, not %q", f.format)
	}
	var err error
	if config.Properties, err = readConsoleProperties(f.propertyFile, f.properties); err != nil {
		return config, err
	}
	if config.Kafka, err = readConsoleProperties(f.kafka.config.value(), f.kafkaProperties); err != nil {
		return config, err
	}
	for flag, property := range f.propertyOfFlag {
		if cmd.Flags().Changed(flag) {
			config.Kafka[property] = cmd.Flag(flag).Value.String()
		}
	}
	f.kafka.servers.setProperty(config.Kafka, "bootstrap.servers", localBroker)
	f.registry.url.setProperty(config.Properties, "schema.registry.url", localRegistry)
	f.registry.ca.setProperty(config.Properties, "schema.registry.ssl.ca.location", "")
	f.registry.cert.setProperty(config.Properties, "schema.registry.ssl.certificate.location", "")
	f.registry.key.setProperty(config.Properties, "schema.registry.ssl.key.location", "")
	return config, f.setCredentials(config.Properties)
}

// setCredentials takes the registry's credentials from one source only: the flags,
// or else the properties, or else the environment.
func (f *consoleFlags) setCredentials(properties map[string]string) error {
	flagged := f.registry.auth.given != "" || f.registry.token.given != ""
	for name := range properties {
		switch strings.TrimPrefix(name, "schema.registry.") {
		case "basic.auth.user.info", "basic.auth.credentials.source", "bearer.auth.token", "bearer.auth.credentials.source":
			if !flagged {
				return nil
			}
			delete(properties, name)
		}
	}
	auth, token, err := f.registry.credentials()
	auth.setProperty(properties, "basic.auth.user.info", "")
	token.setProperty(properties, "bearer.auth.token", "")
	return err
}

func (f *envFlag) setProperty(properties map[string]string, name, fallback string) {
	if value := cmp.Or(f.given, properties[name], f.value(), fallback); value != "" {
		properties[name] = value
	}
}

func readConsoleProperties(file string, pairs []string) (map[string]string, error) {
	properties := map[string]string{}
	if file != "" {
		read, err := kafkaconf.ReadFile(file)
		if err != nil {
			return nil, err
		}
		maps.Copy(properties, read)
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usageErrorf("the property %q needs a value, as in NAME=VALUE", pair)
		}
		properties[strings.TrimSpace(name)] = value
	}
	return properties, nil
}
