package server_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/registry/server"
)

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// shows checks the text of an answer, without its tags, for each part, or after "!" for its absence.
func (r running) shows(got answer, parts ...string) answer {
	r.t.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(got.body, ""))), " ")
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			r.t.Fatalf("%q (absent: %v) in a page that says: %.6000s", part, absent, text)
		}
	}
	return got
}

// page gets a page under /ui/, and checks it as shows does.
func (r running) page(path string, parts ...string) answer {
	r.t.Helper()
	return r.shows(r.want("GET /ui/"+path, "", 200), parts...)
}

// submit posts a form of names and values.
func (r running) submit(path string, status int, pairs ...string) answer {
	r.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return r.withForm().want("POST /ui/"+path, form.Encode(), status)
}

// find returns the first group of a pattern in the page's HTML, or "".
func (a answer) find(pattern string) string {
	if found := regexp.MustCompile(pattern).FindStringSubmatch(a.body); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

func (r running) addVersion(subject, text string, members ...string) {
	r.t.Helper()
	r.want("POST /subjects/"+url.PathEscape(subject)+"/versions", schemaBody(text, members...), 200)
}

func avroRecord(name string, fields ...string) string {
	return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}`
}

const (
	asProtobuf = `"schemaType":"PROTOBUF"`
	asJSON     = `"schemaType":"JSON"`
	fieldA     = `{"name":"a","type":"int"}`
	fieldB     = `{"name":"b","type":"int","default":0}`
	fieldC     = `{"name":"c","type":"int","default":0}`
)

func refersToPart(version int) string {
	return fmt.Sprintf(`"references":[{"name":"P","subject":"part","version":%d}]`, version)
}

func TestChangesPage(t *testing.T) {
	r := start(t, server.Config{})
	r.want("PUT /config", `{"compatibility":"NONE"}`, 200)
	for _, kind := range []string{"string", "bytes"} {
		r.addVersion("bytes", `syntax = "proto3"; message M { `+kind+` f = 1; }`, asProtobuf)
	}
	r.page("subject/diff?name=bytes", "Old consumers, on version 1, fail on or misread some records of version 2", "!can read the other's", "!New consumers")
	r.want("GET /ui/subject/diff?name=bytes", "", 200, `href="#finding-0"`, `id="finding-0"`)
	for _, unit := range []string{"millis", "micros"} {
		r.addVersion("time", avroRecord("T", fieldA, `{"name":"at","type":{"type":"long","logicalType":"timestamp-`+unit+`"}}`))
	}
	r.page("subject/diff?name=time", "New consumers, on version 2,", "Old consumers, on version 1,", "Line 6,", "!Line 1,")

	r.addVersion("part", avroRecord("P", fieldA))
	r.addVersion("part", avroRecord("P", fieldA, `{"name":"z","type":"int"}`))
	forwards := r.page("subject/diff?name=part&from=1&version=2", "New consumers, on version 2,", "!Old consumers")
	reversed := r.page("subject/diff?name=part&from=2&version=1", "New consumers, on version 2,")
	for _, got := range []answer{forwards, reversed} {
		if strings.Count(got.body, "<ins>") != 1 || strings.Contains(got.body, "<del>") {
			t.Errorf("one added field is not one added line: %s", got.body)
		}
	}

	whole := avroRecord("W", `{"name":"p","type":"P"}`)
	r.addVersion("whole", whole, refersToPart(1))
	r.addVersion("whole", whole, refersToPart(2))
	r.addVersion("whole", whole, refersToPart(2), `"metadata":{"properties":{"owner":"ada"}}`,
		`"ruleSet":{"domainRules":[{"name":"positive","kind":"CONDITION","mode":"WRITE","type":"CEL","expr":"message.p.a > 0"}]}`)
	r.page("subject/diff?name=whole&version=2", `"version": 1}`, `"version": 2}`, "New consumers")
	r.want("DELETE /subjects/whole/versions/2", "", 200)
	r.page("subject/diff?name=whole&version=3", `"owner": "ada"`, "message.p.a > 0", "Version 2 (deleted) · ID", `!"version": 2}`)

	for _, prefix := range []string{"old", "new"} {
		var fields []string
		for i := range 1500 {
			fields = append(fields, fmt.Sprintf(`{"name":"%s%d","type":"int"}`, prefix, i))
		}
		r.addVersion("wide", avroRecord("Wide", fields...))
	}
	if size := len(r.page("subject/diff?name=wide", "New consumers", "Old consumers", "further findings").body); size > 1500<<10 {
		t.Errorf("the page has %d bytes", size)
	}
}

func TestReferencesPageCoversAllVersionsAndCountsTheHidden(t *testing.T) {
	config := server.Config{Security: security(t)}
	config.AccessFile = certtest.File(t, []byte(accessFile+"\n  - {who: [user:owner], right: read, subjects: [part, 'a-long-name-*']}\n"))
	r := start(t, config).as("root")
	r.addVersion("part", avroRecord("P", fieldA))
	r.addVersion("part", avroRecord("P", fieldA, fieldB))
	names := []string{"secret"}
	for i := range 55 {
		names = append(names, fmt.Sprint("a-long-name-that-no-box-of-the-graph-holds-", i))
	}
	for _, name := range names {
		r.addVersion(name, avroRecord("W", `{"name":"p","type":"P"}`), refersToPart(1))
	}
	owner := r.as("owner")
	owner.page("subject/references?name=part&version=2", append([]string{"Not listed: 1 schema that", "!secret", "!No schema refers"}, names[1:]...)...)
	owner.page("?q=id+3", append([]string{"!secret"}, names[1:]...)...)
}

func TestSearchAndFieldTable(t *testing.T) {
	r := start(t, server.Config{Demo: true})
	r.addVersion("people", avroRecord("P", `{"name":"customerId","type":"int"}`))
	guid := r.want("GET /subjects/people/versions/1", "", 200).find(`"guid":"([^"]+)"`)
	for query, want := range map[string][]string{
		"latitude": {"driver-positions-value", "rides-value field pickup.latitude"}, "cents": {"money.proto", "payments-value"},
		"customerid": {"people field customerId"}, "Dropoff.Lat": {"rides-value", "!driver-positions-value"},
		"id 3": {"rides-value ID 3", "!people"}, strings.ToUpper(guid): {"people GUID", "!rides-value"},
	} {
		r.page("?q="+url.QueryEscape(query), want...)
	}
	r.page("subject?name=rides-value", "pickup.latitude", "dropoff.latitude")
	r.addVersion("json", `{"definitions":{"n":{"type":"integer","default":42}},"allOf":[{"required":["id"]}],"type":"object",
		"properties":{"id":{"type":"string"},"size":{"$ref":"#/definitions/n"},
		"pay":{"oneOf":[{"title":"Card","type":"object","properties":{"pan":{"type":"string"}}},{"title":"Bank","type":"object","properties":{"iban":{"type":"string"}}}]}}}`, asJSON)
	r.page("subject?name=json", "id string required", "size n 42", "pay.pan in oneOf: Card", "pay.iban in oneOf: Bank")
	r.addVersion("proto", `syntax = "proto3"; import "confluent/meta.proto"; message M { string f = 1 [(confluent.field_meta) = {doc: "The F.", tags: "PII"}]; }`, asProtobuf)
	r.page("subject?name=proto", "f string The F.", "M.fPII")
	r.page("subject?name=ratings-value", "noAddresses", "**.commentPUBLIC", "ownerquality")
}

