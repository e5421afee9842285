// Package kafkaconf turns the client properties of Apache Kafka and librdkafka
// into franz-go options. No error from it holds a secret.
package kafkaconf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	propertiesfile "github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/textfile"
)

// ReadFile reads a Java properties file. As in Kafka, values lose the white
// space around them, and ${...} is ordinary text.
func ReadFile(path string) (map[string]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	// The parser would end a continued line at the LF of a CRLF.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	loader := propertiesfile.Loader{Encoding: propertiesfile.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	props := parsed.Map()
	for name, value := range props {
		props[name] = strings.TrimSpace(value)
	}
	return props, nil
}

// Options returns the connection options that props describe, and the sorted
// names of the properties that have no effect. Options that a caller appends,
// such as its own seed brokers, take precedence.
func Options(props map[string]string) (opts []kgo.Opt, unused []string, err error) {
	s := settings{properties.New(props)}
	if servers := Servers(s.Value("bootstrap.servers", "metadata.broker.list")); len(servers) > 0 {
		opts = append(opts, kgo.SeedBrokers(servers...))
	}
	if id := s.Value("client.id"); id != "" {
		opts = append(opts, kgo.ClientID(id))
	}
	timeouts, err := s.timeouts()
	if err != nil {
		return nil, nil, err
	}
	security, err := s.security()
	if err != nil {
		return nil, nil, err
	}
	return slices.Concat(opts, timeouts, security), s.UnreadNames(), nil
}

// Servers splits a list of brokers, dropping prefixes such as "SASL_SSL://".
func Servers(list string) []string {
	var servers []string
	for server := range strings.SplitSeq(list, ",") {
		if _, addr, found := strings.Cut(server, "://"); found {
			server = addr
		}
		server = strings.TrimSpace(server)
		if server != "" {
			servers = append(servers, server)
		}
	}
	return servers
}

// settings are the properties of one client.
type settings struct{ *properties.Set }

func (s settings) security() ([]kgo.Opt, error) {
	protocol := strings.ToUpper(cmp.Or(s.Value("security.protocol"), "PLAINTEXT"))
	if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return nil, fmt.Errorf("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, not %q", protocol)
	}
	var opts []kgo.Opt
	if strings.HasSuffix(protocol, "SSL") {
		config, err := s.tls()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	if strings.HasPrefix(protocol, "SASL") {
		mechanism, err := s.sasl()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

// timeouts brings each value into the range that franz-go accepts.
func (s settings) timeouts() ([]kgo.Opt, error) {
	var opts []kgo.Opt
	for _, timeout := range []struct {
		name        string
		option      func(time.Duration) kgo.Opt
		least, most time.Duration
	}{
		{"socket.timeout.ms", kgo.RequestTimeoutOverhead, time.Second, 15 * time.Minute},
		{"request.timeout.ms", kgo.RequestTimeoutOverhead, time.Second, 15 * time.Minute},
		{"default.api.timeout.ms", kgo.RetryTimeout, time.Millisecond, time.Hour},
		{"socket.connection.setup.timeout.ms", kgo.DialTimeout, time.Millisecond, time.Hour},
		{"connections.max.idle.ms", kgo.ConnIdleTimeout, time.Second, 15 * time.Minute},
		{"metadata.max.age.ms", kgo.MetadataMaxAge, 5 * time.Second, time.Hour},
	} {
		text := s.Value(timeout.name)
		if text == "" {
			continue
		}
		millis, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s must be a number of milliseconds, not %q", timeout.name, text)
		}
		if millis <= 0 || millis > timeout.most.Milliseconds() { // Kafka's way to say "no limit"
			millis = timeout.most.Milliseconds()
		}
		opts = append(opts, timeout.option(max(time.Duration(millis)*time.Millisecond, timeout.least)))
	}
	return opts, nil
}
