package rules_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/hamba"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/cel"
	"github.com/kanon/kanon/serde/rules/dlq"
	"github.com/kanon/kanon/serde/rules/encrypt"
	"github.com/kanon/kanon/serde/rules/jsonata"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
)

type payment struct {
	Amount int    `avro:"amount" json:"amount"`
	Card   string `avro:"card" json:"card"`
}

const (
	paymentSchema = `{"type":"record","name":"Payment","fields":[{"name":"amount","type":"int"},{"name":"card","type":"string","confluent:tags":["PII"]}]}`
	positive      = `{"name":"positive","type":"CEL","kind":"CONDITION","mode":"WRITEREAD","expr":"message.amount > 0","onFailure":"DLQ","params":{"dlq.topic":"dead"}}`
	seal          = `{"name":"seal","type":"ENCRYPT","tags":["PII"],"params":{"encrypt.kek.name":"k","encrypt.kms.type":"local-kms","encrypt.kms.key.id":"k"}}`
)

func (r *testRegistry) version(t *testing.T, schema, ruleSet string) {
	t.Helper()
	r.register(t, "pay-value", map[string]any{"schema": schema, "ruleSet": json.RawMessage(ruleSet)})
}

func (r *testRegistry) engines() []serde.Option {
	return []serde.Option{
		serde.Executors(slices.Concat(cel.Executors(), jsonata.Executors(), encrypt.New(r.client, localkms.Driver{}))...),
		serde.RuleSettings(map[string]string{"rule.executors._default_.param.secret": "s"}),
	}
}

// pair is a serializer and a deserializer of payments with the same options.
type pair struct {
	*serde.Serializer[payment]
	*serde.Deserializer[payment]
}

func (r *testRegistry) pair(t *testing.T, options ...serde.Option) pair {
	t.Helper()
	options = append([]serde.Option{serde.Schema(paymentSchema)}, options...)
	serializer, err := avro.NewSerializer[payment](r.client, options...)
	must(t, err)
	deserializer, err := avro.NewDeserializer[payment](r.client, options...)
	must(t, err)
	return pair{serializer, deserializer}
}

func TestEveryAvroModeRunsRulesAndLeavesTheValueAlone(t *testing.T) {
	r := startRegistry(t)
	r.version(t, paymentSchema, `{"domainRules":[`+seal+`]}`)
	options := append(r.engines(), serde.Schema(paymentSchema))
	value, generic := &payment{5, "4111"}, &map[string]any{"amount": 5, "card": "4111"}
	reflected, err := r.pair(t, options...).Serialize(t.Context(), "pay", value)
	must(t, err)
	viaHamba, err := hamba.NewSerializer[payment](r.client, options...)
	must(t, err)
	second, err := viaHamba.Serialize(t.Context(), "pay", value)
	must(t, err)
	viaMap, err := avro.NewSerializer[map[string]any](r.client, options...)
	must(t, err)
	third, err := viaMap.Serialize(t.Context(), "pay", generic)
	must(t, err)
	if value.Card != "4111" || (*generic)["card"] != "4111" {
		t.Errorf("the values became %v and %v", value, generic)
	}
	reader, err := hamba.NewDeserializer[payment](r.client, options...)
	must(t, err)
	for _, frame := range [][]byte{reflected, second, third} {
		got, err := reader.Deserialize(t.Context(), "pay", frame)
		if err != nil || *got != *value || strings.Contains(string(frame), "4111") {
			t.Errorf("%q is read as %v, %v", frame, got, err)
		}
	}
}

