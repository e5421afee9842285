package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/cli/registryconf"
	"github.com/kanon/kanon/internal/client/allkms"
	"github.com/kanon/kanon/registry/server"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// serverFlags are those that `kanon serve`, `kanon broker` and `kanon proxy` share.
type serverFlags struct {
	config         server.Config
	brokerSettings []string

	certFile, keyFile, caFile       string
	requireClientCert               bool
	issuers, audiences, groupClaims []string
	logLevel, logFormat             string
}

func (f *serverFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.config.Broker.Dir, "data-dir", "kanon-data", "`DIR` of the bundled broker's data")
	flags.StringVar(&f.config.Broker.Listen, "broker-listen", server.DefaultBrokerListen, "`ADDRESS` of the bundled broker")
	flags.StringVar(&f.config.Broker.Advertise, "broker-advertise", "", "`ADDRESS` that Kafka clients are told to use (default: the one they connected to)")
	flags.StringArrayVar(&f.brokerSettings, "broker-setting", nil, "a broker setting under Kafka's name, as `NAME=VALUE`; repeatable")
	f.addSecurity(flags)
}

// addHTTP adds the flags of any HTTP listener.
func (f *serverFlags) addHTTP(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.config.AllowedHosts, "allowed-hosts", nil, "further Host `NAMES` for a loopback listener without access control")
	flags.StringSliceVar(&f.config.AllowedOrigins, "allowed-origins", nil, "`ORIGINS`, such as https://portal.example, whose scripts may call the API (CORS)")
	flags.StringSliceVar(&f.config.TrustedProxies, "trusted-proxies", nil, "`ADDRESSES` or CIDR ranges whose X-Forwarded-For header names the client")
	flags.Int64Var(&f.config.MaxRequestBytes, "max-request-bytes", server.DefaultMaxRequestBytes, "limit on an HTTP request's body")
	flags.Int64Var(&f.config.MaxRequestMemory, "max-request-memory", server.DefaultMaxRequestMemory, "limit on the bytes of all request bodies under way; further ones get 503")
}

// addKMS gives the server every KMS driver, and adds the flag without which it uses none.
func (f *serverFlags) addKMS(flags *pflag.FlagSet) {
	f.config.Keys.Drivers = allkms.Drivers()
	flags.StringArrayVar(&f.config.Keys.AllowedKMS, "kms-allow", nil, "KMS keys that the server may use, for shared KEKs and in the proxy, as `TYPE://PREFIX`; repeatable")
}

// addSecurity adds the flags of TLS, access control and the log.
func (f *serverFlags) addSecurity(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.certFile, "tls-cert", "", "PEM `FILE` with the certificate of every listener; read again when it changes")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `FILE` with the certificate's key, unencrypted")
	flags.StringVar(&f.caFile, "tls-ca", "", "PEM `FILE` with the authorities of clients' and other nodes' certificates")
	flags.BoolVar(&f.requireClientCert, "tls-require-client-cert", false, "refuse connections without a client certificate")
	flags.StringVar(&f.config.AccessFile, "access-file", "", "YAML `FILE` of rights, which turns access control on; read again when it changes")
	flags.StringVar(&f.config.PasswordFile, "htpasswd", "", "`FILE` of users and password hashes; read again when it changes")
	flags.StringArrayVar(&f.issuers, "oidc-issuer", nil, "`URL` of an issuer of bearer tokens, or NAME=URL to keep its users apart from others'; repeatable")
	flags.StringArrayVar(&f.audiences, "oidc-audience", nil, "`AUDIENCE` that bearer tokens must have; once, or once for each issuer")
	flags.StringArrayVar(&f.groupClaims, "oidc-groups-claim", []string{"groups"},
		"`CLAIMS` that list a token's groups, such as realm_access.roles,scope; once, or once for each issuer")

	flags.StringVar(&f.logLevel, "log-level", "info", "`LEVEL`: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "`FORMAT`: text or json")
}

// setFromEnvironment gives each flag that is not on the command line, or left out,
// the value of KANON_<FLAG>. A repeatable flag takes values with white space between them.
// Listeners that neither names move to the default host.
func setFromEnvironment(flags *pflag.FlagSet, leftOut ...string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := variableOf(flag.Name)
		values := []string{os.Getenv(name)}
		if !flag.Changed && strings.HasSuffix(flag.Name, "listen") {
			// The flag stays unchanged, so that a properties file still wins over this.
			_ = flag.Value.Set(strings.Replace(flag.DefValue, registryconf.Loopback, registryconf.DefaultHost(), 1)) // Any string will do.
		}
		if flag.Changed || values[0] == "" || slices.Contains(leftOut, flag.Name) {
			return
		}
		if flag.Value.Type() == "stringArray" {
			values = strings.Fields(values[0])
		}
		for _, value := range values {
			if failure := flags.Set(flag.Name, value); failure != nil {
				err = fmt.Errorf("%s: %w", name, failure)
			}
		}
	})
	return err
}

