package keyregistry

import "testing"

func TestWhatAnAllowedPrefixCovers(t *testing.T) {
	for _, c := range []struct {
		prefix, id string
		want       bool
	}{
		{"", "anything", true},
		{"https://vault.example", "https://vault.example/transit/keys/k", true},
		{"https://vault.example", "https://vault.example.other.example/transit/keys/k", false},
		{"https://vault.example", "https://vault.example:8300/transit/keys/k", false},
		{"https://vault.example:", "https://vault.example:1@other.example/transit/keys/k", false},
		{"https://vault.example/transit/keys/k", "https://vault.example/transit/keys/k", true},
		{"https://vault.example/transit/keys/k", "https://vault.example/transit/keys/k2", false},
		{"arn:aws:kms:eu-west-1:1:", "arn:aws:kms:eu-west-1:1:key/a", true},
		{"arn:aws:kms:eu-west-1:1", "arn:aws:kms:eu-west-1:12:key/a", false},
	} {
		if got := covers(c.prefix, c.id); got != c.want {
			t.Errorf("%q covers %q: %v", c.prefix, c.id, got)
		}
	}
}
