package keyset

import (
	"maps"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas/contract"
)

// The types of the rules that encrypt.
const (
	FieldRule   = "ENCRYPT"
	PayloadRule = "ENCRYPT_PAYLOAD"
)

// Needed returns the data keys, without versions, with which a schema's rules
// encrypt the records of a subject. The rule set and the metadata may be nil.
func Needed(subject string, set *contract.RuleSet, metadata *contract.Metadata) (ids []DEKID) {
	if set == nil {
		return nil
	}
	for _, rule := range slices.Concat(set.DomainRules, set.EncodingRules) {
		param := func(name string) string {
			value, given := rule.Params[name]
			if !given {
				value, _ = metadata.Property(name)
			}
			return value
		}
		algorithm, err := ParseAlgorithm(param(ParamAlgorithm))
		if (rule.Type == FieldRule || rule.Type == PayloadRule) && !rule.Disabled && err == nil {
			ids = append(ids, DEKID{KEK: param(ParamKEKName), Subject: subject, Algorithm: algorithm})
		}
	}
	return ids
}

// WithDefaults returns a rule set in which each domain rule that names a KMS key
// also names a KEK, and the KMS type if the key is an ARN. Confluent's registry
// derives both when a schema is registered. The set itself is not changed.
func WithDefaults(set *contract.RuleSet) *contract.RuleSet {
	if set == nil {
		return nil
	}
	completed := *set
	completed.DomainRules = slices.Clone(set.DomainRules)
	for i, rule := range completed.DomainRules {
		keyID, named := rule.Params[ParamKMSKeyID]
		if !named {
			continue
		}
		rest, isARN := strings.CutPrefix(keyID, "arn:")
		params := map[string]string{ParamKEKName: NameFrom(rest)}
		if isARN {
			params[ParamKMSType] = "aws-kms"
		}
		maps.Copy(params, rule.Params)
		completed.DomainRules[i].Params = params
	}
	return &completed
}
