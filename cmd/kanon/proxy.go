package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/cli/console"
	"github.com/kanon/kanon/internal/cli/registryconf"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
)

func init() { commands = append(commands, newProxyCommand) }

// proxyLatestTTL is how long the proxy alone uses a subject's latest version before it asks again.
const proxyLatestTTL = 5 * time.Second

// proxyFlags are those that `kanon proxy` and `kanon serve` share.
type proxyFlags struct {
	config server.ProxyConfig
	// path names a kafka-rest.properties, and file is what it says.
	path string
	file registryconf.ProxySettings
}

// add names the flags that `kanon serve` has for the registry too with a prefix.
func (p *proxyFlags) add(flags *pflag.FlagSet, prefix, listen, listenUsage string) {
	flags.StringVar(&p.config.Listen, prefix+"listen", listen, listenUsage)
	flags.StringVar(&p.path, prefix+"config", "", "Confluent's kafka-rest.properties `FILE`; flags win over it")
	flags.StringVar(&p.config.AdvertiseURL, prefix+"advertise-url", "", "`URL` of this node's proxy, for the base_uri of consumer instances (default: each request's host)")
	flags.IntVar(&p.config.MaxInstances, "proxy-max-instances", server.DefaultProxyInstances, "limit on the proxy's consumer instances")
	flags.IntVar(&p.config.MaxStreams, "proxy-max-streams", server.DefaultProxyStreams, "limit on the proxy's open streams of records")
	flags.Int64Var(&p.config.MaxBufferedBytes, "proxy-max-buffered-bytes", server.DefaultProxyBufferedBytes, "limit on the records that wait in the proxy, in each direction")
}

// readFile fills in what the flags have left open.
func (p *proxyFlags) readFile(listenGiven bool) (err error) {
	if p.path == "" {
		return nil
	}
	if p.file, err = registryconf.ReadProxy(p.path); err != nil {
		return err
	}
	if !listenGiven {
		p.config.Listen = p.file.Listen
	}
	p.config.AdvertiseURL, p.config.Properties = cmp.Or(p.config.AdvertiseURL, p.file.AdvertiseURL), p.file.Others
	return nil
}

// resolveProxy turns the proxy of `kanon serve` on, if a flag asks for it. It shares
// the registry's TLS and its way to Kafka, so a file's own settings for those are refused.
func (f *serveFlags) resolveProxy() error {
	p := &f.proxy
	if err := p.readFile(p.config.Listen != ""); err != nil || p.config.Listen == "" {
		return err
	}
	if p.file.TLS {
		return fmt.Errorf("%s has an HTTPS listener of its own, and here every listener has the registry's TLS settings; use 'kanon proxy', or remove it", p.path)
	}
	for _, connection := range []map[string]string{p.file.Admin, p.file.Producer, p.file.Consumer} {
		if protocol := connection["security.protocol"]; protocol != "" && !strings.EqualFold(protocol, "PLAINTEXT") {
			return fmt.Errorf("%s gives the proxy a Kafka identity of its own, and here it would have the registry's; use 'kanon proxy', or remove security.protocol", p.path)
		}
	}
	if p.file.Admin["bootstrap.servers"] != "" {
		f.ignored = append(f.ignored, "bootstrap.servers of the proxy")
	}
	f.ignored, f.config.Proxy = append(f.ignored, p.file.Ignored...), &p.config
	return nil
}

