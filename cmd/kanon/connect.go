package main

import (
	"cmp"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/kafkaconf"
	"github.com/kanon/kanon/internal/remote"
)

// Where the tools look when they are told nothing.
const (
	localRegistry = "http://localhost:8081"
	localBroker   = "localhost:9092"
)

// registryTimeout bounds one request of a tool, which may be for a whole backup.
const registryTimeout = 5 * time.Minute

// envFlag is a string flag that KANON_<NAME> stands in for. The variable is not
// the flag's default, as the help text would then show secrets.
type envFlag struct{ name, given string }

func (f *envFlag) register(cmd *cobra.Command, name, usage string) {
	f.name = name
	cmd.PersistentFlags().StringVar(&f.given, name, "", usage+" [$"+f.variable()+"]")
}

func (f *envFlag) variable() string {
	return "KANON_" + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
}

func (f *envFlag) value() string { return cmp.Or(f.given, os.Getenv(f.variable())) }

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
	address := cmp.Or(f.url.value(), f.fallback)
	if address == "" {
		return nil, usageErrorf("--%s is required", f.url.name)
	}
	tlsConfig, err := kafkaconf.TLS(map[string]string{
		"ssl.ca.location":          f.ca.value(),
		"ssl.certificate.location": f.cert.value(),
		"ssl.key.location":         f.key.value(),
	})
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = tlsConfig, remote.Parallelism
	options := []sr.ClientOpt{
		sr.URLs(strings.Split(address, ",")...),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: registryTimeout}),
		sr.UserAgent("kanon"),
		sr.BearerToken(f.token.value()),
	}
	if auth := f.auth.value(); auth != "" {
		user, password, ok := strings.Cut(auth, ":")
		if !ok || f.token.value() != "" {
			return nil, usageErrorf("give either --%s as USER:PASSWORD, or --%s", f.auth.name, f.token.name)
		}
		options = append(options, sr.BasicAuth(user, password))
	}
	api, err := sr.NewClient(options...)
	return remote.New(api, address), err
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

// options returns what a client needs to connect, and warns of properties that
// have no effect.
func (f *kafkaFlags) options(cmd *cobra.Command) ([]kgo.Opt, error) {
	props := map[string]string{}
	if path := f.config.value(); path != "" {
		var err error
		if props, err = kafkaconf.ReadFile(path); err != nil {
			return nil, err
		}
	}
	props["bootstrap.servers"] = cmp.Or(f.servers.value(), props["bootstrap.servers"], localBroker)
	options, unused, err := kafkaconf.Options(props)
	if len(unused) > 0 {
		warnf(cmd, "these properties have no effect: %s", strings.Join(unused, ", "))
	}
	return options, err
}
