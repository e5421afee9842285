package server_test

import (
	"encoding/json"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/server"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRefusalNamesVersionPathRuleAndRecord(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/u/versions", schemaBody(userV1), 200)
	r.want("POST /subjects/u/versions", schemaBody(userV2), 409, `"error_code":409,`,
		`Schema being registered is incompatible with an earlier schema for subject \"u\", details: [{errorType:'READER_FIELD_MISSING_DEFAULT_VALUE'`,
		`{oldSchemaVersion: 1}`, `{validateFields: 'false', compatibility: 'BACKWARD'}]`,
		`READER_FIELD_MISSING_DEFAULT_VALUE at '/fields/1', against version 1. A record that breaks: {\"name\":`, "Fix: ")
	r.want("POST /kanon/v1/subjects/u/check", schemaBody(userV2), 200, `"compatible":false`, `"repaired":`, `"hex":`)

	// Under FULL, Confluent's own wording leaves out the version of a forward failure.
	r.want("PUT /config/v", `{"compatibility":"full"}`, 200)
	r.want("POST /subjects/v/versions", schemaBody(userV2), 200)
	if got := r.want("POST /subjects/v/versions", schemaBody(userV1), 409, "against version 1"); strings.Contains(got.body, "oldSchemaVersion") {
		t.Error(got.body)
	}
}

func TestStrictSubjectRefusesHazards(t *testing.T) {
	decimal := func(scale string) string {
		return schemaBody(`{"type":"bytes","logicalType":"decimal","precision":10,"scale":` + scale + `}`)
	}
	r := start(t, server.Config{})
	r.want("POST /subjects/d/versions", decimal("2"), 200)
	r.want("POST /kanon/v1/subjects/d/check", decimal("4"), 200, `"compatible":true`, `"severity":"warning"`)
	r.wantExactly("PUT /kanon/v1/subjects/d/strict", `{"strict":true}`, `{"strict":true}`)
	r.want("GET /config/d", "", 404, "40408")
	r.wantExactly("POST /compatibility/subjects/d/versions", decimal("4"), `{"is_compatible":false}`)
	r.want("POST /subjects/d/versions", decimal("4"), 409)
	r.want("PUT /kanon/v1/subjects/d/strict", `{"strict":false}`, 200)
	r.want("POST /subjects/d/versions", decimal("4"), 200)
}

func TestAnswersOfEarlierAndLaterReleases(t *testing.T) {
	r := start(t, server.Config{LegacyAnswers: true, IncompatibleCode: 40901})
	r.wantExactly("POST /subjects/s/versions", schemaBody(`"int"`), `{"id":1}`)
	r.wantExactly("GET /schemas/ids/1", "", `{"schema":"\"int\""}`)
	r.wantExactly("GET /subjects/s/versions/1", "", `{"subject":"s","version":1,"id":1,"schema":"\"int\""}`)
	r.want("POST /subjects/s/versions", schemaBody(`"string"`), 409, `"error_code":40901`)
}

func TestModesAreCleared(t *testing.T) {
	r := start(t, server.Config{})
	r.want("PUT /mode/s", `{"mode":"READONLY"}`, 200)
	r.want("PUT /mode/s", `{}`, 422, "42204")
	for range 2 {
		r.wantExactly("PUT /mode/s", `{"mode":null}`, `{"mode":null}`)
		r.want("GET /mode/s", "", 404, "40409")
	}
	r.want("PUT /mode/:.eu:s", `{"mode":"READONLY"}`, 200)
	r.want("DELETE /mode/:.eu:", "", 404, "40401")
	r.wantExactly("DELETE /mode/:.eu:?recursive=true", "", `{}`)
	r.want("GET /mode/:.eu:s", "", 404, "40409")
}

func TestTopLevelShowsWhatItInheritsOnlyWhenAsked(t *testing.T) {
	r := start(t, server.Config{})
	for _, method := range []string{"GET", "DELETE"} {
		r.wantExactly(method+" /config/:.__GLOBAL:", "", `{"compatibilityLevel":"BACKWARD"}`)
		r.wantExactly(method+" /mode/:.__GLOBAL:", "", `{"mode":"READWRITE"}`)
	}
	r.want("PUT /config/:.__GLOBAL:", `{"compatibility":"FULL"}`, 200)
	r.want("PUT /mode/:.__GLOBAL:", `{"mode":"READONLY"}`, 200)
	r.wantExactly("GET /config", "", `{"compatibilityLevel":"BACKWARD"}`)
	r.wantExactly("GET /config?defaultToGlobal=true", "", `{"compatibilityLevel":"FULL"}`)
	r.wantExactly("GET /mode", "", `{"mode":"READWRITE"}`)
	r.wantExactly("GET /mode?defaultToGlobal=true", "", `{"mode":"READONLY"}`)
}