func TestARuleThatCannotRunRefusesOnlyItsDirection(t *testing.T) {
	r := startRegistry(t)
	r.version(t, paymentSchema, `{"domainRules":[{"name":"mask","type":"CEL_FIELD","mode":"WRITE","tags":["PII"],"expr":"'*'","onFailure":"NONE"}]}`)
	_, err := r.pair(t).Serialize(t.Context(), "pay", &payment{5, "4111"})
	if !errors.Is(err, serde.ErrUnsupportedRule) || !strings.Contains(err.Error(), "serde/rules/cel") {
		t.Errorf("got %v; want a refusal that names the package", err)
	}
	for want, option := range map[string]serde.Option{"*": r.engines()[0], "by name": serde.DisableRules("mask"), "by type": serde.DisableRuleTypes("CEL_FIELD")} {
		frame, err := r.pair(t, option).Serialize(t.Context(), "pay", &payment{5, strings.Replace(want, "*", "4111", 1)})
		must(t, err)
		if got, err := r.pair(t).Deserialize(t.Context(), "pay", frame); err != nil || got.Card != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
	untagged := serde.Schema(strings.Replace(paymentSchema, `,"confluent:tags":["PII"]`, "", 1))
	_, err = r.pair(t, r.engines()[0], untagged).Serialize(t.Context(), "pay", &payment{5, "4111"})
	if !errors.Is(err, serde.ErrIncompatible) || !strings.Contains(err.Error(), "'card' would lose the tag") {
		t.Errorf("got %v; want the schema without the tag refused", err)
	}
}

func TestMigrationAcrossVersionsWithoutRules(t *testing.T) {
	r := startRegistry(t)
	r.version(t, paymentSchema, `{"domainRules":[`+seal+`]}`)
	frame, err := r.pair(t, r.engines()...).Serialize(t.Context(), "pay", &payment{5, "4111"})
	must(t, err)
	r.version(t, paymentSchema, `{"migrationRules":[{"name":"cents","type":"JSONATA","mode":"UPGRADE","expr":"$merge([$, {'amount': amount * 100}])"}]}`)
	r.version(t, strings.Replace(paymentSchema, `]}]}`, `]},{"name":"note","type":"string","default":""}]}`, 1), `{"domainRules":[`+seal+`]}`)
	got, err := r.pair(t, append(r.engines(), serde.UseLatest())...).Deserialize(t.Context(), "pay", frame)
	if err != nil || *got != (payment{500, "4111"}) {
		t.Errorf("got %v, %v; want 500 and the card", got, err)
	}
}

func TestJSONSchemaValidatesTheCiphertext(t *testing.T) {
	r := startRegistry(t)
	const schema = `{"type":"object","properties":{"amount":{"type":"integer"},"card":{"type":"string","maxLength":16,"confluent:tags":["PII"]}}}`
	r.register(t, "pay-value", map[string]any{"schemaType": "JSON", "schema": schema, "ruleSet": json.RawMessage(`{"domainRules":[` + seal + `]}`)})
	serializer, err := jsonschema.NewSerializer[payment](r.client, append(r.engines(), serde.Schema(schema))...)
	must(t, err)
	if _, err := serializer.Serialize(t.Context(), "pay", &payment{5, "4111"}); !errors.Is(err, serde.ErrBadRecord) {
		t.Errorf("got %v; want the ciphertext refused for its length", err)
	}
}

func TestAReaderFindsTheKeyOfAProducerInsideOrOutsideTheSchemasContext(t *testing.T) {
	r := startRegistry(t)
	r.register(t, ":.eu:pay-value", map[string]any{"schema": paymentSchema, "ruleSet": json.RawMessage(`{"domainRules":[` + seal + `]}`)})
	// The first producer's plain subject is found only in .eu. As in Confluent's clients,
	// it encrypts with the plain subject's key all the same.
	for _, subject := range []string{"pay-value", ":.eu:pay-value"} {
		strategy := serde.Strategy(func(string, string, bool) (string, error) { return subject, nil })
		for _, options := range [][]serde.Option{{strategy}, {strategy, serde.IDInHeader()}} {
			producer := r.pair(t, slices.Concat(r.engines(), options, []serde.Option{serde.UseLatest()})...)
			record, want := &kgo.Record{Topic: "pay"}, payment{1, "4111"}
			must(t, producer.SerializeRecord(t.Context(), record, &want))
			got, err := r.pair(t, r.engines()...).DeserializeRecord(t.Context(), record)
			if err != nil || *got != want {
				t.Errorf("from %s with the headers %q, read %+v, %v", subject, record.Headers, got, err)
			}
		}
		_, err := encryption.Remote(r.client).DEK(t.Context(), keyset.DEKID{KEK: "k", Subject: subject, Algorithm: "AES256_GCM", Version: 1}, false)
		must(t, err)
	}
}

func TestDeadLetters(t *testing.T) {
	r := startRegistry(t)
	r.version(t, paymentSchema, `{"domainRules":[`+positive+`,`+seal+`]}`)
	kafka, err := kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.AllowAutoTopicCreation(), kgo.ConsumeTopics("dead"))
	must(t, err)
	defer kafka.Close()
	options := append(r.engines(), serde.Actions(dlq.New(kafka)), serde.RuleSettings(map[string]string{"dlq.auto.flush": "true"}))
	strict, bad := r.pair(t, options...), &payment{-1, "4111"}

	record := &kgo.Record{Topic: "pay", Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "own", Value: []byte("1")}}}
	wantRule(t, strict.SerializeRecord(t.Context(), record, bad), "positive")
	must(t, r.pair(t, append(options, serde.DisableRules("positive"))...).SerializeRecord(t.Context(), record, bad))
	_, err = strict.DeserializeRecord(t.Context(), record)
	wantRule(t, err, "positive")

	var letters []*kgo.Record
	for len(letters) < 2 {
		fetches := kafka.PollFetches(t.Context())
		must(t, fetches.Err())
		letters = append(letters, fetches.Records()...)
	}
	for i, want := range []string{`{"amount":-1,"card":"<REDACTED>"}`, string(record.Value)} {
		var headers []string
		for _, header := range letters[i].Headers {
			headers = append(headers, header.Key+"="+string(header.Value))
		}
		wantHeaders := "own=1 __rule.name=positive __rule.mode=" + []string{"WRITE", "READ"}[i] +
			" __rule.subject=pay-value __rule.topic=pay __rule.exception=the condition is false: message.amount > 0"
		if string(letters[i].Value) != want || string(letters[i].Key) != "k" || strings.Join(headers, " ") != wantHeaders {
			t.Errorf("letter %d has the key %q, the value %q and the headers %q", i, letters[i].Key, letters[i].Value, headers)
		}
	}

	// Reading a dead letter skips the rule that sent it. Its key belongs to the first topic's subject.
	letters[1].Topic = "pay"
	if got, err := strict.DeserializeRecord(t.Context(), letters[1]); err != nil || *got != *bad {
		t.Errorf("the dead letter is read as %v, %v", got, err)
	}
	// No header turns encryption off.
	record.Headers = []kgo.RecordHeader{{Key: "__rule.name", Value: []byte("seal")}}
	must(t, strict.SerializeRecord(t.Context(), record, &payment{5, "4111"}))
	if strings.Contains(string(record.Value), "4111") {
		t.Errorf("wrote %q", record.Value)
	}
}

