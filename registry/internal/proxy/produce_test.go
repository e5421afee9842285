package proxy_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kanon/kanon/registry/server"
)

const user = `{"type":"record","name":"User","fields":[{"name":"name","type":"string"},{"name":"age","type":["null","int"],"default":null}]}`

func TestUnknownDestinationsFailWithoutWaiting(t *testing.T) {
	s := start(t, func(c *server.Config) { c.Broker.Settings = map[string]string{"auto.create.topics.enable": "false"} })
	s.createTopic("t", 1)
	s.want("POST /topics/none json", `{"records":[{"value":1}]}`, 404, "40401", `\"none\"`)
	s.want("POST /topics/t json", `{"records":[{"value":1},{"value":2,"partition":1}]}`, 404, "40402", "no partition 1")
	s.want("POST /topics/t/partitions/-1 json", `{"records":[{"value":1}]}`, 404, "40402")
	s.want("POST "+s.cluster()+"/topics/t/records", `{"partition_id":1}`, 200, `"error_code":40401`)
	s.want("GET /topics/t/partitions/0/offsets", "", 200, `"end_offset":0`)
}

func TestTopicsMayChangeUnderTheProducer(t *testing.T) {
	s := start(t)
	s.produceNumbers("/topics/made-on-demand", 0, 2)
	admin := kadm.NewClient(s.kafka())
	must(admin.UpdatePartitions(t.Context(), 3, "made-on-demand"))
	s.produceNumbers("/topics/made-on-demand/partitions/2", 0, 1)

	s.want("DELETE "+s.cluster()+"/topics/made-on-demand", "", 204)
	s.createTopic("made-on-demand", 1)
	s.want("POST /topics/made-on-demand json", `{"records":[{"value":1}]}`, 200, `"partition":0,"offset":0`)
}

func TestOneCallersBadRecordFailsNoOther(t *testing.T) {
	s := start(t)
	s.want("POST "+s.cluster()+"/topics", `{"topic_name":"t","configs":[{"name":"cleanup.policy","value":"compact"}]}`, 201)
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for n := range 5 {
				_, answer := s.do("POST /topics/t json", fmt.Sprintf(`{"records":[{"key":"%d-%d","value":1},{"value":"no key"}]}`, caller, n))
				good, bad, _ := strings.Cut(answer, "},{")
				if !strings.Contains(good, `"error":null`) || !strings.Contains(bad, "50002") {
					t.Error(answer)
				}
			}
		})
	}
	callers.Wait()
	s.want("GET /topics/t/partitions/0/offsets", "", 200, `"end_offset":40`)
}

func TestAvroTakesPlainJSONAndNulls(t *testing.T) {
	s := start(t)
	request := `{"value_schema":` + quote(user) + `,"records":[%s]}`
	s.want("POST /topics/t avro", fmt.Sprintf(request, `{"value":{"name":"Ada"}},{"value":{"name":"Bo","age":"old"}}`), 400, "value of record 1", "age")
	s.want("POST /topics/t avro", fmt.Sprintf(request, `{"value":{"name":"Ada","aeg":36}}`), 400, "aeg")
	s.want("POST /topics/t avro", fmt.Sprintf(request, `{"value":{"name":"Ada","age":36,"extra":1}},{"value":{"name":"Bo"}},{"value":null}`), 200)
	s.want("GET "+s.subscribe("g", "a", "avro", "t")+"/records", "", 200,
		`"value":{"name":"Ada","age":{"int":36}},"partition":0,"offset":0`, `"value":{"name":"Bo","age":null}`, `"value":null,"partition":0,"offset":2`)

	// A schema that takes null gets it as a record: a frame, and the first branch.
	s.want("POST /topics/u avro", `{"value_schema":"[\"null\",\"int\"]","records":[{"value":null},{}]}`, 200, `"value_schema_id":2`)
	s.want("GET "+s.subscribe("h", "a", "binary", "u")+"/records", "", 200, `"value":"AAAAAAIA"`, `"value":null`)
}

func TestJSONKeepsItsDigitsAndHeadersTravel(t *testing.T) {
	s := start(t)
	body := "\ufeff{\"records\":[{\"value\": {\"b\": 1.50, \"a\": 12345678901234567890},\r\n\"timestamp\":1700000000123,\"headers\":[{\"key\":\"h\",\"value\":\"MQ\"}]}]}\r\n"
	s.want("POST "+s.cluster()+"/topics", `{"topic_name":"t","configs":[{"name":"retention.ms","value":-1}]}`, 201)
	s.want("POST /topics/t json", body, 200)
	s.want("GET "+s.subscribe("g", "a", "json", "t")+"/records", "", 200,
		`"value":{"b":1.50,"a":12345678901234567890}`, `"timestamp":1700000000123`, `"headers":[{"key":"h","value":"MQ=="}]`)
}

