package dlq

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

const redacted = "<REDACTED>"

// describe returns what stands for a record that was being written: a lone string,
// bytes or number as Kafka's serializers write them, and anything else as JSON.
func describe(event rules.Event) ([]byte, error) {
	records, err := datum.Of(event.Codec)
	if err != nil {
		return nil, err
	}
	secret := secretRules(event)
	value, err := records.Open(event.Original)
	if err != nil {
		return nil, err
	}
	if plain, ok := primitive(records.Type().Kind, value); ok {
		if slices.ContainsFunc(secret, func(rule contract.Rule) bool { return len(rule.Tags) == 0 }) {
			return []byte(redacted), nil
		}
		return plain, nil
	}
	body := event.Original
	for _, rule := range secret {
		body, err = records.Rewrite(body, datum.Select(records.Type(), event.Metadata, rule.Tags), redact)
		if err != nil {
			return nil, err
		}
	}
	return datum.AppendText(event.Codec, nil, body)
}

// secretRules lists the rules whose fields are redacted. One without tags, such as
// the encryption of a whole body, stands for every field.
func secretRules(event rules.Event) []contract.Rule {
	types := strings.Split(cmp.Or(event.ActionSetting(actionType, "dlq.redact.rule.types"), "ENCRYPT,ENCRYPT_PAYLOAD"), ",")
	var secret []contract.Rule
	for _, rule := range event.RuleSet.Rules() {
		if !slices.ContainsFunc(types, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), rule.Type) }) {
			continue
		}
		if slices.ContainsFunc(event.RuleSet.EncodingRules, func(other contract.Rule) bool { return other.Name == rule.Name }) {
			rule.Tags = nil
		}
		secret = append(secret, rule)
	}
	return secret
}

func redact(leaf datum.Leaf, _ any) (any, error) {
	switch leaf.Kind {
	case datum.String:
		return redacted, nil
	case datum.Bytes:
		return []byte(redacted), nil
	case datum.Record, datum.Mapping:
		return nil, errors.New("a tagged Protobuf message or map cannot be redacted")
	}
	return datum.Keep{}, nil
}

func primitive(kind datum.Kind, value any) ([]byte, bool) {
	switch value := value.(type) {
	case string:
		return []byte(value), true
	case []byte:
		return bytes.Clone(value), true
	case int64:
		if kind == datum.Int && value == int64(int32(value)) {
			return binary.BigEndian.AppendUint32(nil, uint32(value)), true
		}
		return binary.BigEndian.AppendUint64(nil, uint64(value)), true
	case float64:
		if kind == datum.Float {
			return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(value))), true
		}
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(value)), true
	}
	return nil, false
}