// lastFour is a user's own field rule.
type lastFour struct{}

func (lastFour) Type() string { return "LAST_FOUR" }

func (lastFour) Compile(c *rules.Context) (rules.Func, error) {
	mask := c.Param("mask")
	return c.Fields(func(_ context.Context, _ *rules.Field, value any) (any, error) {
		text, _ := value.(string)
		if len(text) < 4 {
			return nil, errors.New("too short")
		}
		return mask + text[len(text)-4:], nil
	})
}

// note is a user's own action, which lets the record go on.
type note struct{ seen *[]string }

func (note) Type() string { return "NOTE" }

func (n note) Run(_ context.Context, event rules.Event) error {
	*n.seen = append(*n.seen, event.Rule.Name+": "+event.Err.Error())
	return nil
}

func TestOwnExecutorAndAction(t *testing.T) {
	r := startRegistry(t)
	r.version(t, paymentSchema, `{"domainRules":[{"name":"mask","type":"LAST_FOUR","mode":"WRITE","tags":["PII"],"params":{"mask":"**"},"onFailure":"NOTE"}]}`)
	var seen []string
	p := r.pair(t, serde.Executors(lastFour{}), serde.Actions(note{&seen}))
	for card, want := range map[string]string{"41112222": "**2222", "41": "41"} {
		frame, err := p.Serialize(t.Context(), "pay", &payment{5, card})
		must(t, err)
		if got, err := p.Deserialize(t.Context(), "pay", frame); err != nil || got.Card != want {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
	if !slices.Equal(seen, []string{"mask: field Payment.card: too short"}) {
		t.Errorf("the action saw %q", seen)
	}
}
