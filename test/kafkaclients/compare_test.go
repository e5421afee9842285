package kafkaclients

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/internal/testkit/rawbatch"
	"github.com/kanon/kanon/test/internal/kafkatest"
	"github.com/kanon/kanon/test/internal/kanontest"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// knownDifferences maps an answer of Kafka's to Kanon's.
var knownDifferences = map[string]string{
	// Kafka refuses a_b beside a.b only because its metrics would confuse them.
	"create a_b: INVALID_TOPIC_EXCEPTION 0": "create a_b: <nil> 1",
	// The request is wrong twice over, and each broker names another fault.
	"alter missing 2: INVALID_CONFIG": "alter missing 2: UNKNOWN_TOPIC_OR_PARTITION",
}

// TestAnswersAreApacheKafkas plays the same requests, in the same versions, to both
// brokers. IDs that a broker makes up are left out of the transcripts.
func TestAnswersAreApacheKafkas(t *testing.T) {
	t.Parallel()
	kanon, kafka := kanontest.Serve(t).Broker, kafkatest.Start(t, kafkatest.Options{}).Bootstrap()
	served, err := kmsg.NewPtrApiVersionsRequest().RequestWith(t.Context(), connect(t, kanon))
	must(t, err)
	for name, play := range map[string]func(*player){
		"topics": playTopics, "records": playRecords, "idempotence": playIdempotence, "transactions": playTransactions, "groups": playGroups,
		"zstd": playZstd, "staging": playStaging,
	} {
		t.Run(name, func(t *testing.T) {
			var transcripts [2][]string
			for i, broker := range []string{kanon, kafka} {
				client := connect(t, broker, kgo.MaxVersions(kversion.FromApiVersionsResponse(served)))
				p := &player{t: t, ctx: patient(t), broker: broker, client: client, admin: kadm.NewClient(client), topic: name}
				_, err := p.admin.CreateTopic(p.ctx, 1, 1, nil, name)
				must(t, err)
				p.until(func() bool { return p.listOffset(-1, 0) == "<nil> 0" })
				play(p)
				transcripts[i] = p.lines
			}
			for i, line := range transcripts[0] {
				if kafkas := transcripts[1][i]; line != kafkas && knownDifferences[kafkas] != line {
					t.Errorf("Kanon: %s\nKafka: %s", line, transcripts[1][i])
				}
			}
		})
	}
}

type player struct {
	t      *testing.T
	ctx    context.Context
	broker string
	client *kgo.Client
	admin  *kadm.Client
	topic  string
	lines  []string
}

func (p *player) note(step string, answer ...any) {
	for i, part := range answer {
		if code, ok := part.(*kerr.Error); ok {
			answer[i] = code.Message
		}
	}
	p.lines = append(p.lines, step+": "+strings.TrimSpace(fmt.Sprintln(answer...)))
}

// speak has the requests that follow use an older version.
func (p *player) speak(key kmsg.Key, version int16) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(key.Int16(), version)
	p.client = connect(p.t, p.broker, kgo.MaxVersions(versions))
}

// until waits for what Kafka does in the background.
func (p *player) until(done func() bool) {
	for !done() {
		must(p.t, p.ctx.Err())
		time.Sleep(20 * time.Millisecond)
	}
}

func named(code int16) any {
	if code == 0 {
		return nil
	}
	return kerr.TypedErrorForCode(code).Message
}

// ask sends a request to the one broker as it is.
func ask[Response any](p *player, request interface {
	RequestWith(context.Context, kmsg.Requestor) (*Response, error)
}) *Response {
	p.t.Helper()
	response, err := request.RequestWith(p.ctx, p.client.SeedBrokers()[0])
	must(p.t, err)
	return response
}

// batch has one record for each timestamp.
func batch(change func(*kmsg.RecordBatch), timestamps ...int64) []byte {
	var records []kmsg.Record
	for _, timestamp := range timestamps {
		records = append(records, kmsg.Record{TimestampDelta64: timestamp - timestamps[0], Value: []byte("v")})
	}
	return rawbatch.Encode(timestamps[0], records, change)
}

func (p *player) produce(step string, transaction *string, topic string, partition int32, records []byte) {
	answer := ask(p, &kmsg.ProduceRequest{TransactionID: transaction, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}).Topics[0].Partitions[0]
	p.note(step, named(answer.ErrorCode), answer.BaseOffset)
}

func (p *player) fetch(step string, offset int64, maxBytes int32, isolation int8) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.FetchOffset, wanted.PartitionMaxBytes = offset, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.MaxBytes, request.IsolationLevel = -1, maxBytes, isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	answer := ask(p, request).Topics[0].Partitions[0]
	var aborted []int64
	for _, transaction := range answer.AbortedTransactions {
		aborted = append(aborted, transaction.FirstOffset)
	}
	p.note(step, named(answer.ErrorCode), "end", answer.HighWatermark, "stable", answer.LastStableOffset, "start", answer.LogStartOffset, "bytes", len(answer.RecordBatches), "aborted", aborted)
}

func (p *player) listOffset(timestamp int64, isolation int8) string {
	answer := ask(p, &kmsg.ListOffsetsRequest{ReplicaID: -1, IsolationLevel: isolation, Topics: []kmsg.ListOffsetsRequestTopic{{
		Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}},
	}}}).Topics[0].Partitions[0]
	return fmt.Sprint(named(answer.ErrorCode), " ", answer.Offset)
}
