package registryconf

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/client/kafkaconf"
)

// ListenerTLS returns the settings of the file's listener, or nil if that is
// not HTTPS. It reads the file and its key store anew. The result also serves
// for calling other nodes, as Confluent's stores do.
func ListenerTLS(path string) (*tls.Config, error) {
	props, err := kafkaconf.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f := &file{Set: properties.New(props)}
	l, err := f.chooseListener(registryPort, registryBrokers)
	var config *tls.Config
	if err == nil {
		config, err = f.listenerTLS(l)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// The registry's default port, and the setting that names its brokers.
const (
	registryPort    = "8081"
	registryBrokers = "kafkastore.bootstrap.servers"
)

type listener struct {
	text, name, scheme, host, port string
}

func (f *file) readListener() error {
	l, err := f.chooseListener(registryPort, registryBrokers)
	if err != nil {
		return err
	}
	f.Flags["listen"] = net.JoinHostPort(l.host, l.port)
	f.Host = strings.Trim(f.Value("host.name"), "[]")
	if f.Host != "" {
		f.Port = f.Value("host.port")
	}
	_, err = f.listenerTLS(l)
	return err
}

// chooseListener picks the one listener that Kanon has: the first with HTTPS,
// so that no traffic loses its protection, or else the first. A file that names
// none listens on port, and on all interfaces if it has the setting brokers.
func (f *file) chooseListener(port, brokers string) (listener, error) {
	schemes := map[string]string{"http": "http", "https": "https"}
	for _, pair := range list(strings.ToLower(f.Value("listener.protocol.map"))) {
		name, scheme, _ := strings.Cut(pair, ":")
		schemes[name] = scheme
	}
	texts := list(f.Value("listeners"))
	if len(texts) == 0 {
		texts = []string{"http://" + f.defaultHost(brokers) + ":" + cmp.Or(f.Value("port"), port)}
	}
	var all []listener
	for _, text := range texts {
		name, address, _ := strings.Cut(strings.TrimSuffix(text, "/"), "://")
		l := listener{text: text, name: strings.ToLower(name), scheme: schemes[strings.ToLower(name)]}
		var err error
		if l.host, l.port, err = net.SplitHostPort(address); err != nil || l.scheme != "http" && l.scheme != "https" {
			return l, fmt.Errorf("listeners must look like http://HOST:PORT or https://HOST:PORT, not %q", text)
		}
		all = append(all, l)
	}
	chosen := all[max(0, slices.IndexFunc(all, func(l listener) bool { return l.scheme == "https" }))]
	for _, l := range all {
		if l != chosen {
			f.Ignored = append(f.Ignored, "listeners="+l.text)
		}
	}
	return chosen, nil
}

// Loopback is where servers listen unless they are told otherwise.
const Loopback = "127.0.0.1"

// DefaultHost is the host of a listener that no flag, variable or file names. The
// container image sets KANON_DEFAULT_HOST, as its loopback cannot be published.
func DefaultHost() string { return cmp.Or(os.Getenv("KANON_DEFAULT_HOST"), Loopback) }

// defaultHost is Confluent's only for a file that Confluent could have run on.
func (f *file) defaultHost(brokers string) string {
	if f.Peek(brokers) == "" {
		return DefaultHost()
	}
	return "0.0.0.0"
}

// listenerSettings are those under "ssl." that an HTTPS listener heeds.
var listenerSettings = []string{
	"keystore.location", "keystore.password", "keystore.type", "key.password",
	"truststore.location", "truststore.password", "truststore.type",
	"enabled.protocols", "endpoint.identification.algorithm", "client.auth", "client.authentication",
}

func (f *file) listenerTLS(l listener) (*tls.Config, error) {
	if l.scheme != "https" {
		return nil, nil
	}
	ssl := map[string]string{}
	for _, prefix := range []string{"", "listener.name." + l.name + "."} {
		for _, name := range f.UnreadNames() {
			setting, found := strings.CutPrefix(strings.ToLower(name), prefix+"ssl.")
			if found && slices.Contains(listenerSettings, setting) {
				ssl["ssl."+setting] = f.Value(name)
			}
		}
	}
	config, err := kafkaconf.TLS(ssl)
	if err != nil {
		return nil, err
	}
	if len(config.Certificates) == 0 {
		return nil, fmt.Errorf("the listener %s needs ssl.keystore.location", l.text)
	}
	switch mode := strings.ToUpper(cmp.Or(ssl["ssl.client.authentication"], ssl["ssl.client.auth"])); mode {
	case "", "NONE", "FALSE":
		return config, nil
	case "REQUESTED":
		config.ClientAuth = tls.VerifyClientCertIfGiven
	case "REQUIRED", "TRUE":
		config.ClientAuth = tls.RequireAndVerifyClientCert
	default:
		return nil, fmt.Errorf("ssl.client.authentication must be NONE, REQUESTED or REQUIRED, not %q", mode)
	}
	if config.ClientCAs == nil {
		return nil, errors.New("client certificates need ssl.truststore.location, or any public authority's would do")
	}
	return config, nil
}