// complete fills in the parts of the config that no flag sets directly.
func (f *serverFlags) complete(log io.Writer) (err error) {
	if f.config.Logger, err = f.logger(log); err != nil {
		return err
	}
	if f.config.Broker.Settings, err = parseSettings("--broker-setting", f.brokerSettings); err != nil {
		return err
	}
	if f.config.OIDCIssuers, err = f.oidcIssuers(); err != nil {
		return err
	}
	switch {
	case (f.certFile == "") != (f.keyFile == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.caFile != "" && f.certFile == "":
		return errors.New("--tls-ca needs --tls-cert and --tls-key")
	case f.requireClientCert && f.caFile == "":
		return errors.New("--tls-require-client-cert needs --tls-ca")
	case f.certFile != "":
		f.config.TLS = f.loadTLS
	}
	return nil
}

// oidcIssuers pairs each issuer with its audience and claims, in the order of the flags.
func (f *serverFlags) oidcIssuers() (issuers []server.Issuer, err error) {
	empty := func(value string) bool { return value == "" }
	urls, audiences := slices.DeleteFunc(f.issuers, empty), slices.DeleteFunc(f.audiences, empty)
	switch {
	case len(urls) == 0 && (len(audiences) == 0 || f.config.AccessFile == ""):
		return nil, nil
	case len(urls) == 0 || len(audiences) == 0:
		return nil, errors.New("bearer tokens need both --oidc-issuer and --oidc-audience")
	case len(audiences) > 1 && len(audiences) != len(urls), len(f.groupClaims) > 1 && len(f.groupClaims) != len(urls):
		return nil, errors.New("give --oidc-audience and --oidc-groups-claim once for all issuers, or once for each --oidc-issuer")
	}
	for i, url := range urls {
		issuer := server.Issuer{URL: url, Audience: audiences[i%len(audiences)]}
		if name, rest, named := strings.Cut(url, "="); named && !strings.Contains(name, "/") {
			issuer.Name, issuer.URL = name, rest
		}
		if claims := f.groupClaims[i%len(f.groupClaims)]; claims != "" {
			issuer.GroupClaims = strings.Split(claims, ",")
		}
		issuers = append(issuers, issuer)
	}
	return issuers, nil
}

func parseSettings(flag string, pairs []string) (map[string]string, error) {
	settings := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%s %s must have the form name=value", flag, pair)
		}
		settings[name] = value
	}
	return settings, nil
}

func (f *serverFlags) logger(log io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(log, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(log, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", f.logFormat)
}

func (f *serverFlags) loadTLS() (*tls.Config, error) {
	var pem [3][]byte
	for i, path := range []string{f.certFile, f.keyFile, f.caFile} {
		if path == "" {
			continue
		}
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		pem[i] = []byte(text)
	}
	certificate, err := tls.X509KeyPair(pem[0], pem[1])
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", f.certFile, f.keyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	if f.caFile == "" {
		return config, nil
	}
	config.ClientCAs, config.ClientAuth = x509.NewCertPool(), tls.VerifyClientCertIfGiven
	config.RootCAs = config.ClientCAs
	found := config.ClientCAs.AppendCertsFromPEM(pem[2])
	if !found {
		return nil, fmt.Errorf("%s holds no PEM certificate", f.caFile)
	}
	if f.requireClientCert {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, nil
}

func (f *serverFlags) describeBroker(running *server.Server) string {
	dir, err := filepath.Abs(f.config.Broker.Dir)
	if err != nil {
		dir = f.config.Broker.Dir
	}
	return fmt.Sprintf("  Broker    %s\n  Data      %s\n", running.BrokerAddr(), dir)
}

// runUntilStopped starts a server and describes it, reloads on SIGHUP, and closes
// it when the command ends.
func runUntilStopped(cmd *cobra.Command, start func() (*server.Server, error), describe func(*server.Server) string) error {
	if os.Getenv("GOGC") == "" {
		go paceCollector(cmd.Context())
	}
	// Unless it is asked for, SIGHUP would end the program during a long replay.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	running, err := start()
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	fmt.Fprint(cmd.OutOrStdout(), describe(running))
	for {
		select {
		case <-hangups:
			running.Reload()
		case err := <-running.Failed():
			return errors.Join(err, running.Close())
		case <-cmd.Context().Done():
			return running.Close()
		}
	}
}
