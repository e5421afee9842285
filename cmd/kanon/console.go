package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kanon/kanon/internal/base/buildinfo"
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
	registry             *registryFlags
	kafka                *kafkaFlags
	topic, format, class string
	// classes maps the Java classes that the tool may be told to use to values of --format.
	classes                     map[string]string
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
	cmd.Annotations, cmd.Version = map[string]string{javaFlags: "true"}, buildinfo.Version()
	flags := cmd.Flags()
	flags.StringVar(&f.topic, "topic", "", "the `TOPIC`")
	flags.StringVar(&f.format, "format", "", "avro, protobuf or json (default: that of the registered schema)")
	flags.BoolVar(&f.readable, "readable", false, "plain Avro unions, dates and decimals")
	flags.StringArrayVar(&f.properties, "property", nil, "`NAME=VALUE` for schemas, lines and the registry; repeatable")
	flags.StringVar(&f.propertyFile, tool+"-config", "", "`FILE` of such properties")
	flags.StringArrayVar(&f.kafkaProperties, "command-property", nil, "`NAME=VALUE` for the Kafka client; repeatable")
	return f
}

// The formats of Kafka's own readers and formatters, which use no schema.
const (
	textFormat   = "text"
	silentFormat = "silent"
)

// addClassFlag adds the flag by which Kafka's tools are told their format. The
// suffix ends the names of Confluent's classes, and stock holds Kafka's own.
func (f *consoleFlags) addClassFlag(cmd *cobra.Command, flag, suffix string, stock map[string]string) {
	f.classes = map[string]string{"Avro" + suffix: "avro", "Protobuf" + suffix: "protobuf", "JsonSchema" + suffix: "json"}
	maps.Copy(f.classes, stock)
	cmd.Flags().StringVar(&f.class, flag, "", "the format as a Java `CLASS`, such as Avro"+suffix)
}

// readFormat lets a class win over --format, which a link always gives.
func (f *consoleFlags) readFormat(config *console.Config) error {
	var known bool
	config.Type, known = consoleFormats[strings.ToLower(f.format)]
	if !known {
		return usageErrorf("--format must be avro, protobuf or json, not %q", f.format)
	}
	if f.class == "" {
		return nil
	}
	f.format, known = f.classes[f.class[strings.LastIndexByte(f.class, '.')+1:]]
	if !known {
		return usageErrorf("Kanon cannot run the Java class %s; it stands in for %s", f.class, strings.Join(slices.Sorted(maps.Keys(f.classes)), ", "))
	}
	config.Type, config.Plain = consoleFormats[f.format], f.format == textFormat || f.format == silentFormat
	return nil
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
	err := f.readFormat(&config)
	if err != nil {
		return config, err
	}
	if config.Properties, err = readConsoleProperties(f.propertyFile, f.properties); err != nil {
		return config, err
	}
	if config.Kafka, err = readConsoleProperties(f.kafka.config.value(), f.kafkaProperties); err != nil {
		return config, err
	}
	// Of two flags for one property, the first in the alphabet wins.
	for _, flag := range slices.Backward(slices.Sorted(maps.Keys(f.propertyOfFlag))) {
		if cmd.Flags().Changed(flag) {
			config.Kafka[f.propertyOfFlag[flag]] = cmd.Flag(flag).Value.String()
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
