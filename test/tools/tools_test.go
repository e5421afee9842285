// Package tools tests the command line's registry tools against peers and the
// conformance material.
package tools

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/internal/testkit/fixture"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// kanon runs the binary, and requires an exit status and a part of the output.
func kanon(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	cmd := exec.Command(kanontest.Binary(t), args...)
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), want) {
		t.Fatalf("kanon %s: got %v and\n%s\nwant status %d and %q", strings.Join(args, " "), err, output, status, want)
	}
}

func sampleTopic(t *testing.T) string {
	return fixture.Path(t, "conformance", "schemas-topic.jsonl")
}

// requireSampleState runs the scenarios that a registry passes after replaying the sample topic.
func requireSampleState(t *testing.T, url string) {
	t.Helper()
	scenario.Run(t, url, "schemas-topic.expected.json")
}

func TestTheSampleTopicIsRestored(t *testing.T) {
	server := kanontest.Serve(t)
	kanon(t, 1, "clashing ID on line 33", "doctor", sampleTopic(t))
	kanon(t, 0, "19 versions of 15 subjects", "restore", "--registry", server.URL, sampleTopic(t))
	kanon(t, 0, "0 problems", "doctor", "--bootstrap-server", server.Broker)

	folder := filepath.Join(t.TempDir(), "schemas")
	kanon(t, 0, "Wrote 13 schemas", "pull", "--registry", server.URL, folder)
	kanon(t, 0, "No changes", "plan", "--registry", server.URL, "--exit-code", folder)

	server.Kill()
	server.Start(t)
	requireSampleState(t, server.URL)
}

func TestTheSampleTopicIsMigrated(t *testing.T) {
	from, to := kanontest.Serve(t), kanontest.Serve(t)
	kanon(t, 0, "Restored", "restore", "--registry", from.URL, sampleTopic(t))
	kanon(t, 1, "is missing", "migrate", "--from", from.URL, "--to", to.URL, "--dry-run")
	kanon(t, 0, "Copied 19 of 19", "migrate", "--from", from.URL, "--to", to.URL)
	kanon(t, 0, "Copied 0 of 19", "migrate", "--from", from.URL, "--to", to.URL)
	requireSampleState(t, to.URL)
}

func TestOnApacheKafka(t *testing.T) {
	cluster := kafkatest.Start(t, kafkatest.Options{Settings: map[string]string{"log.cleaner.backoff.ms": "100"}})
	bundled := kanontest.Serve(t)
	kanon(t, 0, "Restored", "restore", "--registry", bundled.URL, sampleTopic(t))

	t.Run("impact", func(t *testing.T) { testImpactOnACompactedTopic(t, cluster, bundled.URL) })
	t.Run("a move from the bundled broker", func(t *testing.T) {
		backup := filepath.Join(t.TempDir(), "schemas.jsonl")
		kanon(t, 0, "Wrote 19 versions", "backup", "--bootstrap-server", bundled.Broker, backup)
		kanon(t, 0, "Restored 19 versions", "restore", "--bootstrap-server", cluster.Bootstrap(), backup)
		kanon(t, 0, "Restored 19 versions", "restore", "--bootstrap-server", cluster.Bootstrap(), backup)
		kanon(t, 0, "0 problems", "doctor", "--bootstrap-server", cluster.Bootstrap())

		listen := kanontest.FreeAddr(t)
		server := kanontest.Start(t, exec.Command(kanontest.Binary(t), "serve", "--bootstrap-server", cluster.Bootstrap(), "--listen", listen))
		server.Await(t, func() bool { return kanontest.Ready("http://" + listen) })
		requireSampleState(t, "http://"+listen)
	})
}

func TestCredentialsAndCertificates(t *testing.T) {
	authority := certtest.NewAuthority(t)
	host, client := authority.Issue(t, "server"), authority.Issue(t, "client")
	hash, err := bcrypt.GenerateFromPassword([]byte("pass:word"), bcrypt.MinCost)
	rt.Must(t, err)
	ca, listen := certtest.File(t, authority.CertPEM), kanontest.FreeAddr(t)
	server := kanontest.Start(t, exec.Command(kanontest.Binary(t), "serve", "--data-dir", t.TempDir(), "--listen", listen,
		"--broker-listen", kanontest.FreeAddr(t), "--tls-cert", certtest.File(t, host.CertPEM), "--tls-key", certtest.File(t, host.KeyPEM),
		"--tls-ca", ca, "--tls-require-client-cert", "--htpasswd", certtest.File(t, append([]byte("operator:"), hash...)),
		"--access-file", certtest.File(t, []byte(`grants: [{who: ["user:operator"], right: admin, contexts: ["*"], subjects: ["*"]}]`))))
	url, cert, key := "https://"+listen, certtest.File(t, client.CertPEM), certtest.File(t, client.KeyPEM)
	list := []string{"subjects", "list", "--json", "--registry", url, "--registry-ca", ca, "--registry-cert", cert, "--registry-key", key}
	server.Await(t, func() bool {
		return exec.Command(kanontest.Binary(t), append(list, "--registry-auth", "operator:pass:word")...).Run() == nil
	})
	kanon(t, 1, "401", append(list, "--registry-auth", "operator:wrong")...)
	kanon(t, 1, "certificate", "subjects", "list", "--registry", url)

	// The source takes none of the target's settings.
	source := kanontest.Serve(t)
	schema := filepath.Join(t.TempDir(), "a.avsc")
	rt.Must(t, os.WriteFile(schema, []byte(`"int"`), 0o600))
	kanon(t, 0, "ID 1", "versions", "register", "--registry", source.URL, "a", schema)
	t.Setenv("KANON_TO_AUTH", "operator:pass:word")
	kanon(t, 0, "Copied 1 of 1", "migrate", "--from", source.URL, "--to", url, "--to-ca", ca, "--to-cert", cert, "--to-key", key)
}