func newProxyCommand() *cobra.Command {
	var f serverFlags
	var p proxyFlags
	var kafka *kafkaFlags
	var registry *registryFlags
	cmd := &cobra.Command{
		Use:     "proxy",
		GroupID: groupServers,
		Short:   "Run the REST Proxy alone",
		Long: "Produce and consume records over HTTP, with the API of Confluent's REST Proxy, on any Kafka cluster\n" +
			"and any registry. Every flag can also be set as KANON_<FLAG> in the environment.",
		Example: "  kanon proxy --bootstrap-server kafka:9092 --registry http://registry:8081\n" +
			"  kanon proxy --config kafka-rest.properties",
		Args: takesArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := p.resolve(cmd, &f, kafka, registry)
			if err != nil {
				return &exitError{statusUsage, err}
			}
			return runUntilStopped(cmd, func() (*server.Server, error) { return server.StartProxy(f.config, client) },
				func(running *server.Server) string { return "Kanon's proxy is ready.\n" + describeProxy(running) })
		},
	}
	p.add(cmd.Flags(), "", server.DefaultProxyListen, "`ADDRESS` of the HTTP API")
	f.addHTTP(cmd.Flags())
	f.addSecurity(cmd.Flags())
	f.addKMS(cmd.Flags())
	cmd.Flags().StringVar(&f.config.Topic, "schemas-topic", server.DefaultTopic, "`NAME` of the registry's topic, which the proxy will not change")
	cmd.Flags().StringVar(&f.config.Keys.Topic, "keys-topic", server.DefaultKeysTopic, "`NAME` of the key registry's topic, which the proxy will not change")
	kafka, registry = addKafkaFlags(cmd, kafkaUsage), addRegistryFlags(cmd)
	return cmd
}

func describeProxy(running *server.Server) string {
	if running.ProxyURL() == "" {
		return ""
	}
	return "  Proxy     " + running.ProxyURL() + "\n"
}

// resolve completes the config of the proxy alone, and returns its registry's client, or nil for none.
func (p *proxyFlags) resolve(cmd *cobra.Command, f *serverFlags, kafka *kafkaFlags, registry *registryFlags) (*serde.Client, error) {
	flags := cmd.LocalNonPersistentFlags()
	if err := setFromEnvironment(flags); err != nil {
		return nil, err
	}
	if err := p.readFile(flags.Changed("listen")); err != nil {
		return nil, err
	}
	if p.file.TLS {
		f.config.TLS = func() (*tls.Config, error) { return registryconf.ListenerTLS(p.path) }
	}
	if err := cmp.Or(f.complete(cmd.ErrOrStderr()), requirePositive(cmd.Flags())); err != nil {
		return nil, err
	}
	if len(p.file.Ignored) > 0 {
		f.config.Logger.Warn("these settings have no effect", "settings", strings.Join(p.file.Ignored, ", "))
	}

	f.config.Kafka, f.config.Proxy = new(server.KafkaConfig), &p.config
	var errs [3]error
	f.config.Kafka.Client, errs[0] = kafka.optionsOver(cmd, p.file.Admin)
	p.config.Producer, errs[1] = kafka.optionsOver(cmd, p.file.Producer)
	p.config.Consumer, errs[2] = kafka.optionsOver(cmd, p.file.Consumer)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return p.registryClient(registry)
}

// registryClient follows the flags if any of them is set, and else the file.
func (p *proxyFlags) registryClient(flags *registryFlags) (*serde.Client, error) {
	const urlName = "schema.registry.url"
	file := properties.New(p.config.Properties)
	_, url, named := file.Lookup(urlName)
	switch {
	case !named || cmp.Or(flags.auth.value(), flags.token.value(), flags.ca.value(), flags.cert.value()) != "":
		flags.fallback, p.config.Properties = cmp.Or(url, flags.fallback), file.Unread()
		return flags.client(serde.LatestTTL(proxyLatestTTL))
	case cmp.Or(flags.url.value(), url) == "":
		p.config.Properties = file.Unread()
		return nil, nil
	}
	values := map[string]string{"latest.cache.ttl.sec": fmt.Sprint(proxyLatestTTL.Seconds())}
	maps.Copy(values, p.config.Properties)
	values[urlName] = cmp.Or(flags.url.value(), url)
	file = properties.New(values)
	client, err := console.NewRegistryClient(file, p.file.Admin)
	p.config.Properties = file.Unread()
	return client, err
}
