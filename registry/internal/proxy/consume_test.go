package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry/server"
)

func TestShortLivedInstancesDeliverEveryRecordOnce(t *testing.T) {
	s := start(t)
	s.createTopic("t", 1)
	s.produceNumbers("/topics/t", 0, 60)
	var got []int
	for round := 0; len(got) < 60; round++ {
		instance := s.subscribe("g", fmt.Sprint(round), "json", "t")
		numbers := s.readNumbers(instance, "?max_bytes=9")
		if len(numbers) == 0 {
			t.Fatalf("the first read of instance %d is empty, after %v", round, got)
		}
		got = append(got, numbers...)
		if round%2 == 0 {
			s.want("POST "+instance+"/offsets", "{}", 200)
		}
		s.want("DELETE "+instance, "", 204)
	}
	if !slices.Equal(got, upTo(60)) {
		t.Errorf("got %v", got)
	}
}

func TestARecordThatFillsMaxBytesIsStillDelivered(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/t", 1000, 2)
	if got := s.readNumbers(s.subscribe("g", "a", "json", "t"), "?max_bytes=1"); !slices.Equal(got, []int{1000}) {
		t.Errorf("got %v", got)
	}
}

func TestAnIdleInstanceHoldsUpNoRebalance(t *testing.T) {
	s := start(t)
	s.createTopic("t", 2)
	s.produceNumbers("/topics/t/partitions/0", 0, 1)
	s.produceNumbers("/topics/t/partitions/1", 1, 1)
	idle := s.subscribe("g", "idle", "json", "t")
	for read := 0; read < 2; {
		read += len(s.readNumbers(idle, ""))
	}
	second := s.subscribe("g", "second", "json", "t")
	s.produceNumbers("/topics/t/partitions/0", 2, 1)
	s.produceNumbers("/topics/t/partitions/1", 3, 1)
	got := append(s.readNumbers(second, ""), s.readNumbers(idle, "")...)
	if slices.Sort(got); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("the two read %v, want one new record each", got)
	}
}

func TestLatestStartsAtTheSubscription(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/t-old", 0, 1)
	for i, subscription := range []string{`{"topics":["t-old"]}`, `{"topics":["t-new"]}`, `{"topic_pattern":"(?!t-(old|new))t-.*"}`} {
		instance := fmt.Sprintf("/consumers/g%d/instances/a", i)
		s.want(fmt.Sprintf("POST /consumers/g%d", i), `{"name":"a","format":"json"}`, 200)
		s.want("POST "+instance+"/subscription", subscription, 204)
		s.produceNumbers("/topics/"+[]string{"t-old", "t-new", "t-matched"}[i], 7, 1)
		if got := s.readNumbers(instance, ""); !slices.Equal(got, []int{7}) {
			t.Errorf("%s read %v", subscription, got)
		}
	}
}

func TestAVanishedReaderLosesNothing(t *testing.T) {
	s := start(t)
	s.want("POST registry/subjects/t-value/versions", `{"schema":"\"int\""}`, 200)
	s.want("POST /topics/t binary", `{"records":[{"value":"AAAAAAEA"},{"value":"AAAAAAEC"},{"value":"AAAAAAEE"}]}`, 200)
	// This read takes the three records, and goes on waiting for more.
	s.want("POST /consumers/g", `{"name":"a","format":"avro","auto.offset.reset":"earliest","fetch.min.bytes":1000}`, 200)
	const instance = "/consumers/g/instances/a"
	s.want("POST "+instance+"/subscription", `{"topics":["t"]}`, 204)
	ctx, hangUp := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		response, err := http.DefaultClient.Do(s.request("GET "+instance+"/records", nil).WithContext(ctx))
		if err == nil {
			response.Body.Close()
		}
		ended <- err
	}()
	// Decoding them asks the registry for their schema.
	s.eventually("the records are taken", func() bool {
		return s.metric(`kanon_http_requests_total{route="GET /schemas/ids/{id}",status="200"}`) > 0
	})
	hangUp()
	if <-ended == nil {
		t.Fatal("the read ended by itself")
	}
	s.want("POST "+instance+"/offsets", "", 200)
	s.want("GET "+instance+"/offsets", "", 200, `"offset":0`)
	s.want("DELETE "+instance, "", 204)
	if got := s.readNumbers(s.subscribe("g", "b", "avro", "t"), ""); !slices.Equal(got, upTo(3)) {
		t.Errorf("the next instance read %v", got)
	}
}

func TestAnUndecodableRecordIsNamedAndCanBePassed(t *testing.T) {
	s := start(t)
	s.want("POST /topics/t avro", `{"value_schema":"\"int\"","records":[{"value":0}]}`, 200)
	records := []*kgo.Record{{Topic: "t", Value: []byte("text")}, {Topic: "t", Key: []byte("a key"), Value: []byte{0, 0, 0, 0, 1, 4}}}
	must(0, s.kafka().ProduceSync(t.Context(), records...).FirstErr())
	instance := s.subscribe("g", "a", "avro", "t")
	s.want("GET "+instance+"/records", "", 200, `"value":0`)
	for range 2 {
		s.want("GET "+instance+"/records", "", 408, "40801", "offset 1 of partition 0", "seek to offset 2")
	}
	s.want("POST "+instance+"/positions", `{"offsets":[{"topic":"t","partition":0,"offset":2}]}`, 204)
	s.want("GET "+instance+"/records", "", 200, `"key":"a key","key_format":"string","value":2`)
}

