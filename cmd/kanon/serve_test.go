package main

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/issuertest"
	"github.com/kanon/kanon/registry/server"
)

// resolveServe takes a command line of `kanon serve` as far as the server's config.
func resolveServe(t *testing.T, args ...string) (config server.Config, log string, err error) {
	t.Helper()
	var f serveFlags
	var logged strings.Builder
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	f.add(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	err = f.resolve(flags, &logged)
	return f.config, logged.String(), err
}

func TestServeRefusesNumbersOutOfRange(t *testing.T) {
	for _, arg := range []string{"--write-timeout=-1s", "--session-timeout=0", "--replication-factor=65537", "--max-schema-bytes=0"} {
		name, _, _ := strings.Cut(arg, "=")
		if _, _, err := resolveServe(t, arg); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}

func TestServeNamesTheFlagsOfTheOtherSetUp(t *testing.T) {
	for line, want := range map[string]string{
		"--group g --data-dir d":                        "settings=--group\n",
		"--group g --data-dir d --bootstrap-server k:1": "settings=--data-dir\n",
	} {
		if _, log, err := resolveServe(t, strings.Fields(line)...); err != nil || !strings.HasSuffix(log, want) {
			t.Errorf("%s: got %q, %v", line, log, err)
		}
	}
}

func TestABrokerFlagOverrulesAClusterInTheEnvironment(t *testing.T) {
	t.Setenv("KANON_BOOTSTRAP_SERVER", "k:1")
	t.Setenv("KANON_BROKER_LISTEN", "127.0.0.1:0")
	for line, bundled := range map[string]bool{"--data-dir d": true, "--listen 127.0.0.1:0": false} {
		if config, _, err := resolveServe(t, strings.Fields(line)...); err != nil || (config.Kafka == nil) != bundled {
			t.Errorf("%s: got %+v, %v", line, config.Kafka, err)
		}
	}
}

func TestClientPropertiesNeverStartTheBundledBroker(t *testing.T) {
	if config, _, err := resolveServe(t, "--command-config", certtest.File(t, []byte("bootstrap.servers=k:1"))); err != nil || config.Kafka == nil {
		t.Errorf("with a broker in the file: got %v, %v", config.Kafka, err)
	}
	if _, _, err := resolveServe(t, "--command-config", certtest.File(t, []byte("client.id=a"))); err == nil {
		t.Error("a file without a broker was accepted")
	}
}

func TestTheAdvertisedURLFollowsTheListener(t *testing.T) {
	file := certtest.File(t, []byte("listeners=http://0.0.0.0:8085\nhost.name=::1\nkafkastore.bootstrap.servers=k:1"))
	for line, want := range map[string]string{
		"":                            "http://[::1]:8085",
		"--listen :8086":              "http://[::1]:8086",
		"--tls-cert c --tls-key k":    "https://[::1]:8085",
		"--advertise-url http://a:80": "http://a:80",
	} {
		config, _, err := resolveServe(t, append(strings.Fields(line), "--config", file)...)
		if err != nil || config.Kafka.AdvertiseURL != want {
			t.Errorf("%q: got %+v, %v; want %s", line, config.Kafka, err, want)
		}
	}
}

func TestTheImageListensEverywhereUnlessAListenerIsNamed(t *testing.T) {
	for _, line := range regexp.MustCompile(`(?m)^ENV (.*)`).FindAllStringSubmatch(readPage(t, checkout+"/Dockerfile"), -1) {
		for pair := range strings.FieldsSeq(line[1]) {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv(name, value)
		}
	}
	for properties, want := range map[string]string{
		"":                              "0.0.0.0:8081",
		"kafkastore.topic=t":            "0.0.0.0:8081",
		"port=8086":                     "0.0.0.0:8086",
		"listeners=http://0.0.0.0:8085": "0.0.0.0:8085",
	} {
		var args []string
		if properties != "" {
			args = []string{"--config", certtest.File(t, []byte(properties))}
		}
		if config, _, err := resolveServe(t, args...); err != nil || config.Listen != want || config.Broker.Listen != "0.0.0.0:9092" {
			t.Errorf("%q: got %s and %s, %v", properties, config.Listen, config.Broker.Listen, err)
		}
	}
}

func TestEachIssuerGetsItsAudienceAndClaims(t *testing.T) {
	const issuers = "--oidc-issuer https://a/?x=1 --oidc-issuer ci=https://b "
	for line, want := range map[string]string{
		issuers + "--oidc-audience k": "[{https://a/?x=1  k [groups]} {https://b ci k [groups]}] <nil>",
		issuers + "--oidc-audience k --oidc-audience l --oidc-groups-claim a.b,scope": "[{https://a/?x=1  k [a.b scope]} {https://b ci l [a.b scope]}] <nil>",
		issuers + "--oidc-audience k --oidc-audience l --oidc-audience m":             "[] give --oidc-audience",
		issuers: "[] bearer tokens need both",
	} {
		config, _, err := resolveServe(t, strings.Fields(line)...)
		if got := fmt.Sprint(config.OIDCIssuers, " ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestSubcommandsWithABearerToken(t *testing.T) {
	issuer := issuertest.Start(t)
	running, err := server.Start(t.Context(), server.Config{
		Listen: "127.0.0.1:0", Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"}, Demo: true, Logger: slog.New(slog.DiscardHandler),
		Security: server.Security{
			OIDCIssuer: issuer.URL, OIDCAudience: issuertest.Audience,
			AccessFile: certtest.File(t, []byte(`grants: [{who: [group:operators], right: admin, contexts: ["*"], subjects: ["*"], topics: ["*"]}]`)),
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer running.Close()
	token := issuer.Token(t, map[string]any{"sub": "job", "groups": "operators"})
	t.Setenv("KANON_REGISTRY", running.URL())
	t.Setenv("KANON_REGISTRY_TOKEN", token)
	t.Setenv("KANON_BOOTSTRAP_SERVER", running.BrokerAddr())
	t.Setenv("KANON_COMMAND_CONFIG", certtest.File(t, []byte(
		"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file:"+certtest.File(t, []byte(token)))))
	for line, want := range map[string]string{
		"subjects list":                        "rides-value",
		"subjects list --registry-token stale": "40101",
		"backup":                               "rides-value",
		"doctor":                               "0 problems",
		"versions delete rides-value 1 --permanent":               `still in topic "rides"`,
		"consume --topic rides --from-beginning --max-messages 1": "REQUESTED",
	} {
		var printed strings.Builder
		root := newRootCommand()
		root.SetOut(&printed)
		root.SetErr(&printed)
		root.SetArgs(strings.Fields(line))
		if err := root.ExecuteContext(t.Context()); err != nil {
			printed.WriteString(err.Error())
		}
		if !strings.Contains(printed.String(), want) {
			t.Errorf("kanon %s: got %s, want %s", line, &printed, want)
		}
	}
}