func TestJSONEscapesDoNotChangeAKey(t *testing.T) {
	s := start(t)
	s.want("POST /topics/t json", `{"records":[{"key":"\u00e9\/\n"}]}`, 200)
	s.want("GET "+s.subscribe("g", "a", "binary", "t")+"/records", "", 200, base64.StdEncoding.EncodeToString([]byte(`"é/\n"`)))
}

func TestJSONSchemaFillsInDefaults(t *testing.T) {
	s := start(t)
	schema := `{"type":"object","properties":{"x":{"type":"integer"},"unit":{"type":"string","default":"m"}}}`
	s.want("POST /topics/t jsonschema", `{"value_schema":`+quote(schema)+`,"records":[{"value":{"x":1}}]}`, 200)
	s.want("GET "+s.subscribe("g", "a", "jsonschema", "t")+"/records", "", 200, `"value":{"x":1,"unit":"m"}`)
}

func TestReferencesAndContexts(t *testing.T) {
	s := start(t)
	s.want("POST registry/subjects/:.eu:user/versions", `{"schema":`+quote(user)+`}`, 200)
	order := `{"type":"record","name":"Order","fields":[{"name":"buyer","type":"User"}]}`
	s.want("POST registry/subjects/:.eu:t-value/versions", `{"schema":`+quote(order)+`,"references":[{"name":"User","subject":"user","version":1}]}`, 200)
	s.want("POST "+s.cluster()+"/topics/t/records", `{"value":{"subject":":.eu:t-value","data":{"buyer":{"name":"Ada"}}}}`, 200,
		`"error_code":200`, `"schema_id":2`, `"subject":":.eu:t-value"`)
	s.want("POST "+s.cluster()+"/topics/t/records", `{"value":{"subject":":.eu:t-value","schema_version":2,"data":{}}}`, 200, `"error_code":400`)
	s.want("POST /topics/other avro", `{"value_schema_id":2,"records":[{"value":{}}]}`, 422, "42207")
	s.want("GET "+s.subscribe("g", "a", "avro", "t")+"/records", "", 200, `"value":{"buyer":{"name":"Ada","age":null}}`)
}

func TestAStreamIsAnsweredWhileItIsOpen(t *testing.T) {
	s := start(t, func(c *server.Config) { c.Proxy.MaxStreams, c.MaxRequestBytes = 1, 64<<10 })
	s.createTopic("t", 1)
	records := "POST " + s.cluster() + "/topics/t/records"
	body, send := io.Pipe()
	defer send.Close()
	write := func(text string) { go fmt.Fprint(send, text) }
	write(`{"value":{"type":"STRING","data":"}{"}}`)
	_, answer := s.open(s.request(records, body))
	reports := bufio.NewReader(answer)
	expect := func(part string) {
		t.Helper()
		if line := must(reports.ReadString('\n')); !strings.Contains(line, part) || !strings.HasSuffix(line, "\r\n") {
			t.Fatalf("got %q, want %s", line, part)
		}
	}
	expect(`"offset":0`)
	s.want(records, `{}`, 429, "proxy-max-streams")
	write(`{"values":1} {"timestamp":1.5}`)
	expect(`"error_code":400`)
	expect(`"timestamp":"1970-01-01T00:00:01.5Z"`)
	write(`{"value":{"type":"STRING","data":"` + strings.Repeat("x", 64<<10))
	expect(`"error_code":413`)
	s.awaitZero("kanon_proxy_streams")
}

func TestRequestsAreBounded(t *testing.T) {
	s := start(t, func(c *server.Config) {
		c.Proxy.MaxBufferedBytes, c.Proxy.Properties = 1<<20, map[string]string{"api.v3.produce.request.size.limit.max.bytes": "10"}
	})
	s.want("POST "+s.cluster()+"/topics/t/records", `{} {"partition_id":0}`, 200, `"offset":0`, `"error_code":413`)
	s.want("POST /topics/t json", `{"records":[`+strings.Repeat(`{},`, 10_000)+`{}]}`, 413, "10000 records")
	s.want("POST /topics/t json", `{"records":[`+strings.Repeat(`{},`, 5_000)+`{}]}`, 413, "proxy-max-buffered-bytes")
	s.want("POST /topics/t json", `{"records":[{"value":`+strings.Repeat("[", 1<<20), 400)
	s.want("POST /topics/t json", `{"records":[{"value":1,"partition":"x"}]}`, 400, "element 0: partition")
}

func TestRecordsAreTakenUnderAnyClusterID(t *testing.T) {
	s := start(t)
	const topic = "/v3/clusters/made-up/topics/t"
	s.want("POST "+topic+"/records", `{}`, 200, `"cluster_id":"made-up"`, `"offset":0`)
	s.want("POST "+topic+"/records:batch", `{"entries":[{"id":"a"}]}`, 207, `"cluster_id":"made-up"`, `"offset":1`)
	s.want("DELETE "+topic, "", 404, "no cluster")
}
