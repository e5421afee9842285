package serde_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
)

// advice is the switch that the manual gives.
func advice(err error) string {
	switch {
	case err == nil:
		return "use"
	case serde.ShouldSkip(err):
		return "skip"
	case serde.ShouldRetry(err):
		return "retry"
	default:
		return "stop"
	}
}

func TestTheDocumentedSwitchLosesNoGoodRecord(t *testing.T) {
	type note struct {
		Text string `json:"text" avro:"text"`
	}
	kanon := registrytest.Start(t)
	client := must(serde.NewClient(kanon.URL, serde.Retries(0, 0, 0)))
	for i, schema := range []sr.Schema{
		{Type: sr.TypeJSON, Schema: `{"type":"object","properties":{"text":{"type":"string"},"added":{"type":"integer"}}}`},
		{Schema: `{"type":"record","name":"note","fields":[{"name":"text","type":["string","int"]}]}`},
		{Schema: `{"type":"record","name":"note","fields":[{"name":"text","type":"int"}]}`},
	} {
		must(client.SR().CreateSchema(t.Context(), fmt.Sprint(i), schema))
	}
	asJSON, asAvro := must(jsonschema.NewDeserializer[note](client)), must(avro.NewDeserializer[note](client))
	wrongPath := must(avro.NewDeserializer[note](must(serde.NewClient(kanon.URL + "/wrong"))))
	for name, c := range map[string]struct {
		deserializer *serde.Deserializer[note]
		data         []byte
		want         string
		released     error
	}{
		"good":             {asJSON, framed(1, `{"text":"a"}`), "use", nil},
		"invalid":          {asJSON, framed(1, `{"text":1}`), "skip", serde.ErrBadRecord},
		"unframed":         {asJSON, []byte("text"), "skip", serde.ErrBadRecord},
		"cut short":        {asAvro, framed(2, "\x00\x04a"), "skip", serde.ErrBadRecord},
		"added property":   {asJSON, framed(1, `{"text":"a","added":1}`), "stop", serde.ErrBadRecord},
		"new union branch": {asAvro, framed(2, "\x02\x02"), "stop", serde.ErrBadRecord},
		"changed type":     {asAvro, framed(3, "\x02"), "stop", serde.ErrBadRecord},
		"another format":   {asJSON, framed(3, "\x02"), "stop", serde.ErrBadRecord},
		"another registry": {asAvro, framed(99, ""), "stop", serde.ErrBadRecord},
		"wrong path":       {wrongPath, framed(2, "\x00\x00"), "stop", serde.ErrUnavailable},
	} {
		_, err := c.deserializer.Deserialize(t.Context(), "t", c.data)
		if got := advice(err); got != c.want || !errors.Is(err, c.released) {
			t.Errorf("%s: %s for %v, want %s", name, got, err, c.want)
		}
	}

	kanon.Stop()
	_, err := asAvro.Deserialize(t.Context(), "other", framed(2, "\x00\x00"))
	kanon.Restart()
	if _, again := asAvro.Deserialize(t.Context(), "other", framed(2, "\x00\x00")); advice(err) != "retry" || again != nil {
		t.Errorf("an outage gave %v, and the restart %v", err, again)
	}
}
