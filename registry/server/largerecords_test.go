package server_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheTopicPageKeepsOnlyTheStartOfLargeRecords(t *testing.T) {
	r := start(t, server.Config{})
	client := kafkaClient(t, r.BrokerAddr(), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("large"),
		kgo.ProducerBatchCompression(kgo.GzipCompression()), kgo.ProducerBatchMaxBytes(8<<20))
	for _, size := range []int{10, 2 << 20, 5 << 20} {
		must(t, client.ProduceSync(t.Context(), kgo.SliceRecord(bytes.Repeat([]byte("a"), size))).FirstErr())
	}
	page := r.want("GET /ui/topic?name=large", "", 200).body
	if got := strings.Count(page, "only its start is shown"); got != 2 {
		t.Errorf("%d records are marked as cut, want 2", got)
	}
}
