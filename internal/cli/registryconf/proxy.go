package registryconf

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/kafkaconf"
)

// proxyPort is where Confluent's REST Proxy listens if its file names no port.
const proxyPort = "8082"

// ProxySettings are what a kafka-rest.properties says.
type ProxySettings struct {
	// Listen is the listener's host and port, and TLS whether it is HTTPS. [ListenerTLS] loads its keys.
	Listen string
	TLS    bool
	// AdvertiseURL is "" if the file names no address for this node.
	AdvertiseURL string
	// Admin, Producer and Consumer hold the properties with which each connects to Kafka.
	Admin, Producer, Consumer map[string]string
	// Others holds every remaining setting, under its name in the file.
	Others map[string]string
	// Ignored names the listeners that Kanon does not open.
	Ignored []string
}

// ReadProxy refuses a setting that protects the proxy and would have no effect.
func ReadProxy(path string) (ProxySettings, error) {
	props, err := kafkaconf.ReadFile(path)
	if err != nil {
		return ProxySettings{}, err
	}
	settings, err := readProxy(&file{Set: properties.New(props), Settings: Settings{Flags: map[string]string{}}})
	if err != nil {
		return ProxySettings{}, fmt.Errorf("%s: %w", path, err)
	}
	return settings, nil
}

func readProxy(f *file) (s ProxySettings, err error) {
	if err := f.refuseProtections(); err != nil {
		return s, err
	}
	// A registry's file with these has always started, with a warning.
	for _, name := range []string{"dos.filter.enabled", "csrf.prevention.enable"} {
		if strings.EqualFold(f.Peek(name), "true") {
			return s, ignoredProtection(name)
		}
	}
	l, err := f.chooseListener(proxyPort, "bootstrap.servers")
	if err != nil {
		return s, err
	}
	if _, err := f.listenerTLS(l); err != nil {
		return s, err
	}
	s.Listen, s.TLS, s.Ignored = net.JoinHostPort(l.host, l.port), l.scheme == "https", f.Ignored
	if host := strings.Trim(f.Value("host.name"), "[]"); host != "" {
		s.AdvertiseURL = l.scheme + "://" + net.JoinHostPort(host, l.port)
	}
	for _, advertised := range slices.Backward(list(f.Value("advertised.listeners"))) {
		if name, address, _ := strings.Cut(advertised, "://"); strings.EqualFold(name, l.name) {
			s.AdvertiseURL = l.scheme + "://" + address
		}
	}

	shared := f.Under("client.")
	shared["bootstrap.servers"] = cmp.Or(shared["bootstrap.servers"], f.Value("bootstrap.servers"))
	for prefix, role := range map[string]*map[string]string{"admin.": &s.Admin, "producer.": &s.Producer, "consumer.": &s.Consumer} {
		if *role, err = f.connection(shared, prefix); err != nil {
			return s, err
		}
	}
	s.Others = f.Unread()
	return s, nil
}

// connection returns the properties that connect one role to Kafka: the shared
// ones, and over them those under its prefix. Any others there stay unread.
func (f *file) connection(shared map[string]string, prefix string) (map[string]string, error) {
	props := maps.Clone(shared)
	own := f.Under(prefix)
	// This one is the proxy's own setting, and is spelled like a client's.
	if prefix == "consumer." {
		delete(own, "request.timeout.ms")
	}
	maps.Copy(props, own)
	_, unused, err := kafkaconf.Options(props)
	if err != nil {
		return nil, fmt.Errorf("among the client.* and %s* settings, %w", prefix, err)
	}
	for _, name := range unused {
		delete(props, name)
	}
	for name := range props {
		f.Lookup("client." + name)
		if _, isOwn := own[name]; isOwn {
			f.Lookup(prefix + name)
		}
	}
	return props, nil
}
