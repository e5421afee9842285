package broker

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// picky refuses data that starts with "bad", unless the record has a header "pardon".
type picky struct{ away atomic.Bool }

func (p *picky) Checker(_ context.Context, rule ValidationRule) Checker {
	return func(data []byte, headers []Header) error {
		if p.away.Load() {
			return fmt.Errorf("%w: no answer", ErrValidatorUnavailable)
		}
		if data == nil || bytes.HasPrefix(data, []byte("bad")) && (len(headers) == 0 || string(headers[0].Key) != "pardon") {
			return fmt.Errorf("%+v", rule)
		}
		return nil
	}
}

func TestRefusalsNameTheRecordAndTheReason(t *testing.T) {
	n := startNode(t, Config{Validator: new(picky), ProtectedTopics: []string{"_schemas"}})
	n.createTopic("t", 1, "confluent.key.schema.validation=true", "kanon.value.validation=payload",
		"confluent.value.subject.name.strategy=io.confluent.kafka.serializers.subject.RecordNameStrategy")
	w := n.wire()
	result := w.produced(produceRequest("t", acksAll, plainBatch("a=1", "b=bad", "tombstone", "bad=2")))
	equal(t, result.ErrorCode, kerr.InvalidRecord.Code)
	mentions(t, *result.ErrorMessage, "record 1 of the batch: the value is refused")
	var refusals []string
	for _, r := range result.ErrorRecords {
		refusals = append(refusals, fmt.Sprint(r.RelativeOffset, " ", *r.ErrorMessage))
	}
	equal(t, strings.Join(refusals, "\n"), "1 the value is refused: {Topic:t Key:false Strategy:RecordNameStrategy Payload:true Conditions:false Budget:5s}\n"+
		"3 the key is refused: {Topic:t Key:true Strategy:TopicNameStrategy Payload:false Conditions:false Budget:5s}")
	w.mustProduce("t", plainBatch("=keyless", "tombstone"))
	equal(t, w.contents("t"), "0:=keyless 1:tombstone")

	n.createTopic("_schemas", 1, "kanon.value.validation=payload")
	dialWire(t, n.Broker).mustProduce("_schemas", plainBatch("a=bad"))

	n.config.Validator = nil
	n.restart()
	_, err := n.wire().produce("t", plainBatch("a=1"))
	failsWith(t, err, kerr.InvalidRecord)
}

func TestValidationOpensCompressedBatches(t *testing.T) {
	n := startNode(t, Config{Validator: new(picky), Settings: map[string]string{"kanon.decompressed.batch.max.bytes": "10000"}})
	n.createTopic("t", 1, "confluent.value.schema.validation=true")
	for _, codec := range codecs {
		client := n.client(kgo.ProducerBatchCompression(codec))
		bad := "a=bad" + strings.Repeat(".", 1000)
		failsWith(t, client.ProduceSync(n.ctx, record("t", bad)).FirstErr(), kerr.InvalidRecord)
		pardoned := record("t", bad)
		pardoned.Headers = []kgo.RecordHeader{{Key: "pardon"}}
		check(t, client.ProduceSync(n.ctx, pardoned).FirstErr())
		if codec != kgo.NoCompression() {
			failsWith(t, client.ProduceSync(n.ctx, record("t", "a="+strings.Repeat(".", 10_000))).FirstErr(), kerr.MessageTooLarge)
		}
	}
}

func TestAnOutageIsRetriableAndKeepsTheOrder(t *testing.T) {
	validator := new(picky)
	n := startNode(t, Config{Validator: validator})
	n.createTopic("t", 1, "kanon.value.validation=id")
	w, first, second := n.wire(), build(batch.Producer{ID: 1}, 1, "a=1"), build(batch.Producer{ID: 1, Sequence: 1}, 1, "a=2")
	validator.away.Store(true)
	_, err := w.produce("t", first)
	equal(t, kerr.IsRetriable(err), true)
	validator.away.Store(false)
	_, err = w.produce("t", second)
	failsWith(t, err, kerr.OutOfOrderSequenceNumber)
	w.mustProduce("t", first)
	w.mustProduce("t", second)
	equal(t, w.contents("t"), "0:a=1 1:a=2")
}
