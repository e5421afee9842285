// Package registryconf reads Confluent's schema-registry.properties and kafka-rest.properties.
package registryconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/kafkaconf"
)

// minWriteTimeout is needed because kafkastore.timeout.ms, 500 by default,
// bounds one step of a write, and Kanon's setting a whole transaction.
const minWriteTimeout = 5 * time.Second

// Settings are what a file says.
type Settings struct {
	// Flags are those of `kanon serve`, named without their dashes.
	Flags map[string]string
	// Kafka holds the client properties, without their prefix.
	Kafka map[string]string
	// Host and Port are where other nodes reach this one. Either may be empty.
	Host, Port string
	// Ignored names the settings that have no effect, in order.
	Ignored []string
}

// Read refuses a setting that protects the registry and would have no effect.
func Read(path string) (Settings, error) {
	props, err := kafkaconf.ReadFile(path)
	if err != nil {
		return Settings{}, err
	}
	if len(props) == 0 {
		return Settings{}, fmt.Errorf("%s holds no settings", path)
	}
	f := &file{Set: properties.New(props), Settings: Settings{Flags: map[string]string{}}}
	for _, step := range []func() error{f.refuseProtections, f.readListener, f.readBrokers, f.readFlags, f.readClient} {
		if err := step(); err != nil {
			return Settings{}, fmt.Errorf("%s: %w", path, err)
		}
	}
	f.Ignored = append(f.Ignored, f.UnreadNames()...)
	slices.Sort(f.Ignored)
	return f.Settings, nil
}

// file turns properties into Settings.
type file struct {
	*properties.Set
	Settings
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// harmlessExtensions end the class names of extensions that guard nothing.
var harmlessExtensions = []string{".RuleSetResourceExtension", ".DekRegistryResourceExtension", ".DataCatalogResourceExtension"}

func (f *file) refuseProtections() error {
	for _, name := range f.UnreadNames() {
		value := f.Peek(name)
		var protects bool
		switch strings.TrimPrefix(name, "schema.registry.") {
		case "authentication.method":
			protects = value != "" && !strings.EqualFold(value, "NONE")
		case "rest.servlet.initializor.classes", "confluent.schema.registry.authorizer.class", "confluent.schema.registry.auth.mechanism",
			"kafka.rest.resource.extension.class", "confluent.rest.auth.propagate.method", "api.endpoints.allowlist", "api.endpoints.blocklist":
			protects = value != ""
		case "rate.limit.enable", "api.v3.produce.rate.limit.enabled":
			protects = strings.EqualFold(value, "true")
		case "resource.extension.class", "resource.extension.classes":
			protects = slices.ContainsFunc(list(value), func(class string) bool {
				return !slices.Contains(harmlessExtensions, class[max(0, strings.LastIndex(class, ".")):])
			})
		case "config.providers":
			if value != "" {
				return errors.New("config.providers is not supported; write the values into the file, or into one given with --command-config")
			}
		}
		if protects {
			return ignoredProtection(name)
		}
	}
	return nil
}

func ignoredProtection(name string) error {
	return fmt.Errorf("%s would have no effect and could leave the server open; "+
		"set up Kanon's own access control (see 'kanon serve --help') and remove that line", name)
}

// readBrokers keeps, as Confluent does, the brokers of the chosen security protocol.
func (f *file) readBrokers() error {
	servers := list(f.Value("kafkastore.bootstrap.servers"))
	if len(servers) == 0 {
		if f.Peek("kafkastore.connection.url") != "" {
			return errors.New("kafkastore.connection.url names ZooKeeper, which is not supported; set kafkastore.bootstrap.servers")
		}
		return nil
	}
	protocol := cmp.Or(f.Peek("kafkastore.security.protocol"), "PLAINTEXT")
	servers = slices.DeleteFunc(servers, func(server string) bool {
		prefix, _, found := strings.Cut(server, "://")
		return found && !strings.EqualFold(prefix, protocol)
	})
	if len(servers) == 0 {
		return fmt.Errorf("kafkastore.bootstrap.servers has no broker for kafkastore.security.protocol, which is %s", protocol)
	}
	f.Flags["bootstrap-server"] = strings.Join(kafkaconf.Servers(strings.Join(servers, ",")), ",")
	return nil
}

func (f *file) readFlags() error {
	for _, setting := range []struct {
		flag    string
		convert func(string) (string, error)
		names   []string
	}{
		{"topic", asText, []string{"kafkastore.topic"}},
		{"keys-topic", asText, []string{"dek.registry.topic"}},
		{"max-keys", asCount, []string{"dek.registry.max.keys"}},
		{"group", asText, []string{"schema.registry.group.id"}},
		{"leader-eligible", asBool, []string{"leader.eligibility", "master.eligibility"}},
		{"compatibility", asLevel, []string{"schema.compatibility.level", "avro.compatibility.level"}},
		{"replication-factor", asCount, []string{"kafkastore.topic.replication.factor"}},
		{"session-timeout", asDuration(0), []string{"kafkagroup.session.timeout.ms"}},
		{"heartbeat-interval", asDuration(0), []string{"kafkagroup.heartbeat.interval.ms"}},
		{"write-timeout", asDuration(minWriteTimeout), []string{"kafkastore.timeout.ms"}},
	} {
		name, text := f.Filled(setting.names...)
		if text == "" {
			continue
		}
		value, err := setting.convert(text)
		if err != nil {
			return fmt.Errorf("%s %w, not %q", name, err, text)
		}
		f.Flags[setting.flag] = value
	}
	return nil
}

func asText(text string) (string, error)  { return text, nil }
func asLevel(text string) (string, error) { return strings.ToUpper(text), nil }

func asBool(text string) (string, error) {
	text = strings.ToLower(text)
	if text != "true" && text != "false" {
		return "", errors.New("must be true or false")
	}
	return text, nil
}

func asCount(text string) (string, error) {
	if n, err := strconv.ParseInt(text, 10, 16); err != nil || n < 1 {
		return "", errors.New("must be a positive number")
	}
	return text, nil
}

func asDuration(least time.Duration) func(string) (string, error) {
	return func(text string) (string, error) {
		millis, err := strconv.ParseInt(text, 10, 32)
		if err != nil || millis < 1 {
			return "", errors.New("must be a positive number of milliseconds")
		}
		return max(time.Duration(millis)*time.Millisecond, least).String(), nil
	}
}

func (f *file) readClient() error {
	const prefix = "kafkastore."
	f.Kafka = f.Under(prefix)
	_, unused, err := kafkaconf.Options(f.Kafka)
	if err != nil {
		return fmt.Errorf("among the %s* settings, %w", prefix, err)
	}
	for _, name := range unused {
		delete(f.Kafka, name)
	}
	for name := range f.Kafka {
		f.Lookup(prefix + name)
	}
	return nil
}
