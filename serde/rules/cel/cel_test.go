package cel

import (
	"errors"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/rulechain"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// example is a schema with one of its records.
type example struct {
	format         schemas.Type
	schema, record string
}

var (
	avro = example{schemas.Avro, `{"type":"record","name":"R","fields":[
		{"name":"s","type":["null","string"],"confluent:tags":["T"]},{"name":"none","type":["null","string"],"confluent:tags":["T"]},
		{"name":"n","type":"int","confluent:rules":[{"name":"small","doc":"n is below 5","expr":"this < 5"}]},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}},
		{"name":"m","type":{"type":"map","values":{"type":"record","name":"V","confluent:rules":[{"name":"named","expr":"this.x == '' ? 'no x' : ''"}],
			"fields":[{"name":"x","type":"string"}]}}}]}`,
		`{"s":{"string":"abc"},"none":null,"n":7,"at":1700000000000,"price":"\u0004Ò","m":{"k":{"x":""}}}`}
	protobuf = example{schemas.Protobuf, `syntax = "proto3"; package p;
		import "confluent/meta.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
		message R {
			uint64 big = 1; repeated sint32 list = 2 [(confluent.field_meta) = {tags: ["T"], rules: [{name: "short", expr: "size(this) < 2"}]}];
			google.protobuf.Timestamp at = 3; google.protobuf.StringValue maybe = 4; google.protobuf.Struct free = 5;
			map<int32, string> names = 6; State state = 7; optional int32 unset = 8 [(confluent.field_meta).rules = {name: "never", expr: "false"}];
		}
		enum State { NEW = 0; PAID = 1; }`,
		`{"big":"18446744073709551615","list":[-1,2],"at":"2023-01-01T00:00:00Z","free":{"a":[1.0]},"names":{"4":"four"},"state":"PAID"}`}
	json = example{schemas.JSON, `{"type":"object","properties":{"price":{"type":"number"},"n":{"type":"integer"},
		"either":{"oneOf":[
			{"type":"object","properties":{"kind":{"const":"a"},"v":{"type":"string","confluent:tags":["T"]}}},
			{"type":"object","properties":{"kind":{"const":"b"},"v":{"type":"string","confluent:rules":[{"name":"b","expr":"false"}]}}}]},
		"list":{"type":"array","items":{"$ref":"#/properties/either"}}}}`,
		`{"price":3,"n":3,"list":[{"kind":"a","v":"x"},{"kind":"b","v":"y"}],"extra":{"k":1.5}}`}
)

// write runs the rules on the example, and returns the result as JSON.
func (e example) write(t *testing.T, settings map[string]string, list ...contract.Rule) (string, error) {
	t.Helper()
	schema, err := formats.Parse(e.format, schemas.Source{Text: e.schema}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	codec, _ := schema.Codec("")
	body, err := codec.AppendBody(nil, []byte(e.record), schemas.JSONOptions{})
	if err != nil {
		t.Fatal(err)
	}
	config := rulechain.Config{Executors: Executors(), Settings: settings}
	chain, err := config.Write(rulechain.Place{}, rules.Contract{Schema: schema, Codec: codec, RuleSet: &contract.RuleSet{DomainRules: list}}, nil)
	if err == nil {
		body, err = chain.Run(t.Context(), body, rulechain.Origin{})
	}
	if err == nil {
		body, err = codec.AppendJSON(nil, body, schemas.JSONOptions{})
	}
	return string(body), err
}

func condition(expr string) contract.Rule {
	return contract.Rule{Name: "r", Type: "CEL", Kind: contract.Condition, Expr: expr}
}

func TestConditionsThatHold(t *testing.T) {
	for e, expressions := range map[example][]string{
		avro: {
			"message.s == 'abc' && message.none == null && message.m['k'].x == '' && 'n' in message && size(message) == 6",
			"message.at.getFullYear() == 2023 && message.at < now", "message.at == 1700000000000", "timestamp.of(message.at, 'millis') == timestamp(1700000000, 0)",
			"string(message.price) == '12.34' && decimal(message.price, 2) == decimal('12.340')", "size(message.price) == 2",
			"string(decimals.div(decimal(1), decimal(8))) == '0.125' && string(decimals.div(decimal(2), decimal(3))).endsWith('667')",
			"string(decimals.round(decimal('-2.5'))) == '-3' && string(decimals.trunc(decimal('2.59'), 1)) == '2.5' && string(decimals.sqrt(decimal(16))) == '4'",
			"decimals.lt(decimals.mul(message.price, decimal(2)), decimal(24.69)) && double(decimals.least(message.price, decimal(1))) == 1.0",
			"!message.s.matches('b') && message.s.matches('a.c') && message.s.matches('(?=.*c).*')",
			"message.n > 6.5 && message.s.upperAscii() == 'ABC' && math.greatest(1, message.n) == 7 && ['a', 'b'].join('-').replace('-', '+') == 'a+b'",
			"'a@b.org'.isEmail() && !'A <a@b.org>'.isEmail() && 'a-1.b'.isHostname() && !'a_b'.isHostname() && '::1'.isIpv6() && !'::1'.isIpv4()",
			"'x:y'.isUri() && !'/y'.isUri() && '/y'.isUriRef() && !'a b'.isUriRef()",
			"message.missing == 1 ; false", " ; true",
		},
		protobuf: {
			"message.big == 18446744073709551615u && message.list == [-1, 2] && message.names[4] == 'four' && message.state == p.State.PAID",
			"message.at == timestamp('2023-01-01T00:00:00Z') && message.maybe == null && message.free.a[0] == 1.0",
			"has(message.list) && !has(message.unset) && message.unset == 0 && message == message",
		},
		json: {"message.price * 0.5 == 1.5 && message.n / 2 == 1 && message.extra == {'k': 1.5} && message.all(k, k != 'x') && !has(message.either)"},
	} {
		for _, expr := range expressions {
			if _, err := e.write(t, nil, condition(expr)); err != nil {
				t.Errorf("%s: %v", expr, err)
			}
		}
	}
	search := map[string]string{"cel.regex.engine": "re2"}
	if _, err := avro.write(t, search, condition("message.s.matches('b')")); err != nil {
		t.Errorf("under re2, matches must search: %v", err)
	}
}

func TestTransforms(t *testing.T) {
	for _, c := range []struct {
		example
		typeName, expr, want string
	}{
		{avro, "CEL_FIELD", "value == null ? dyn('was null') : null", `{"s":null,"none":{"string":"was null"},"n":7`},
		{avro, "CEL_FIELD", "typeName == 'STRING' ; value + string(message.n) + tags[0]", `{"s":{"string":"abc7T"},"none":null`},
		{avro, "CEL_FIELD", "3", "field R.s: expected null | string, found 3"},
		{avro, "CEL", "{'s': null, 'none': 'x', 'n': 1, 'at': message.at + duration('1s'), 'price': decimals.neg(message.price), 'm': message.m}",
			`{"s":null,"none":{"string":"x"},"n":1,"at":1700000001000,"price":"û.","m":{"k":{"x":""}}}`},
		{avro, "CEL", "{'s': null}", "its result does not fit the schema: field none: the field is missing"},
		{avro, "CEL", "null", "the transform gave null"},
		{protobuf, "CEL_FIELD", "value * 100", `"list":[-100,200]`},
		{protobuf, "CEL_FIELD", "value * 10000000000", "fits sint32"},
		{protobuf, "CEL", "p.R{at: message.at, names: message.names, state: p.State.NEW}", `"at":"2023-01-01T00:00:00Z","names":{"4":"four"},"state":"NEW"`},
		{json, "CEL_FIELD", "fullName", `"list":[{"kind":"a","v":"$.list[0].v"},{"kind":"b","v":"y"}],"extra":{"k":1.5}`},
		{json, "CEL", "{'n': message.n + 1, 'more': message.extra}", `{"more":{"k":1.5},"n":4}`},
	} {
		got, err := c.write(t, nil, contract.Rule{Name: "r", Type: c.typeName, Tags: []string{"T"}, Expr: c.expr})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s gives %s; want %s", c.expr, got, c.want)
		}
	}
}

func TestInlineRules(t *testing.T) {
	settings := map[string]string{"validation.rules.execution": "BEFORE_DOMAIN_RULES"}
	for e, want := range map[example]string{
		avro:     `rule "small" failed: the condition is false: n: small: n is below 5; m["k"]: named: no x`,
		protobuf: `rule "short" failed: the condition is false: list: short: size(this) < 2`,
		json:     `rule "b" failed: the condition is false: list[1].v: b: false`,
	} {
		if _, err := e.write(t, settings); err == nil || err.Error() != want {
			t.Errorf("got %v; want %s", err, want)
		}
	}
	settings["validation.rules.fail.fast"] = "true"
	if _, err := avro.write(t, settings); err == nil || !strings.HasSuffix(err.Error(), "below 5") {
		t.Errorf("got %v; want only the first violation", err)
	}
}

func TestCostLimit(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	loops := strings.Repeat(ten+".all(x, ", 9) + "true" + strings.Repeat(")", 9)
	for _, expr := range []string{
		loops, loops + " ; true",
		"[[1]]" + strings.Repeat(".map(l, l + l)", 40) + ".all(l, 2 in l)",
		"[[1]]" + strings.Repeat(".map(l, [l, l])", 40) + ".all(l, l == l)",
		"['aaaaaaaaaa']" + strings.Repeat(".map(s, s.replace('', s))", 6) + "[0] == ''",
	} {
		_, err := avro.write(t, map[string]string{"cel.cost.limit": "20000"}, condition(expr))
		if !errors.Is(err, celexpr.ErrCost) {
			t.Errorf("%.60s gives %v; want the limit", expr, err)
		}
	}
}
