package avro_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

// An inlined schema, such as that of every generated type, is the same version as
// one that was registered with references.
func TestInlinedSchemaMeetsReferences(t *testing.T) {
	client := start(t)
	const part = `{"type":"record","name":"Part","fields":[{"name":"n","type":"int"}]}`
	box := func(part string) string {
		return `{"type":"record","name":"Box","fields":[{"name":"part","type":` + part + `}]}`
	}
	register(t, client, "part", part)
	register(t, client, "t-value", box(`"Part"`), sr.SchemaReference{Name: "Part", Subject: "part", Version: 1})
	for _, options := range [][]serde.Option{nil, {serde.NoAutoRegister()}} {
		data, err := write(t, client, object{"part": object{"n": 1}}, append(options, serde.Schema(box(part)))...)
		if want := []byte{0, 0, 0, 0, 2, 2}; err != nil || !bytes.Equal(data, want) {
			t.Errorf("wrote %x, %v, want %x", data, err, want)
		}
	}
}

var encryptName = &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "hide", Type: "ENCRYPT", Mode: sr.SchemaRuleModeWrite}}}

func TestInheritedRulesAreSeenBehindAnswersWithOnlyAnID(t *testing.T) {
	client := must(serde.NewClient(registrytest.Start(t, func(c *server.Config) { c.LegacyAnswers = true }).URL))
	if err := client.SR().SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatNone, DefaultRuleSet: encryptName}, "t-value")[0].Err; err != nil {
		t.Fatal(err)
	}
	if data, err := write(t, client, user{Name: "Ada"}, serde.Schema(userV1)); !errors.Is(err, serde.ErrUnsupportedRule) {
		t.Errorf("wrote %q, %v", data, err)
	}
}

func TestARefusedWriteRegistersNothing(t *testing.T) {
	client := start(t)
	must(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: userV1, SchemaRuleSet: encryptName}))
	if data, err := write(t, client, object{"name": "Ada", "age": 1}, serde.Schema(userV2)); !errors.Is(err, serde.ErrUnsupportedRule) {
		t.Errorf("wrote %q, %v", data, err)
	}
	if versions := must(client.SR().SubjectVersions(t.Context(), "t-value")); fmt.Sprint(versions) != "[1]" {
		t.Errorf("the subject has the versions %v", versions)
	}
}

func TestRulesAddedToTheSameTextAreNotBypassed(t *testing.T) {
	client := start(t)
	register(t, client, "t-value", userV1)
	must(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: userV1, SchemaRuleSet: encryptName}))
	register(t, client, "t-value", userV2)
	for _, options := range [][]serde.Option{nil, {serde.NoAutoRegister()}} {
		if data, err := write(t, client, user{Name: "Ada"}, append(options, serde.Schema(userV1))...); !errors.Is(err, serde.ErrUnsupportedRule) {
			t.Errorf("wrote %q, %v", data, err)
		}
	}
}

func TestRulesOfOneDirectionLeaveTheOtherAlone(t *testing.T) {
	client := start(t)
	must(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: userV1, SchemaRuleSet: encryptName}))
	data := must(write(t, client, user{Name: "Ada"}, serde.UseLatest(), serde.IgnoreRules()))
	if got, err := read[user](t, client, data); err != nil || got.Name != "Ada" {
		t.Errorf("under a write rule, read %v, %v", got, err)
	}

	onRead := &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "hide", Type: "ENCRYPT", Mode: sr.SchemaRuleModeRead}}}
	must(client.SR().CreateSchema(t.Context(), "t-value", sr.Schema{Schema: userV1, SchemaRuleSet: onRead}))
	data, err := write(t, client, user{Name: "Ada"}, serde.UseLatest())
	if _, readErr := read[user](t, client, data); err != nil || !errors.Is(readErr, serde.ErrUnsupportedRule) {
		t.Errorf("under a read rule, writing gave %v and reading %v", err, readErr)
	}
}

func TestAStaleIDHeaderDoesNotHideAPrefixedValue(t *testing.T) {
	client := start(t)
	record := &kgo.Record{Topic: "t"}
	if err := must(avro.NewSerializer[user](client, serde.IDInHeader())).SerializeRecord(t.Context(), record, &user{}); err != nil {
		t.Fatal(err)
	}
	deserializer := must(avro.NewDeserializer[user](client))
	for want, value := range map[user][]byte{
		// This bare value starts with a zero byte, as a prefix does.
		{}:          record.Value,
		{"Ada", 36}: must(write(t, client, user{"Ada", 36})),
	} {
		record.Value = value
		if got, err := deserializer.DeserializeRecord(t.Context(), record); err != nil || *got != want {
			t.Errorf("read %v, %v, want %v", got, err, want)
		}
	}
}
