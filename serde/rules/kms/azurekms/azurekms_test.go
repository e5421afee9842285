package azurekms

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/kanon/kanon/serde/rules/kms"
)

const (
	login = "https://login.example"
	vault = "https://shop.vault.example"
)

// mock follows Microsoft's references for the client-credentials grant and for
// Key Vault's encrypt and decrypt. It is the SDK's transport, so no request
// leaves the process. A ciphertext is the key's version and then the plaintext.
type mock struct{ newestVersion string }

func (m *mock) Do(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	switch address := "https://" + r.URL.Host + r.URL.Path; {
	case address == login+"/shop/v2.0/.well-known/openid-configuration":
		fmt.Fprintf(recorder, `{"authorization_endpoint":"%[1]s/shop/oauth2/v2.0/authorize","token_endpoint":"%[1]s/shop/oauth2/v2.0/token","issuer":"%[1]s/shop/v2.0"}`, login)
	case address == login+"/shop/oauth2/v2.0/token" && r.FormValue("client_secret") == "right":
		fmt.Fprint(recorder, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
	case strings.HasPrefix(address, login):
		http.Error(recorder, `{"error":"invalid_client"}`, http.StatusUnauthorized)
	case r.Header.Get("Authorization") != "Bearer granted":
		recorder.Header().Set("WWW-Authenticate", `Bearer authorization="`+login+`/shop", resource="https://vault.example"`)
		recorder.WriteHeader(http.StatusUnauthorized)
	case strings.HasPrefix(address, vault+"/keys/orders/"):
		m.operate(recorder, r)
	default:
		http.Error(recorder, `{"error":{"code":"Forbidden"}}`, http.StatusForbidden)
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func (m *mock) operate(w http.ResponseWriter, r *http.Request) {
	path, encrypt := strings.CutSuffix(strings.TrimSuffix(r.URL.Path, "/decrypt"), "/encrypt")
	version := cmp.Or(strings.Trim(strings.TrimPrefix(path, "/keys/orders"), "/"), m.newestVersion)
	var request struct{ Alg, Value string }
	err := json.NewDecoder(r.Body).Decode(&request)
	value, _ := base64.RawURLEncoding.DecodeString(request.Value)
	fits := true
	if encrypt {
		value = append([]byte(version), value...)
	} else {
		value, fits = bytes.CutPrefix(value, []byte(version))
	}
	if err != nil || request.Alg != "RSA-OAEP-256" || !fits {
		http.Error(w, `{"error":{"code":"BadParameter"}}`, http.StatusBadRequest)
		return
	}
	fmt.Fprintf(w, `{"kid":"%s/keys/orders/%s","value":"%s"}`, vault, version, base64.RawURLEncoding.EncodeToString(value))
}

// Every case names a client, so the search for default credentials never runs.
func TestAgainstAMock(t *testing.T) {
	first, second := strings.Repeat("a", 32), strings.Repeat("b", 32)
	azure := &mock{}
	driver := Driver{Options: azcore.ClientOptions{Transport: azure, Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: login}}}
	for _, c := range []struct {
		name, path, secret, save, wantHeader, wantErr string
		denied                                        bool
	}{
		{name: "a fixed version", path: "/keys/orders/" + first, secret: "right", wantHeader: first},
		{name: "the version is saved", path: "/keys/orders", secret: "right", save: "true", wantHeader: "azure:v1:" + first + ":"},
		{name: "the version is not saved", path: "/keys/orders", secret: "right", wantHeader: first, wantErr: "BadParameter"},
		{name: "a forbidden key", path: "/keys/payroll", secret: "right", wantErr: "Forbidden", denied: true},
		{name: "a wrong secret", path: "/keys/orders", secret: "wrong", wantErr: "signing in", denied: true},
		{name: "no secret", path: "/keys/orders", wantErr: "together"},
		{name: "not a key", path: "/secrets/orders", secret: "right", wantErr: "not of the form"},
	} {
		t.Run(c.name, func(t *testing.T) {
			key := kms.Key{ID: vault + c.path, Settings: map[string]string{
				"tenant.id": "shop", "client.id": "app", "client.secret": c.secret, "encrypt.azure.key.version.save": c.save,
			}}
			azure.newestVersion = first
			wrapped, err := driver.Wrap(t.Context(), key, []byte("a data key"))
			if !bytes.HasPrefix(wrapped, []byte(c.wantHeader)) {
				t.Errorf("wrapped to %q, %v", wrapped, err)
			}
			var plain []byte
			if err == nil {
				azure.newestVersion = second
				plain, err = driver.Unwrap(t.Context(), key, wrapped)
			}
			if c.wantErr == "" && string(plain) != "a data key" {
				t.Errorf("unwrapped to %q, %v", plain, err)
			}
			if c.wantErr != "" && (!strings.Contains(fmt.Sprint(err), c.wantErr) || errors.Is(err, kms.ErrDenied) != c.denied) {
				t.Errorf("got %v, want %q with denied=%v", err, c.wantErr, c.denied)
			}
		})
	}
}
