package peers

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// Vault returns the program of HashiCorp Vault. It skips the test on a machine
// that lacks micromamba, which installs it.
func Vault(t testing.TB) string {
	t.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skipf("Vault cannot be installed: %v", err)
	}
	dir := install(t, "vault.yml", []string{"micromamba", "create", "-q", "-y", "-p", "./env", "-f", "vault.yml"})
	return filepath.Join(dir, "env", "bin", "vault")
}

// KMSPython returns an interpreter that has moto, which imitates AWS, and
// Confluent's client with what it needs for encryption.
func KMSPython(t testing.TB) string {
	t.Helper()
	return python(t, "kms-requirements.txt")
}