func TestSeeksAndStates(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/t", 0, 3)
	s.want("POST /consumers/g", `{"name":"a b/c","format":"json","auto.offset.reset":"none"}`, 200, "/instances/a%20b%2Fc")
	const instance = "/consumers/g/instances/a%20b%2Fc"
	s.want("GET "+instance+"/records", "", 409, "40903")
	s.want("POST "+instance+"/subscription", `{"topics":["t"]}`, 204)
	s.want("POST "+instance+"/subscription", `{"topic_pattern":"t"}`, 409, "40903")
	s.want("GET "+instance+"/records", "", 409, "auto.offset.reset is none")
	s.want("POST "+instance+"/positions", `{"offsets":[{"topic":"t","partition":1,"offset":0}]}`, 409, "not assigned")
	s.want("POST "+instance+"/positions", `{"timestamps":[{"topic":"t","partition":0,"timestamp":"2200-01-01T00:00:00Z"}]}`, 204)
	s.want("GET "+instance+"/records?timeout=50", "", 200, "[]")
	s.want("POST "+instance+"/positions", `{"timestamps":[{"topic":"t","partition":0,"timestamp":"2020-01-01T00:00:00Z"}]}`, 204)
	if got := s.readNumbers(instance, ""); !slices.Equal(got, upTo(3)) {
		t.Errorf("got %v", got)
	}
	s.want("POST "+instance+"/offsets", `{"offsets":[{"topic":"t","partition":0,"offset":-1,"metadata":"again"}]}`, 200)
	s.want("GET "+instance+"/offsets", "", 200, `"offset":0,"metadata":"again"`)
	s.want("POST /consumers/g", `{"fetch.min.bytes":-2}`, 422, "40001")
}

func TestTransactionMarkersAreNoLag(t *testing.T) {
	s := start(t, func(c *server.Config) {
		c.Proxy.Properties = map[string]string{"consumer.isolation.level": "read_committed", "consumer.request.timeout.ms": "20000"}
	})
	s.createTopic("t", 1)
	producer := s.kafka(kgo.TransactionalID("x"))
	for n, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		must(0, producer.BeginTransaction())
		must(0, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: fmt.Append(nil, n)}).FirstErr())
		must(0, producer.EndTransaction(t.Context(), outcome))
	}
	instance := s.subscribe("g", "a", "json", "t")
	if got := s.readNumbers(instance, ""); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
	s.want("POST "+instance+"/offsets", "", 200)
	s.want("GET "+s.cluster()+"/consumer-groups/g/lag-summary", "", 200, `"total_lag":0`)
}

func TestInstancesAreLimitedAndExpire(t *testing.T) {
	s := start(t, func(c *server.Config) {
		c.Proxy.MaxInstances, c.Proxy.Properties = 1, map[string]string{"consumer.instance.timeout.ms": "3000", "consumer.request.timeout.ms": "20000"}
	})
	s.produceNumbers("/topics/t", 0, 3)
	instance := s.subscribe("g", "a", "json", "t")
	s.want("POST /consumers/g", "", 429, "proxy-max-instances")
	s.readNumbers(instance, "?max_bytes=2")
	s.awaitZero("kanon_proxy_instances")
	s.awaitZero("kanon_proxy_fetched_bytes")
	s.want("GET "+instance+"/records", "", 404, "40403", "base_uri", "3s")
	if got := s.readNumbers(s.subscribe("g", "b", "json", "t"), ""); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestLargeBatchCountsWithItsAnswer(t *testing.T) {
	const size = 5 << 20
	s := start(t)
	s.createTopic("t", 1)
	producer := s.kafka(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(2*size))
	must(0, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: append(bytes.Repeat([]byte(" "), size), '1')}).FirstErr())
	s.wantNumbers(s.subscribe("g", "a", "json", "t"), 1)
	if held := s.metric("kanon_proxy_fetched_bytes"); held < 2*size {
		t.Errorf("%v bytes are held", held)
	}
}

func TestCompressedBatchesAreExpandedOnlyAsTheyAreRead(t *testing.T) {
	const batches, size = 12, 3 << 20
	s := start(t, func(c *server.Config) { c.Proxy.MaxBufferedBytes = 4 << 20 })
	s.createTopic("t", 1)
	producer := s.kafka(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(2*size))
	for n := range batches {
		value := append(fmt.Append(nil, n), bytes.Repeat([]byte(" "), size)...)
		must(0, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: value}).FirstErr())
	}
	instance := s.subscribe("g", "a", "json", "t")
	got := s.readNumbers(instance, "?max_bytes=1")
	if held := s.metric("kanon_proxy_fetched_bytes"); held < size || held > 3*size {
		t.Errorf("%v bytes are held", held)
	}
	other := s.subscribe("h", "a", "json", "t")
	s.want("GET "+other+"/records?timeout=50", "", 503, "proxy-max-buffered-bytes")
	for len(got) < batches {
		got = append(got, s.readNumbers(instance, "")...)
	}
	if !slices.Equal(got, upTo(batches)) {
		t.Errorf("got %v", got)
	}
}
