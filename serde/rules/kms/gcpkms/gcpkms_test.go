package gcpkms

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kanon/kanon/serde/rules/kms"
)

const ring = "projects/shop/locations/global/keyRings/main/cryptoKeys/"

// mock follows Google's reference for the JWT grant and for cryptoKeys.encrypt
// and cryptoKeys.decrypt. The key "orders" works, and "damaged" flips a bit.
func mock(account *rsa.PublicKey) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		assertion := r.FormValue("assertion")
		dot := strings.LastIndex(assertion, ".")
		digest := sha256.Sum256([]byte(assertion[:dot]))
		signature, _ := base64.RawURLEncoding.DecodeString(assertion[dot+1:])
		if rsa.VerifyPKCS1v15(account, crypto.SHA256, digest[:], signature) != nil {
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, `{"access_token":"granted","token_type":"Bearer","expires_in":3600}`)
	})
	mux.HandleFunc("POST /v1/"+ring+"{call}", func(w http.ResponseWriter, r *http.Request) {
		key, method, _ := strings.Cut(r.PathValue("call"), ":")
		if r.Header.Get("Authorization") != "Bearer granted" || key == "forbidden" {
			http.Error(w, `{"error":{"code":403,"message":"Permission denied on the key.","status":"PERMISSION_DENIED"}}`, http.StatusForbidden)
			return
		}
		in, out := "plaintext", "ciphertext"
		if method == "decrypt" {
			in, out = out, in
		}
		checksum := func(data []byte) string { return fmt.Sprint(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))) }
		var request map[string]string
		err := json.NewDecoder(r.Body).Decode(&request)
		data, _ := base64.StdEncoding.DecodeString(request[in])
		if err != nil || len(request) != 2 || request[in+"Crc32c"] != checksum(data) {
			http.Error(w, `{"error":{"code":400,"message":"Bad request.","status":"INVALID_ARGUMENT"}}`, http.StatusBadRequest)
			return
		}
		for i := range data {
			data[i] ^= 0x55
		}
		answer := map[string]any{out: data, out + "Crc32c": checksum(data)}
		if key == "damaged" {
			data[0] ^= 1
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
	return mux
}

func newAccount(t *testing.T) (*rsa.PublicKey, map[string]string) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return &key.PublicKey, map[string]string{"client.email": "app@shop.example", "private.key": strings.ReplaceAll(string(text), "\n", `\n`)}
}

// Every case names an account, so the search for default credentials never runs.
func TestAgainstAMock(t *testing.T) {
	public, account := newAccount(t)
	_, stranger := newAccount(t)
	server := httptest.NewServer(mock(public))
	defer server.Close()
	driver := Driver{Endpoint: server.URL, TokenURL: server.URL + "/token"}

	plain, key := []byte("a data key"), kms.Key{ID: ring + "orders", Settings: account}
	wrapped, err := driver.Wrap(t.Context(), key, plain)
	if err != nil || bytes.Equal(wrapped, plain) {
		t.Fatalf("wrapped to %q, %v", wrapped, err)
	}
	if got, err := driver.Unwrap(t.Context(), key, wrapped); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("unwrapped to %q, %v", got, err)
	}

	for _, c := range []struct {
		key    kms.Key
		want   string
		denied bool
	}{
		{kms.Key{ID: ring + "forbidden", Settings: account}, "Permission denied", true},
		{kms.Key{ID: ring + "orders", Settings: stranger}, "invalid_grant", true},
		{kms.Key{ID: ring + "damaged", Settings: account}, "checksum", false},
		{kms.Key{ID: ring + "../other", Settings: account}, "not of the form", false},
		{kms.Key{ID: ring + "orders", Settings: map[string]string{"client.email": "app@shop.example"}}, "together", false},
	} {
		_, err := driver.Wrap(t.Context(), c.key, plain)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, kms.ErrDenied) != c.denied {
			t.Errorf("%s: got %v, want %q with denied=%v", c.key.ID, err, c.want, c.denied)
		}
	}
}
