package contractcheck

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

const pii = `"confluent:tags":["PII"]`

func avro(fields string) string { return `{"type":"record","name":"C","fields":[` + fields + `]}` }

func object(properties, more string) string {
	return `{"type":"object","properties":{` + properties + `}` + more + `}`
}

func proto(fields string) string {
	return `syntax = "proto3"; import "confluent/meta.proto"; message C { ` + fields + ` } message Other { string x = 1; }`
}

func domain(rules ...string) string { return `{"domainRules":[` + strings.Join(rules, ",") + `]}` }

func condition(expr string) string {
	return fmt.Sprintf(`{"name":"check","type":"CEL","kind":"CONDITION","mode":"WRITE","expr":%q}`, expr)
}

func onFields(kind, expr string) string {
	return fmt.Sprintf(`{"name":"each","type":"CEL_FIELD","kind":%q,"tags":["PII"],"expr":%q}`, kind, expr)
}

func migration(mode, expr string) string {
	return fmt.Sprintf(`{"migrationRules":[{"name":"move","type":"JSONATA","mode":%q,"expr":%q}]}`, mode, expr)
}

const (
	seal   = `{"name":"seal","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k"}}`
	ssn    = `{"name":"ssn","type":"string",` + pii + `}`
	qty    = `{"name":"qty","type":"int"}`
	height = `{"name":"height","type":"int"}`
	tagged = ` [(confluent.field_meta).tags = "PII"];`
)

