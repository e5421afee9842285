package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/cli/registryconf"
	"github.com/kanon/kanon/internal/client/kafkaconf"
	"github.com/kanon/kanon/registry"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The flags of `kanon serve` that only one set-up heeds.
var (
	bundledFlags = []string{"data-dir", "broker-listen", "broker-advertise", "broker-setting"}
	clusterFlags = []string{"advertise-url", "group", "leader-eligible", "unfenced", "session-timeout", "heartbeat-interval", "replication-factor"}
)

// resolve completes the config. The command line wins over the environment, and
// that over the properties file.
func (f *serveFlags) resolve(flags *pflag.FlagSet, log io.Writer) (err error) {
	// The tools read these variables too, so they may name a cluster that is not meant here.
	var overruled []string
	if slices.ContainsFunc(bundledFlags, flags.Changed) {
		overruled = []string{"bootstrap-server", "command-config"}
	}
	if err := setFromEnvironment(flags, overruled...); err != nil {
		return err
	}
	if err := f.readProperties(flags); err != nil {
		return err
	}
	if err := cmp.Or(f.complete(log), f.checkNumbers(flags)); err != nil {
		return err
	}
	if f.config.Registry.DefaultLevel, err = compat.ParseLevel(f.level); err != nil {
		return fmt.Errorf("--compatibility: %w", err)
	}
	if f.config.TopicSettings, err = parseSettings("--topic-setting", f.topicSettings); err != nil {
		return err
	}
	if err := f.completeHistory(); err != nil {
		return err
	}
	if err := f.chooseBroker(flags); err != nil {
		return err
	}
	if err := f.resolveProxy(); err != nil {
		return err
	}
	if len(f.ignored) > 0 {
		f.config.Logger.Warn("these settings have no effect", "settings", strings.Join(f.ignored, ", "))
	}
	return nil
}

func (f *serveFlags) completeHistory() error {
	f.config.History.Off, f.config.NoUsage = !f.history, !f.usage
	if f.webhookSecretFile == "" {
		return nil
	}
	text, err := textfile.Read(f.webhookSecretFile)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if secret := strings.TrimSpace(line); secret != "" {
			f.config.History.WebhookSecrets = append(f.config.History.WebhookSecrets, secret)
		}
	}
	return err
}

// requirePositive checks the numbers and durations that have been set.
func requirePositive(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		kind, value := flag.Value.Type(), flag.Value.String()
		if (strings.HasPrefix(kind, "int") || kind == "duration") && (value == "0" || value == "0s" || value[0] == '-') {
			err = fmt.Errorf("--%s must be positive", flag.Name)
		}
	})
	return err
}

func (f *serveFlags) checkNumbers(flags *pflag.FlagSet) error {
	switch code := f.config.IncompatibleCode; {
	case code != http.StatusConflict && code != registry.CodeIncompatible:
		return errors.New("--incompatible-error-code must be 409 or 40901")
	case f.kafka.ReplicationFactor > math.MaxInt16:
		return fmt.Errorf("--replication-factor must be at most %d", math.MaxInt16)
	}
	return requirePositive(flags)
}

func (f *serveFlags) readProperties(flags *pflag.FlagSet) (err error) {
	if f.propertiesFile == "" {
		return nil
	}
	if f.file, err = registryconf.Read(f.propertiesFile); err != nil {
		return err
	}
	f.ignored = f.file.Ignored
	for name, value := range f.file.Flags {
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

// chooseBroker decides between the bundled broker and a cluster, and notes the
// flags that belong to the other.
func (f *serveFlags) chooseBroker(flags *pflag.FlagSet) error {
	unheeded := clusterFlags
	if f.bootstrapServer != "" || f.commandConfig != "" {
		if err := f.useCluster(); err != nil {
			return err
		}
		unheeded = bundledFlags
	}
	for _, name := range unheeded {
		if flags.Changed(name) {
			f.ignored = append(f.ignored, "--"+name)
		}
	}
	return nil
}

func (f *serveFlags) useCluster() error {
	properties := map[string]string{}
	maps.Copy(properties, f.file.Kafka)
	if f.commandConfig != "" {
		own, err := kafkaconf.ReadFile(f.commandConfig)
		if err != nil {
			return err
		}
		maps.Copy(properties, own)
	}
	f.bootstrapServer = cmp.Or(f.bootstrapServer, properties["bootstrap.servers"])
	servers := kafkaconf.Servers(f.bootstrapServer)
	if len(servers) == 0 {
		return errors.New("no broker is named; give the cluster with --bootstrap-server, or leave out --command-config for the bundled broker")
	}
	options, unused, err := kafkaconf.Options(properties)
	if err != nil {
		return err
	}
	for _, name := range unused {
		if _, named := f.file.Kafka[name]; !named {
			f.ignored = append(f.ignored, name)
		}
	}
	f.kafka.Client = append(options, kgo.SeedBrokers(servers...))
	f.kafka.AdvertiseURL = cmp.Or(f.kafka.AdvertiseURL, f.urlOfHostName())
	f.kafka.NeverLead, f.config.Kafka = !f.leaderEligible, &f.kafka
	return nil
}

// urlOfHostName joins the file's host.name with the listener, which flags may have changed.
func (f *serveFlags) urlOfHostName() string {
	_, port, err := net.SplitHostPort(f.config.Listen)
	if f.file.Host == "" || err != nil {
		return ""
	}
	address := net.JoinHostPort(f.file.Host, cmp.Or(f.file.Port, port))
	if f.config.TLS != nil {
		return "https://" + address
	}
	return "http://" + address
}