func TestEditorLosesNobodysWork(t *testing.T) {
	r := start(t, server.Config{})
	r.addVersion("s", avroRecord("R", fieldA))
	base := r.page("try?name=s", "This is already").find(`name="base" value="([^"]+)"`)
	edit := func(status int, text string, more ...string) answer {
		return r.submit("try", status, append([]string{"name", "s", "type", "AVRO", "base", base, "schema", text}, more...)...)
	}
	for range 2 {
		r.shows(edit(200, avroRecord("R", fieldA, fieldB), "intent", "register"), "Text of version 2")
	}
	second := r.shows(edit(409, avroRecord("R", fieldA, fieldC), "intent", "register"), "did not start from the latest", fieldC)
	if !strings.Contains(second.find(`<del class="removed">(.*?)</del>`), `"b"`) {
		t.Errorf("the dropped field is not marked: %s", second.body)
	}
	r.wantExactly("GET /subjects/s/versions", "", "[1,2]")
	r.shows(edit(200, avroRecord("R", fieldA, fieldC), "overwrite", second.find(`name="overwrite" value="([^"]+)"`)), "Text of version 3")

	repaired := edit(200, avroRecord("R", fieldA, `{"name":"typed_since","type":"int"}`), "intent", "repair")
	if text := repaired.find(`(?s)aria-label="Schema">(.*?)</textarea>`); !strings.Contains(text, "typed_since") || !strings.Contains(text, `"aliases":["c"]`) {
		t.Errorf("the repaired text is %s", text)
	}

	r.shows(r.submit("try", 200, "name", "s ", "type", "AVRO", "schema", `"int"`), "Check the name. s␣ has a space")
	r.addVersion("s ", `"int"`)
	r.page("", "s␣")

	contract := []string{"name", "w", "type", "AVRO", "schema", avroRecord("W", `{"name":"r","type":"R"}`), "intent", "register", "ref_subject", "s", "ref_version", "", "ref_name", ""}
	r.shows(r.submit("try", 400, append(contract, "rules", `{"domainRule":[]}`)...), `unknown field "domainRule"`)
	r.shows(r.submit("try", 200, append(contract, "metadata", `{"properties":{"owner":"ada"}}`)...), "Text of version 1", "r.c", "ownerada")
	r.page("try?name=w", "This is already")
	script := []string{"name", "w", "type", "AVRO", "intent", "register", "references", `[{"name":"R","subject":"s","version":3}]`}
	r.shows(r.submit("try", 200, append(script, "schema", avroRecord("W", `{"name":"r","type":"R"}`, fieldB))...), "Text of version 2")
	r.page("try?name=new&type=PROTOBUF", "message Greeting", "no earlier version")
	r.page("try?name=new&type=JSON", "no earlier version")
}