func TestIncompatibilityComesBeforeAWrongVersionNumber(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/s/versions", schemaBody(`"int"`), 200)
	r.want("POST /subjects/s/versions", schemaBody(`"string"`, `"version":5`), 409)
	r.want("POST /subjects/s/versions", schemaBody(`"long"`, `"version":5`), 422, "42201")
}

func TestEnteringImportRemovesNothingThatIsReferenced(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/part/versions", schemaBody(userV1), 200)
	r.want("POST /subjects/whole/versions", schemaBody(`["null","User"]`, `"references":[{"name":"User","subject":"part","version":1}]`), 200)
	r.want("DELETE /subjects/whole", "", 200)
	r.want("DELETE /subjects/part", "", 200)
	r.want("PUT /mode", `{"mode":"IMPORT"}`, 422, "42206")
	r.want("GET /schemas/ids/2", "", 200)
}

func TestReadByGUIDSaysWhetherItIsDeleted(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/s/versions", schemaBody(`"string"`), 200)
	r.want("DELETE /subjects/s", "", 200)
	r.want("GET /schemas/guids/095d71cf-1255-6b9d-5e33-0ad575b3df5d", "", 200, `"ts":`, `"deleted":true`)
}

func TestSubjectsAreDecodedOnceAfterRouting(t *testing.T) {
	r := start(t, server.Config{})
	for path, subject := range map[string]string{
		"a%2Fb": "a/b", "a%252Fb": "a%2Fb", "a+b": "a+b", "%C3%A9%20%22x%22": `é \"x\"`, "100%25": "100%", "%2E%2E": "..", ":.:plain": "plain", "%3A.eu%3Ax%2F": ":.eu:x/",
	} {
		r.want("POST /subjects/"+path+"/versions/", schemaBody(`"int"`), 200)
		r.want("GET /subjects/"+path+"/versions/LATEST", "", 200, `{"subject":"`+subject+`",`)
	}
	for _, path := range []string{"%FF", ":.eu:", ":.__GLOBAL:x", ":*:x", "__EMPTY"} {
		r.want("POST /subjects/"+path+"/versions", schemaBody(`"int"`), 422, "42208")
	}
	r.want("GET /contexts/a:b/subjects", "", 400)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	r := start(t, server.Config{MaxRequestBytes: 200})
	r.want("POST /subjects/s/versions", "\ufeff"+schemaBody("\ufeff\"int\"\r\n"), 200)
	r.want("POST /subjects/s/versions", schemaBody("{\n  \"type\": nope}"), 422, "42201", "line 2, column 11")
	r.want("POST /subjects/s/versions", `{"schema":{"type":"int"}}`, 400, `\"schema\" must be a string`)
	r.want("POST /subjects/s/versions", `{"schema"`, 400, "line 1, column 10")
	r.want("POST /subjects/s/versions", schemaBody(strings.Repeat(" ", 200)), 413, "max-request-bytes")
	r.want("GET /schemas/ids/x", "", 404, `"error_code":404,`)
	r.want("GET /subjects/s/versions/2147483648", "", 422, "42202")
	if got := r.want("PATCH /config", "", 405); got.header.Get("Allow") != "DELETE, GET, PUT" {
		t.Error(got.header)
	}
	r.want("PUT /config", `{"compatibilityPolicy":"LOGICAL"}`, 422, "not supported")
}

