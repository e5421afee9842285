package ui

import (
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/registry"
)

// onlyDecryption turns off the other rules and all actions, so that a page shows
// a record as it was before it was encrypted, and viewing it has no effect.
var onlyDecryption = map[string]string{
	"rule.executors._CEL_.disabled":       "true",
	"rule.executors._CEL_FIELD_.disabled": "true",
	"rule.executors._JSONATA_.disabled":   "true",
	"rule.executors._default_.onSuccess":  "NONE",
	"rule.executors._default_.onFailure":  "ERROR",
}

// decryption returns rules that decrypt with the keys that the visitor may use.
// They keep those keys, so they must not outlive the page.
func (v *visit) decryption() rulechain.Config {
	return rulechain.Config{Executors: encryption.Executors(v.Keys.Source(v.Principal)), Settings: onlyDecryption}
}

func encrypts(version *registry.Version) bool {
	return version != nil && len(keyset.Needed(version.Subject, version.RuleSet, version.Metadata)) > 0
}