func TestSettingsOfferOnlyWhatWillWork(t *testing.T) {
	r := start(t, server.Config{Demo: true})
	r.want("GET /ui/confirm?name=rides-value&version=1&delete=soft", "", 200, `href="/ui/settings?name=rides-value&amp;version=1">Cancel`)
	r.want("GET /ui/confirm?name=rides-value&opened=1&level=NONE", "", 200, `href="/ui/settings?name=rides-value&amp;version=1">Cancel`)
	for _, kind := range []string{"version=1&delete=soft", "version=1&delete=permanent", "delete=soft", "delete=permanent"} {
		for range 2 {
			r.submit("confirm?name=rides-value&"+kind, 200)
		}
	}
	r.want("GET /subjects/rides-value/versions?deleted=true", "", 404)

	r.want("PUT /config", `{"compatibility":"FORWARD"}`, 200)
	r.want("PUT /config/ratings-value", `{"compatibility":"NONE","normalize":true}`, 200)
	r.submit("confirm?name=ratings-value&level=inherit", 200)
	r.wantExactly("GET /config/ratings-value", "", `{"normalize":true,"compatibilityLevel":"FORWARD"}`)
	r.want("PUT /config/payments-value", `{"compatibility":"NONE"}`, 200)
	r.shows(r.submit("confirm?name=payments-value&level=inherit", 200), "FORWARD, inherited")

	r.page("settings?name=money.proto", "Version 1 cannot be deleted. One or more references exist", "!The whole subject")
	r.page("confirm?name=money.proto&delete=soft", "would refuse this", "!DeleteCancel")
	r.want("PUT /mode/payments-value", `{"mode":"READONLY"}`, 200)
	r.page("settings?name=payments-value", "The subject cannot be deleted", "!FULL_TRANSITIVE")
	r.shows(r.submit("try", 200, "name", "payments-value", "type", "PROTOBUF", "schema", `syntax = "proto3"; message Other {}`), "It cannot be registered")
}
