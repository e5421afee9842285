package main

import (
	"cmp"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/serde"
)

// Where the tools look when they are told nothing.
const (
	localRegistry = "http://localhost:8081"
	localBroker   = "localhost:9092"
)

// How long a registry may stay silent, and a request to a cluster is repeated.
const (
	registryTimeout = time.Minute
	clusterTimeout  = 10 * time.Second
)

// The retries of a request to a registry. They outlast a rate limit that is
// counted by the second, and a mistyped address still fails within three seconds.
const (
	registryRetries  = 5
	firstRetryWait   = 100 * time.Millisecond
	longestRetryWait = 1500 * time.Millisecond
)

// envFlag is a string flag that KANON_<NAME> stands in for. The variable is not
// the flag's default, as the help text would then show secrets. The zero value is
// a flag that is never set.
type envFlag struct{ name, given string }

func (f *envFlag) register(cmd *cobra.Command, name, usage string) {
	f.name = name
	cmd.PersistentFlags().StringVar(&f.given, name, "", usage+" [$"+variableOf(name)+"]")
}

// variableOf names the environment variable that stands in for a flag.
func variableOf(flag string) string {
	return "KANON_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func (f *envFlag) value() string {
	if f.name == "" {
		return ""
	}
	return cmp.Or(f.given, os.Getenv(variableOf(f.name)))
}

// registryFlags say how to reach one registry.
type registryFlags struct {
	url, auth, token, ca, cert, key envFlag
	fallback                        string
}

// addRegistryFlags gives cmd and its subcommands --registry and its companions.
func addRegistryFlags(cmd *cobra.Command) *registryFlags {
	flags := addNamedRegistryFlags(cmd, "registry", "the registry's `URL` (default "+localRegistry+")")
	flags.fallback = localRegistry
	return flags
}

// addNamedRegistryFlags does the same under another name, with no default.
func addNamedRegistryFlags(cmd *cobra.Command, name, usage string) *registryFlags {
	f := &registryFlags{}
	f.url.register(cmd, name, usage)
	f.auth.register(cmd, name+"-auth", "`USER:PASSWORD` for basic authentication")
	f.token.register(cmd, name+"-token", "a bearer `TOKEN`")
	f.ca.register(cmd, name+"-ca", "PEM `FILE` of the authorities to trust")
	f.cert.register(cmd, name+"-cert", "PEM `FILE` of a client certificate")
	f.key.register(cmd, name+"-key", "PEM `FILE` of that certificate's key")
	return f
}

func (f *registryFlags) connect() (*remote.Client, error) {
	client, err := f.client(serde.Timeout(registryTimeout), serde.Retries(registryRetries, firstRetryWait, longestRetryWait))
	if err != nil {
		return nil, err
	}
	return remote.New(client), nil
}

// client adds the flags' TLS settings and credentials to options.
func (f *registryFlags) client(options ...serde.ClientOption) (*serde.Client, error) {
	address := cmp.Or(f.url.value(), f.fallback)
	if address == "" {
		return nil, usageErrorf("--%s is required", f.url.name)
	}
	if ca, cert, key := f.ca.value(), f.cert.value(), f.key.value(); cmp.Or(ca, cert, key) != "" {
		config, err := kafkaconf.TLS(map[string]string{"ssl.ca.location": ca, "ssl.certificate.location": cert, "ssl.key.location": key})
		if err != nil {
			return nil, err
		}
		options = append(options, serde.TLS(config))
	}
	auth, token, err := f.credentials()
	if err != nil {
		return nil, err
	}
	if user, password, ok := strings.Cut(auth.value(), ":"); ok {
		options = append(options, serde.BasicAuth(user, password))
	} else if token.value() != "" {
		options = append(options, serde.BearerToken(token.value()))
	}
	client, err := serde.NewClient(address, options...)
	if err != nil {
		return nil, usageErrorf("--%s: %w", f.url.name, err)
	}
	return client, nil
}

// credentials returns the two flags, of which at most one has a value. One kind on
// the command line wins over the other kind in the environment.
func (f *registryFlags) credentials() (auth, token envFlag, err error) {
	auth, token = f.auth, f.token
	switch {
	case auth.given != "" && token.given == "":
		token = envFlag{}
	case token.given != "" && auth.given == "":
		auth = envFlag{}
	}
	if auth.value() != "" && (!strings.Contains(auth.value(), ":") || token.value() != "") {
		err = usageErrorf("give either --%s as USER:PASSWORD, or --%s", f.auth.name, f.token.name)
	}
	return auth, token, err
}

// kafkaFlags say how to reach a Kafka cluster.
type kafkaFlags struct{ servers, config envFlag }

// addKafkaFlags gives cmd and its subcommands --bootstrap-server and --command-config.
func addKafkaFlags(cmd *cobra.Command, usage string) *kafkaFlags {
	f := &kafkaFlags{}
	f.servers.register(cmd, "bootstrap-server", usage)
	f.config.register(cmd, "command-config", "`FILE` of Kafka client properties, for TLS and SASL")
	return f
}

// kafkaUsage describes --bootstrap-server where a command always needs a cluster.
const kafkaUsage = "the Kafka cluster's `HOSTS` (default " + localBroker + ")"

// given reports whether the command line itself names a cluster.
func (f *kafkaFlags) given() bool { return f.servers.given != "" || f.config.given != "" }

// named reports whether the command line or the environment does.
func (f *kafkaFlags) named() bool { return f.servers.value() != "" || f.config.value() != "" }

// connect returns a client that has not dialled yet.
func (f *kafkaFlags) connect(cmd *cobra.Command) (*kgo.Client, error) {
	options, err := f.options(cmd)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(options...)
}

// options returns what a client needs to connect, and warns of properties that
// have no effect.
func (f *kafkaFlags) options(cmd *cobra.Command) ([]kgo.Opt, error) {
	options, err := f.optionsOver(cmd, nil)
	return append(options, kgo.RetryTimeout(clusterTimeout)), err
}

// optionsOver lays the flags over the properties that another file gives.
func (f *kafkaFlags) optionsOver(cmd *cobra.Command, base map[string]string) ([]kgo.Opt, error) {
	props := map[string]string{}
	maps.Copy(props, base)
	if path := f.config.value(); path != "" {
		own, err := kafkaconf.ReadFile(path)
		if err != nil {
			return nil, err
		}
		maps.Copy(props, own)
	}
	props["bootstrap.servers"] = cmp.Or(f.servers.value(), props["bootstrap.servers"], localBroker)
	options, unused, err := kafkaconf.Options(props)
	if len(unused) > 0 {
		warnf(cmd, "these properties have no effect: %s", strings.Join(unused, ", "))
	}
	return options, err
}
