package contracts

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Each subject has two versions, which the property major names. The second calls
// the field qty count. There is no list of messages, since under a field rule
// Confluent's Go client panics on one.
var formats = map[schemas.Type]string{
	schemas.Avro: `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"string"},{"name":"qty","type":"int"},
		{"name":"buyer","type":"string","confluent:tags":["PII"]},
		{"name":"to","type":{"type":"record","name":"Address","fields":[{"name":"street","type":"string","confluent:tags":["PII"]}]}}]}`,
	schemas.JSON: `{"type":"object","title":"Order","properties":{"id":{"type":"string"},"qty":{"type":"integer"},
		"buyer":{"type":"string","confluent:tags":["PII"]},
		"to":{"type":"object","properties":{"street":{"type":"string","confluent:tags":["PII"]}}}}}`,
	schemas.Protobuf: `syntax = "proto3"; package shop; import "confluent/meta.proto";
		message Order { string id = 1; int32 qty = 2; string buyer = 3 [(confluent.field_meta).tags = "PII"]; Address to = 4; }
		message Address { string street = 1 [(confluent.field_meta).tags = "PII"]; }`,
}

// shallow drops the tag within Protobuf's nested message. Confluent's Go and Node.js
// clients do not apply field rules there.
func shallow(text string, s scenario) (string, scenario) {
	s.output = strings.Replace(s.output, "<4 Rue Émile>", "4 Rue Émile", 1)
	return strings.Replace(text, `street = 1 [(confluent.field_meta).tags = "PII"]`, "street = 1", 1), s
}

func renamed(text string) string { return strings.ReplaceAll(text, "qty", "count") }

const (
	order  = `{"id":"o-1","qty":3,"buyer":"ana@example.com","to":{"street":"4 Rue Émile"}}`
	secret = "correct horse battery staple"
)

// scenario is a rule set, and what becomes of a record under it.
type scenario struct {
	name string
	// rules belong to the first version, and migrations to the second.
	rules      contract.RuleSet
	migrations []contract.Rule
	// Input is written with the version write, and read with the version read as output.
	write, read   int
	input, output string
	// refused, if set, is a record that a writer must refuse.
	refused string
	// hidden says that the frame must not show the buyer.
	hidden bool
}

func scenarios() []scenario {
	domain := func(rules ...contract.Rule) contract.RuleSet { return contract.RuleSet{DomainRules: rules} }
	cel := func(typeName, kind, mode, expr string, tags ...string) contract.Rule {
		return contract.Rule{Name: strings.ToLower(kind + mode), Type: typeName, Kind: kind, Mode: mode, Expr: expr, Tags: tags}
	}
	encrypt := func(typeName, algorithm, days string, tags ...string) contract.Rule {
		return contract.Rule{Name: "seal", Type: typeName, Kind: contract.Transform, Mode: contract.WriteRead, Tags: tags, Params: map[string]string{
			"encrypt.kek.name": "orders", "encrypt.kms.type": "local-kms", "encrypt.kms.key.id": "orders",
			"encrypt.dek.algorithm": algorithm, "encrypt.dek.expiry.days": days,
		}}
	}
	rename := func(mode, from, to string) contract.Rule {
		expr := fmt.Sprintf("$merge([$sift($, function($v, $k) {$k != '%s'}), {'%s': $.'%[1]s'}])", from, to)
		return contract.Rule{Name: strings.ToLower(mode), Type: "JSONATA", Kind: contract.Transform, Mode: mode, Expr: expr}
	}
	migrations := []contract.Rule{rename(contract.Upgrade, "qty", "count"), rename(contract.Downgrade, "count", "qty")}
	newer := renamed(order)
	check := cel("CEL", contract.Condition, contract.WriteRead, "message.qty > 0 && message.buyer.contains('@')")
	all := []scenario{
		{name: "condition", rules: domain(check), refused: strings.Replace(order, `"qty":3`, `"qty":-1`, 1)},
		{
			name:   "transform",
			rules:  domain(cel("CEL", contract.Transform, contract.Write, "{'id': message.id + '!', 'qty': 4, 'buyer': 'x', 'to': {'street': 's'}}")),
			output: `{"id":"o-1!","qty":4,"buyer":"x","to":{"street":"s"}}`,
		},
		{
			name: "field-transform",
			rules: domain(cel("CEL_FIELD", contract.Transform, contract.Write, "'<' + value", "PII"),
				cel("CEL_FIELD", contract.Transform, contract.Read, "value + '>'", "PII")),
			output: `{"id":"o-1","qty":3,"buyer":"<ana@example.com>","to":{"street":"<4 Rue Émile>"}}`,
		},
		{
			name: "field-condition", rules: domain(cel("CEL_FIELD", contract.Condition, contract.Write, "size(value) > 3", "PII")),
			refused: strings.Replace(order, "ana@example.com", "a", 1),
		},
		{name: "encrypt-gcm", rules: domain(encrypt("ENCRYPT", "AES256_GCM", "0", "PII")), hidden: true},
		{name: "encrypt-rotating", rules: domain(encrypt("ENCRYPT", "AES128_GCM", "30", "PII")), hidden: true},
		{name: "encrypt-siv", rules: domain(encrypt("ENCRYPT", "AES256_SIV", "0", "PII")), hidden: true},
		{name: "payload", rules: contract.RuleSet{EncodingRules: []contract.Rule{encrypt("ENCRYPT_PAYLOAD", "AES256_GCM", "0")}}, hidden: true},
		{name: "upgrade", migrations: migrations, read: 2, output: newer},
		{name: "downgrade", migrations: migrations, write: 2, input: newer},
	}
	for i := range all {
		s := &all[i]
		s.write, s.read, s.input, s.output = max(s.write, 1), max(s.read, 1), cmp.Or(s.input, order), cmp.Or(s.output, order)
	}
	return all
}