func TestHazards(t *testing.T) {
	for name, c := range map[string]struct {
		// The old version has oldRules, or else the same rules, which are then inherited.
		old, next, rules, oldRules, tags string
		// want lists each finding's name and path, with a star if it has an example.
		want string
	}{
		"a sound contract":       {old: avro(ssn + "," + qty), next: avro(ssn + "," + qty + "," + height), rules: domain(condition("message.qty > 0 && message.ssn.matches('^[0-9]+$')"), seal)},
		"records used as maps":   {next: avro(qty), rules: domain(condition("message['qty'] == 1.0 && 'qty' in message && message.qty != null"))},
		"renamed field":          {old: avro(qty), next: avro(height), rules: domain(condition("message.qty > 0")), want: "RULE_DOES_NOT_COMPILE qty*"},
		"retyped field":          {old: avro(qty), next: avro(`{"name":"qty","type":"string"}`), rules: domain(condition("message.qty > 0")), want: "RULE_DOES_NOT_COMPILE *"},
		"field in a guard":       {old: avro(qty), next: avro(height), rules: domain(condition("message.qty > 0 ; false")), want: "RULE_DOES_NOT_COMPILE qty"},
		"field in a loop":        {next: avro(`{"name":"l","type":["null",{"type":"array","items":{"type":"record","name":"I","fields":[` + qty + `]}}]}`), rules: domain(condition("message.l == null || message.l.all(i, i.count > 0)")), want: "RULE_DOES_NOT_COMPILE count*"},
		"syntax":                 {next: avro(qty), rules: domain(condition("message.qty >")), want: "RULE_DOES_NOT_COMPILE *"},
		"no boolean":             {next: avro(qty), rules: domain(condition("'yes'")), want: "RULE_DOES_NOT_COMPILE "},
		"stored timestamp":       {next: avro(`{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}`), rules: domain(condition("message.at > 0"))},
		"one of two messages":    {next: proto(`int32 qty = 1;`), rules: domain(condition("message.qty > 0"))},
		"renamed in Protobuf":    {old: proto(`int32 qty = 1;`), next: proto(`int32 count = 1;`), rules: domain(condition("message.qty > 0")), want: "RULE_DOES_NOT_COMPILE qty*"},
		"undeclared property":    {old: object(`"a":{}`, ""), next: object(`"a":{},"b":{}`, ""), rules: domain(condition("!has(message.x) || message.x > 0"))},
		"renamed behind has":     {old: object(`"x":{"type":"integer"}`, ""), next: object(`"y":{"type":"integer"}`, ""), rules: domain(condition("!has(message.x) || message.x > 0")), want: "RULE_DOES_NOT_COMPILE x"},
		"field rule's type":      {next: avro(`{"name":"n","type":"int",` + pii + `}`), rules: domain(onFields("TRANSFORM", "value + 'x'")), want: "RULE_DOES_NOT_COMPILE n*"},
		"field rule's guard":     {next: avro(ssn), rules: domain(onFields("TRANSFORM", "name == 'sn' ; 'x'")), want: "RULE_ACTS_ON_NOTHING "},
		"inline rule":            {next: avro(`{"name":"n","type":"int","confluent:rules":[{"name":"r","expr":"this.isEmail()"}]}`), want: "RULE_DOES_NOT_COMPILE "},
		"JSONata syntax":         {next: avro(qty), rules: migration("UPGRADE", "qty ?? 1"), want: "RULE_DOES_NOT_COMPILE "},
		"no key":                 {next: avro(ssn), rules: domain(`{"name":"seal","type":"ENCRYPT","tags":["PII"]}`), want: "RULE_DOES_NOT_COMPILE "},
		"transform's result":     {next: avro(qty + "," + height), rules: domain(`{"name":"t","type":"CEL","expr":"{'qty': 1}"}`), want: "RULE_RESULT_DOES_NOT_FIT *"},
		"lost tag":               {old: avro(ssn), next: avro(`{"name":"ssn","type":"string"}`), rules: domain(seal), want: "TAG_LOST ssn*, RULE_ACTS_ON_NOTHING "},
		"lost in Protobuf":       {old: proto(`string a = 1` + tagged + `string b = 2` + tagged), next: proto(`string a = 1` + tagged + `string b = 2;`), rules: domain(seal), want: "TAG_LOST b*"},
		"lost rule":              {old: avro(ssn), next: avro(ssn + "," + qty), oldRules: domain(seal), rules: `{}`, want: "TAG_PROTECTS_NOTHING ssn"},
		"misspelt tag":           {next: avro(ssn + `,{"name":"b","type":"string","confluent:tags":["pii"]}`), rules: domain(seal), want: "TAG_PROTECTS_NOTHING b"},
		"tags as labels":         {next: avro(ssn), rules: domain(condition("true"))},
		"idle pattern":           {next: avro(qty), tags: "C.ssn", want: "TAG_PROTECTS_NOTHING "},
		"shadowed rule":          {next: avro(ssn), rules: domain(seal, strings.Replace(seal, "seal", "again", 1)), want: "RULE_ACTS_ON_NOTHING "},
		"tag on items":           {next: object(`"l":{"type":"array","items":{"type":"string",`+pii+`}}`, ""), rules: domain(seal), want: "RULE_ACTS_ON_NOTHING , TAG_PROTECTS_NOTHING l"},
		"tag on a JSON map":      {next: object(`"m":{"type":"object","additionalProperties":{"type":"string"},`+pii+`}`, ""), rules: domain(seal), want: "TAG_PROTECTS_NOTHING m, RULE_ACTS_ON_NOTHING "},
		"tag within a JSON map":  {next: object(``, `,"additionalProperties":`+object(`"s":{"type":"string",`+pii+`}`, "")), rules: domain(seal), want: "RULE_ACTS_ON_NOTHING , TAG_PROTECTS_NOTHING s"},
		"tag on a record":        {next: avro(`{"name":"to",` + pii + `,"type":{"type":"record","name":"A","fields":[{"name":"s","type":"string"}]}}`), rules: domain(seal), want: "CLIENTS_DISAGREE to*"},
		"tag on a message":       {next: proto(`Other to = 1` + tagged), rules: domain(seal), want: "FIELD_CANNOT_BE_ENCRYPTED to*"},
		"recursive record":       {next: avro(ssn + `,{"name":"next","type":["null","C"]}`), rules: domain(seal), want: "CLIENTS_DISAGREE ssn*"},
		"encrypted number":       {next: avro(`{"name":"n","type":"int",` + pii + `}`), rules: domain(seal), want: "FIELD_CANNOT_BE_ENCRYPTED n*"},
		"number in a union":      {next: avro(`{"name":"n","type":["int","string"],` + pii + `}`), rules: domain(seal), want: "CLIENTS_DISAGREE n"},
		"absent property":        {next: object(`"s":{"type":"string",`+pii+`}`, ""), rules: domain(seal), want: "CLIENTS_DISAGREE s"},
		"null property":          {next: object(`"s":{"type":["null","string"],`+pii+`}`, ""), rules: domain(onFields("TRANSFORM", "'x'")), want: "CLIENTS_DISAGREE s"},
		"condition on items":     {next: avro(`{"name":"l","type":{"type":"array","items":"string"},` + pii + `}`), rules: domain(onFields("CONDITION", "value != ''")), want: "CLIENTS_DISAGREE l*"},
		"condition and boolean":  {next: avro(ssn + `,{"name":"b","type":"boolean"}`), rules: domain(onFields("CONDITION", "value != ''")), want: "CLIENTS_DISAGREE b"},
		"pattern in an array":    {next: object(`"l":{"type":"array","items":`+object(`"s":{"type":"string"}`, "")+`}`, ""), tags: "$.l.s", want: "CLIENTS_DISAGREE l.s"},
		"unanchored pattern":     {next: avro(ssn), rules: domain(condition("message.ssn.matches('[0-9]')")), want: "CLIENTS_DISAGREE "},
		"maxLength":              {next: object(`"s":{"type":"string","maxLength":200,`+pii+`}`, `,"required":["s"]`), rules: domain(seal), want: "CIPHERTEXT_BREAKS_CONSTRAINT s*"},
		"uuid":                   {next: avro(`{"name":"id","type":{"type":"string","logicalType":"uuid"},` + pii + `}`), rules: domain(seal), want: "CIPHERTEXT_BREAKS_CONSTRAINT id"},
		"condition after cipher": {next: avro(ssn), rules: domain(seal, condition("size(message.ssn) == 9")), want: "CIPHERTEXT_BREAKS_CONSTRAINT ssn"},
		"a sound migration":      {old: avro(qty), next: avro(height), oldRules: `{}`, rules: migration("UPGRADE", "{'height': qty}")},
		"migration's result":     {old: avro(qty), next: avro(height), oldRules: `{}`, rules: migration("UPGRADE", "{'hight': qty}"), want: "RULE_RESULT_DOES_NOT_FIT *"},
		"downgrade's result":     {old: object(`"a":{"type":"integer"}`, `,"required":["a"]`), next: object(`"b":{"type":"string"}`, `,"required":["b"]`), oldRules: `{}`, rules: migration("DOWNGRADE", "{'a': b}"), want: "RULE_RESULT_DOES_NOT_FIT *"},
		"inherited migration":    {old: object(`"height":{"type":"integer"}`, ""), next: object(`"height":{"type":"integer"},"b":{}`, ""), rules: migration("UPGRADE", "{'height': size}"), want: "MIGRATION_RUNS_TWICE *"},
		"harmless repeat":        {old: avro(height), next: avro(height + `,{"name":"n","type":"int","default":0}`), rules: migration("UPGRADE", "$exists(size) ? {'height': size} : $")},
	} {
		t.Run(name, func(t *testing.T) {
			change := hazard.Change{New: parse(t, c.next, c.rules), InheritsRules: c.oldRules == ""}
			if c.tags != "" {
				change.New.Metadata = &contract.Metadata{Tags: map[string][]string{c.tags: {"PII"}}}
			}
			if c.old != "" {
				change.Previous = new(parse(t, c.old, c.rules))
			}
			if c.oldRules != "" {
				change.Previous = new(parse(t, c.old, c.oldRules))
			}
			findings := Find(change)
			var got []string
			for _, f := range findings {
				got = append(got, f.Rule+" "+f.Path+map[bool]string{true: "*"}[f.Example != nil])
				t.Log(f.Message, f.Example)
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q; want %q", got, c.want)
			}
			if again := Find(change); !reflect.DeepEqual(findings, again) {
				t.Errorf("a second run found %+v", again)
			}
		})
	}
}

func parse(t *testing.T, text, ruleSet string) hazard.Version {
	t.Helper()
	format := schemas.JSON
	if strings.HasPrefix(text, "syntax") {
		format = schemas.Protobuf
	} else if strings.HasPrefix(text, `{"type":"record"`) {
		format = schemas.Avro
	}
	schema, err := formats.Parse(format, schemas.Source{Text: text}, schemas.ParseOptions{})
	if err != nil {
		t.Fatal(err)
	}
	version := hazard.Version{Schema: schema}
	if ruleSet != "" {
		if err := json.Unmarshal([]byte(ruleSet), &version.RuleSet); err != nil {
			t.Fatal(err)
		}
	}
	return version
}