func TestScalarsAreCoercedAsJacksonDoes(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/a/versions", schemaBody(`"int"`, `"metadata":{"properties":{"major":2,"rate":1.50,"pii":true}}`), 200,
		`"properties":{"major":"2","pii":"true","rate":"1.50"}`)
	r.want("POST /subjects/b/versions", schemaBody(`"long"`, `"references":[{"name":"a","subject":"a","version":"1"}]`), 200, `"subject":"a","version":1}`)
	r.want("POST /subjects/c/versions", schemaBody(`"long"`, `"ruleSet":{"domainRules":[{"name":"r","type":"CEL","params":{"n":3},"disabled":"true"}]}`), 200,
		`"params":{"n":"3"},"disabled":true`)
	r.want("POST /subjects/d/versions", `{"schemaType":"JSON","schema":true}`, 200, `"schema":"true"`)
	r.wantExactly("PUT /config/a", `{"normalize":"true","defaultMetadata":{"properties":{"major":1}}}`, `{"normalize":true,"defaultMetadata":{"properties":{"major":"1"}}}`)
	r.want("PUT /config/a", `{"normalize":"yes"}`, 422, "normalize")
	r.want("POST /subjects/b/versions", schemaBody(`"long"`, `"references":[{"name":"a","subject":"a","version":"latest"}]`), 400, "version")
}

func TestMediaTypes(t *testing.T) {
	const v1 = "application/vnd.schemaregistry.v1+json"
	r := start(t, server.Config{})
	for accept, want := range map[string]string{
		"*/*": v1, "text/html, *; q=.2": v1, "application/json, text/plain, */*": "application/json",
		"application/json, " + v1: v1, v1 + ";q=0.5, application/vnd.schemaregistry+json": "application/vnd.schemaregistry+json",
	} {
		if got := r.with("Accept", accept).want("GET /subjects", "", 200); got.header.Get("Content-Type") != want {
			t.Errorf("Accept %s gives %v", accept, got.header)
		}
	}
	r.with("Accept", "text/html").want("GET /subjects", "", 406)
	r.with("Content-Type", "Application/JSON; charset=utf-8").want("PUT /config", `{"normalize":true}`, 200)
	if got := r.with("X-Request-ID", "mine").call("GET /", ""); got.header.Get("X-Request-ID") != "mine" {
		t.Error(got.header)
	}
}

func TestWebPagesCannotReachALoopbackRegistry(t *testing.T) {
	r := start(t, server.Config{AllowedHosts: []string{"registry.internal"}})
	for host, status := range map[string]int{"localhost:1": 200, "[::1]:1": 200, "Registry.Internal": 200, "rebound.example:8081": 403} {
		r.with("Host", host).want("GET /subjects", "", status)
	}
	r.with("Sec-Fetch-Site", "cross-site").want("POST /subjects/s/versions", schemaBody(`"int"`), 403, "another origin")
}

// operations lists the description's "METHOD /path" lines, with variables filled in.
func (r running) operations() (lines []string) {
	var description struct{ Paths map[string]map[string]any }
	must(r.t, json.Unmarshal([]byte(r.want("GET /kanon/v1/openapi.json", "", 200).body), &description))
	fill := strings.NewReplacer("{id}", "1", "{version}", "1", "{guid}", secretGUID, "{context}", ".hidden", "{subject}", "secret", "{kek}", "plain")
	for path, methods := range description.Paths {
		for method := range methods {
			lines = append(lines, strings.ToUpper(method)+" "+fill.Replace(path))
		}
	}
	return lines
}

func TestDescriptionMatchesTheRouter(t *testing.T) {
	r := start(t, server.Config{})
	described := map[string]bool{}
	for _, line := range r.operations() {
		described[line] = true
	}
	for line := range described {
		_, path, _ := strings.Cut(line, " ")
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			got := r.call(method+" "+path, "{}")
			if routed := got.status != 405 && !strings.Contains(got.body, "no such route"); routed != described[method+" "+path] || got.status >= 500 {
				t.Errorf("%s %s: described is %v, and the answer %d %s", method, path, !routed, got.status, got.body)
			}
		}
	}

	text := r.call("GET /kanon/v1/openapi.json", "").body
	var description struct{ Components map[string]map[string]any }
	must(t, json.Unmarshal([]byte(text), &description))
	references := regexp.MustCompile(`"#/components/(\w+)/(\w+)"`).FindAllStringSubmatch(text, -1)
	for _, reference := range references {
		if description.Components[reference[1]][reference[2]] == nil {
			t.Errorf("%s is not defined", reference[0])
		}
	}
	if len(references) == 0 {
		t.Error("the description refers to nothing")
	}
}

