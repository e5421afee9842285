package proxy_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/registry/server"
)

func TestScenarios(t *testing.T) {
	for _, file := range []string{"v2-consume", "v2-metadata", "v2-produce", "v3-admin", "v3-produce"} {
		t.Run(file, func(t *testing.T) {
			s := start(t, func(c *server.Config) { c.Proxy.Properties = nil })
			scenario.Run(t, s.ProxyURL(), "proxy/"+file+".json")
		})
	}
}

func TestRestOfV3(t *testing.T) {
	s := start(t)
	cluster := s.cluster()
	topic := cluster + "/topics/t"
	s.want("POST "+cluster+"/topics", `{"topic_name":"t","validate_only":true}`, 200, `"topic_name":"t"`)
	s.want("GET "+topic, "", 404, "40403")
	s.want("POST "+cluster+"/topics", `{"topic_name":"t","replicas_assignments":{"0":[1],"1":["1"]}}`, 201, `"partitions_count":2`)
	s.produceNumbers("/topics/t/partitions/1", 0, 3)

	s.want("GET "+topic+"?includeAuthorizedOperations=true", "", 200, `"READ","WRITE"`)
	s.want("GET "+topic+"/partitions/1/offset", "", 200, `"earliest_offset":0`, `"latest_offset":3`, "KafkaPartitionWithOffsets")
	s.want("GET "+topic+"/partitions/1/replicas/1", "", 200, `"is_leader":true`, "/topic=t/partition=1/replica=1")
	s.want("GET "+topic+"/partitions/1/replicas/2", "", 404)
	s.want("POST "+topic+"/configs:alter", `{"data":[{"name":"retention.ms","value":5000000},{"name":"nothing","operation":"DELETE"}]}`, 404)
	s.want("POST "+topic+"/configs:alter", `{"data":[{"name":"retention.ms","value":"soon"}]}`, 400, "40002")
	s.want("POST "+topic+"/configs:alter", `{"data":[{"name":"retention.ms","value":5000000}],"validate_only":true}`, 204)
	s.want("GET "+topic+"/configs/retention.ms", "", 200, `"is_default":true`)
	s.want("POST "+topic+"/configs:alter", `{"data":[{"name":"retention.ms","value":5000000}]}`, 204)
	s.want("GET "+cluster+"/topics/-/configs", "", 200, `"value":"5000000"`, `"topic_name":"_schemas"`)
	s.want("GET "+cluster+"/brokers/1/configs/auto.create.topics.enable", "", 200, `"broker_id":1`, `"value":"true"`)
	s.want("PUT "+cluster+"/brokers/1/configs/auto.create.topics.enable", `{"value":"false"}`, 400, "40002")
	s.want("GET "+cluster+"/brokers", "", 200, `"port":`+s.BrokerAddr()[strings.LastIndex(s.BrokerAddr(), ":")+1:])
	s.want("GET "+cluster+"/acls", "", 501, "not supported")
	s.want("GET "+topic+"/partitions/0/reassignment", "", 501, "not supported")
}

func TestVersionsCanBeTurnedOff(t *testing.T) {
	s := start(t, func(c *server.Config) {
		c.Proxy.Properties = map[string]string{"api.v2.enable": "false", "simpleconsumer.pool.size.max": "1"}
	})
	s.want("GET /topics", "", 404)
	s.want("GET /v3/clusters", "", 200)
	if !strings.Contains(s.log.String(), "no effect\" settings=simpleconsumer.pool.size.max") {
		t.Errorf("the log has no warning:\n%s", s.log)
	}
}

func TestDescriptionDefinesWhatItNames(t *testing.T) {
	text := start(t).want("GET /kanon/v1/openapi.json", "", 200, `"/topics/{topic}"`, "records:batch", "/kanon/v1/topics/{topic}/events")
	var description struct{ Components map[string]map[string]any }
	must(0, json.Unmarshal([]byte(text), &description))
	for _, name := range regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(text, -1) {
		if description.Components[name[1]][name[2]] == nil {
			t.Errorf("%s is not defined", name[0])
		}
	}
}
