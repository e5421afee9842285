package keys

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/awskms"
	"github.com/kanon/kanon/serde/rules/kms/vaultkms"
	"github.com/kanon/kanon/test/internal/kanontest"
)

var dataKey = encryption.NewMaterial(keyset.AES256GCM)

func roundTrip(t *testing.T, driver kms.Driver, key kms.Key) (wrapped []byte) {
	t.Helper()
	wrapped, err := driver.Wrap(t.Context(), key, dataKey)
	must(t, err)
	plain, err := driver.Unwrap(t.Context(), key, wrapped)
	if err != nil || !bytes.Equal(plain, dataKey) || bytes.Contains(wrapped, dataKey) {
		t.Fatalf("%x was wrapped to %x and came back as %x, %v", dataKey, wrapped, plain, err)
	}
	return wrapped
}

func wantDenied(t *testing.T, driver kms.Driver, key kms.Key, wrapped []byte) {
	t.Helper()
	if _, err := driver.Unwrap(t.Context(), key, wrapped); !errors.Is(err, kms.ErrDenied) || strings.Contains(err.Error(), "\n") {
		t.Errorf("%+v gave %v", key, err)
	}
}

func TestVault(t *testing.T) {
	v, driver := startVault(t), vaultkms.Driver{}
	key := func(settings map[string]string) kms.Key { return kms.Key{ID: v.keyID, Settings: settings} }
	byToken := map[string]string{"token.id": vaultToken}
	wrapped := roundTrip(t, driver, key(byToken))
	wantDenied(t, driver, key(map[string]string{"token.id": "wrong"}), wrapped)

	t.Run("a mount of several parts", func(t *testing.T) {
		v.write(t, "sys/mounts/teams/shop", `{"type":"transit"}`)
		v.write(t, "teams/shop/keys/main", "{}")
		roundTrip(t, driver, kms.Key{ID: v.url + "/teams/shop/keys/main", Settings: byToken})
	})

	t.Run("AppRole", func(t *testing.T) {
		v.write(t, "sys/auth/approle", `{"type":"approle"}`)
		v.write(t, "sys/policies/acl/orders", fmt.Sprintf(`{"policy":%q}`, `path "transit/+/orders" { capabilities = ["update"] }`))
		v.write(t, "auth/approle/role/app", `{"role_id":"app","token_policies":["orders"]}`)
		v.write(t, "auth/approle/role/app/custom-secret-id", `{"secret_id":"right"}`)
		roundTrip(t, driver, key(map[string]string{"approle.role.id": "app", "approle.secret.id": "right"}))
		wantDenied(t, driver, key(map[string]string{"approle.role.id": "app", "approle.secret.id": "wrong"}), wrapped)
	})

	t.Run("rewrapping lets an old version of the KMS key retire", func(t *testing.T) {
		t.Setenv("VAULT_TOKEN", vaultToken)
		server := kanontest.Serve(t, "--kms-allow", "hcvault://"+v.url+"/transit/")
		_, admin := connect(t, server.URL)
		kanon(t, server.URL, "keys", "create", "shared", "hcvault", v.keyID, "--shared")
		kanon(t, server.URL, "keys", "create", "own", "hcvault", v.keyID)
		wrapper, kek := encryption.Wrapper{Drivers: []kms.Driver{driver}}, keyset.KEK{KMSType: "hcvault", KMSKeyID: v.keyID}
		stored, err := wrapper.Wrap(t.Context(), kek, dataKey)
		must(t, err)
		id := func(kek string) keyset.DEKID {
			return keyset.DEKID{KEK: kek, Subject: "orders-value", Version: 1, Algorithm: keyset.AES256GCM}
		}
		for _, name := range []string{"shared", "own"} {
			_, err := admin.CreateDEK(t.Context(), keyset.DEK{DEKID: id(name), Wrapped: stored}, false)
			must(t, err)
		}

		v.write(t, "transit/keys/orders/rotate", "{}")
		kanon(t, server.URL, "keys", "rewrap", "shared")
		kanon(t, server.URL, "keys", "rewrap", "own")
		v.write(t, "transit/keys/orders/config", `{"min_decryption_version":2}`)
		if _, err := wrapper.Unwrap(t.Context(), kek, stored); err == nil {
			t.Fatal("the old version still works")
		}
		shared, err := admin.DEK(t.Context(), id("shared"), false)
		must(t, err)
		own, err := admin.DEK(t.Context(), id("own"), false)
		must(t, err)
		plain, err := wrapper.Unwrap(t.Context(), kek, own.Wrapped)
		if !bytes.Equal(shared.Plain, dataKey) || !bytes.Equal(plain, dataKey) || own.Plain != nil {
			t.Errorf("the keys are now %+v and %+v: %v", shared, own, err)
		}
	})
}

func TestAWSOnMoto(t *testing.T) {
	moto, driver := startMoto(t), awskms.Driver{}
	key := kms.Key{ID: createAWSKey(t, moto), Settings: map[string]string{"access.key.id": "test", "secret.access.key": "test"}}
	roundTrip(t, driver, key)

	key.Settings["role.arn"], key.Settings["role.external.id"] = "arn:aws:iam::123456789012:role/orders", "shop"
	roundTrip(t, driver, key)

	key.ID = key.ID[:len(key.ID)-12] + "000000000000"
	if _, err := driver.Wrap(t.Context(), key, dataKey); !errors.Is(err, kms.ErrDenied) {
		t.Errorf("a key that does not exist gave %v", err)
	}
}
