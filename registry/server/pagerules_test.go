package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry/server"
)

func TestPagesRunRulesAndShowTheirHazards(t *testing.T) {
	r := start(t, server.Config{Demo: true})
	r.want("POST /subjects/ruled-value/versions", schemaBody(userV1, `"ruleSet":{"domainRules":[
		{"name":"named","type":"CEL","kind":"CONDITION","mode":"WRITE","expr":"message.name != ''"},
		{"name":"shout","type":"CEL_FIELD","mode":"WRITE","expr":"value.upperAscii()"}]}`), http.StatusOK)
	send := func(value string) string { return url.Values{"subject": {"ruled-value"}, "value": {value}}.Encode() }
	r.withForm().want("POST /ui/topic?name=rides", send(`{"name":""}`), http.StatusUnprocessableEntity, "the condition is false")
	r.withForm().want("POST /ui/topic?name=rides", send(`{"name":"quiet words"}`), http.StatusOK, "QUIET WORDS")

	renamed := strings.Replace(userV1, `"name":"name"`, `"name":"title"`, 1)
	r.withForm().want("POST /ui/try?name=ruled-value", url.Values{"type": {"AVRO"}, "schema": {renamed}}.Encode(), http.StatusOK, "does not compile against the schema")
	r.want("POST /kanon/v1/subjects/ruled-value/check", schemaBody(renamed), http.StatusOK, "RULE_DOES_NOT_COMPILE")
}