func TestMetricsAndHealth(t *testing.T) {
	r := start(t, server.Config{})
	r.want("POST /subjects/u/versions", schemaBody(userV1), 200)
	r.want("POST /subjects/u/versions", schemaBody(userV2), 409)
	r.want("GET /health/live", "", 200)
	r.want("GET /health/ready", "", 200, `"status":"ready"`, `"leading":true`)
	r.want("GET /metrics", "", 200, "kanon_versions 1\n", "kanon_leader 1\n", `kanon_refusals_total{code="40901"} 1`,
		`kanon_http_requests_total{route="POST /subjects/{subject}/versions",status="409"} 1`, "kanon_http_request_duration_seconds_bucket")
}

func TestOutsidersOnlyReadTheSchemasTopic(t *testing.T) {
	r, ctx := start(t, server.Config{}), t.Context()
	r.want("POST /subjects/u/versions", schemaBody(`"int"`), 200)
	client := kafkaClient(t, r.BrokerAddr(), kgo.ConsumeTopics("_schemas"), kgo.ClientID("kanon"))
	for seen := ""; !strings.Contains(seen, `{"keytype":"SCHEMA","subject":"u","version":1,"magic":1}`); {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		fetches.EachRecord(func(record *kgo.Record) { seen += string(record.Key) })
	}
	admin := kadm.NewClient(client)
	written := client.ProduceSync(ctx, &kgo.Record{Topic: "_schemas", Key: []byte("k")}).FirstErr()
	_, deleted := admin.DeleteTopic(ctx, "_schemas")
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("delete")}}, "_schemas")
	if must(t, err); written == nil || deleted == nil || altered[0].Err == nil {
		t.Errorf("write: %v; delete: %v; alter: %v", written, deleted, altered[0].Err)
	}
}

func TestFailedStartSaysWhyAndLetsGo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	config := server.Config{Listen: taken.Addr().String(), Broker: server.BrokerConfig{Dir: t.TempDir(), Listen: "127.0.0.1:0"}}
	if _, err := server.Start(t.Context(), config); err == nil || !strings.HasPrefix(err.Error(), "cannot listen for HTTP on "+config.Listen+": ") {
		t.Fatal(err)
	}
	start(t, config)
	if _, err := server.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), config.Broker.Dir) {
		t.Fatalf("a second server on one directory: %v", err)
	}
}

func TestARefusalTellsKafkaConnectOfTheLenientPolicy(t *testing.T) {
	r := start(t, server.Config{})
	table := func(columns string) string {
		return schemaBody(`{"type":"object","properties":{"after":{"connect.index":0,"oneOf":[{"type":"null"},{"type":"object","properties":{`+columns+`}}]}}}`, `"schemaType":"JSON"`)
	}
	const id, note = `"id":{"type":"integer","connect.index":0}`, `,"note":{"connect.index":1,"oneOf":[{"type":"null"},{"type":"string"}]}`
	r.want("POST /subjects/s/versions", table(id), 200)
	r.want("POST /subjects/s/versions", table(id+note), 409, "Debezium needs the LENIENT policy")
	if got := r.want("POST /subjects/s/versions", table(`"id":{"type":"string"}`), 409); strings.Contains(got.body, "Debezium") {
		t.Errorf("a change that no policy lets through got %s", got.body)
	}
	r.want("PUT /config/s", `{"compatibilityPolicy":"LENIENT"}`, 200)
	r.want("POST /subjects/s/versions", table(id+note), 200)
}

// Such a schema is there if another registry wrote it compressed, or the limit was lowered.
func TestASchemaBeyondTheTopicsMessageLimitCanBeDeleted(t *testing.T) {
	config := server.Config{}
	config.Broker.Dir = t.TempDir()
	r := start(t, config)
	r.want("POST /subjects/s/versions", schemaBody(`{"type":"fixed","name":"F","size":1,"doc":"`+strings.Repeat("long ", 100_000)+`"}`), 200)
	must(t, r.Close())
	config.TopicSettings = map[string]string{"max.message.bytes": "50000"}
	r = start(t, config)
	r.want("POST /subjects/t/versions", schemaBody(`{"type":"fixed","name":"F","size":1,"doc":"`+strings.Repeat("more ", 20_000)+`"}`), 422, "max.message.bytes")
	r.want("DELETE /subjects/s/versions/1", "", 200)
	r.want("POST /kanon/v1/subjects/s/versions/1/undelete", "", 200)
	r.want("DELETE /subjects/s/versions/1", "", 200)
	r.want("DELETE /subjects/s/versions/1?permanent=true", "", 200)
	r.want("GET /schemas/ids/1", "", 404)
}
