package keys

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/kanon/kanon/test/internal/peers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, url string) (*serde.Client, *remote.Client) {
	t.Helper()
	client, err := serde.NewClient(url, serde.Retries(0, 0, 0))
	must(t, err)
	return client, remote.New(client)
}

// kanon runs a command against a registry, and fails the test if the command fails.
func kanon(t *testing.T, url string, args ...string) {
	t.Helper()
	output, err := exec.Command(kanontest.Binary(t), append(args, "--registry", url)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kanon %v: %v\n%s", args, err, output)
	}
}

// post sends JSON with headers, given as names and values, and decodes the answer if into is set.
func post(t *testing.T, url, body string, into any, headers ...string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode > http.StatusNoContent {
		t.Fatalf("POST %s: %s", url, response.Status)
	}
	if into != nil {
		must(t, json.NewDecoder(response.Body).Decode(into))
	}
}

func answers(url string) bool {
	response, err := http.Get(url)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode == http.StatusOK
}

const vaultToken = "test-token"

// vault is a Vault in development mode, with the transit key "orders".
type vault struct{ url, keyID string }

func startVault(t *testing.T) vault {
	address := kanontest.FreeAddr(t)
	v := vault{"http://" + address, "http://" + address + "/transit/keys/orders"}
	cmd := exec.Command(peers.Vault(t), "server", "-dev", "-dev-no-store-token", "-dev-listen-address", address, "-dev-root-token-id", vaultToken)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	process := kanontest.Start(t, cmd)
	process.Await(t, func() bool { return strings.Contains(process.Output(), "Root Token") })
	v.write(t, "sys/mounts/transit", `{"type":"transit"}`)
	v.write(t, "transit/keys/orders", "{}")
	return v
}

func (v vault) write(t *testing.T, path, body string) {
	t.Helper()
	post(t, v.url+"/v1/"+path, body, nil, "X-Vault-Token", vaultToken)
}

// startMoto starts an imitation of AWS. It points the SDKs of this process and its
// children at that, and switches off their search for credentials and settings.
func startMoto(t *testing.T) (url string) {
	address := kanontest.FreeAddr(t)
	url = "http://" + address
	empty := filepath.Join(t.TempDir(), "empty")
	must(t, os.WriteFile(empty, nil, 0o600))
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_KMS": url, "AWS_ENDPOINT_URL_STS": url, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": empty, "AWS_SHARED_CREDENTIALS_FILE": empty,
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
	} {
		t.Setenv(name, value)
	}
	for _, name := range []string{"AWS_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
		t.Setenv(name, "") // This restores it after the test.
		must(t, os.Unsetenv(name))
	}
	host, port, _ := strings.Cut(address, ":")
	process := kanontest.Start(t, exec.Command(peers.KMSPython(t), "-m", "moto.server", "-H", host, "-p", port))
	process.Await(t, func() bool { return answers(url + "/moto-api/") })
	return url
}

func createAWSKey(t *testing.T, moto string) (arn string) {
	var created struct{ KeyMetadata struct{ Arn string } }
	post(t, moto, "{}", &created, "X-Amz-Target", "TrentService.CreateKey", "Content-Type", "application/x-amz-json-1.1",
		"Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/eu-west-1/kms/aws4_request, SignedHeaders=host, Signature=0")
	return created.KeyMetadata.Arn
}
