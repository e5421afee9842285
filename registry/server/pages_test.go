package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/registry/server"
)

func (r running) withForm() running {
	return r.with("Content-Type", "application/x-www-form-urlencoded")
}

func TestBrowsersLandOnThePagesAndClientsDoNot(t *testing.T) {
	r := start(t, server.Config{})
	got := r.with("Accept", "text/html,application/xhtml+xml,*/*;q=0.8").want("GET /", "", http.StatusOK, "No schemas yet")
	if policy := got.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	r.with("Accept", "text/html, image/gif, image/jpeg, */*; q=0.2").wantExactly("GET /", "", "{}")
	r.withForm().with("Origin", "http://elsewhere.example").want("POST /ui/confirm?level=NONE", "", http.StatusForbidden)
	r.wantExactly("GET /config", "", `{"compatibilityLevel":"BACKWARD"}`)
}

func TestAddressesThatNameNothing(t *testing.T) {
	r := start(t, server.Config{})
	r.want("GET /ui/topic?name=a/b", "", http.StatusNotFound, "no such topic")
	r.want("GET /ui/confirm?level=SIDEWAYS", "", http.StatusBadRequest, "names no change")
}

func TestDemoLoadsOnce(t *testing.T) {
	config := server.Config{Demo: true, Broker: server.BrokerConfig{Dir: t.TempDir()}}
	var counts []int
	for range 2 {
		r := start(t, config)
		counts = append(counts, strings.Count(r.want("GET /ui/topic?name=payments", "", 200).body, ", offset "))
		r.wantExactly("GET /subjects/ratings-value/versions", "", "[1,2]")
		must(t, r.Close())
	}
	if counts[0] == 0 || counts[0] != counts[1] {
		t.Errorf("the topic had %v records", counts)
	}
}

func TestPagesKeepToTheVisitorsRights(t *testing.T) {
	config := server.Config{Demo: true, Security: security(t)}
	config.AccessFile = certtest.File(t, []byte(accessFile+`
  - {who: [user:owner], right: admin, subjects: [rides-value, payments-value, driver-positions-value]}
  - {who: [user:owner], right: read, topics: [rides, ratings]}
`))
	r := start(t, config)
	owner := r.as("owner").withForm()
	for _, page := range []string{"", "topics", "try", "settings", "nowhere"} {
		r.want("GET /ui/"+page, "", 401)
		r.as("stranger").want("GET /ui/"+page, "", 403)
	}
	for _, page := range []string{"subject", "subject/diff", "subject/readers", "subject/references", "settings", "confirm"} {
		owner.want("GET /ui/"+page+"?delete=soft&name=ratings-value", "", 403)
		owner.want("GET /ui/"+page+"?delete=soft&name=rides-value", "", 200)
	}
	for _, page := range []string{"", "?q=stars", "?q=8", "try?name=ratings-value", "topic?name=ratings"} {
		if got := owner.want("GET /ui/"+page, "", 200); strings.Contains(got.body, "subject?name=ratings-value") {
			t.Errorf("%s shows a subject that may not be read", page)
		}
	}
	owner.want("GET /ui/confirm?delete=permanent&name=rides-value", "", 200, "Topic rides: ", "What was not looked at", "topics that you may not read")
	owner.want("GET /ui/subject/references?name=payments-value", "", 200, "Not drawn: 1 further link")

	record := url.Values{"subject": {"driver-positions-value"}, "value": {`{"latitude":1,"longitude":2}`}}.Encode()
	owner.want("GET /ui/topic?name=payments", "", 403)
	owner.want("GET /ui/topic?name=_schemas", "", 403)
	owner.want("POST /ui/topic?name=rides", record, 403)
	owner.want("POST /ui/confirm?level=NONE", "", 403)
	r.as("root").withForm().want("POST /ui/topic?name=_schemas", record, 422)
	r.as("root").withForm().want("POST /ui/topic?name=rides", record, 200, "driver-positions-value")
	owner.want("POST /ui/confirm?name=rides-value&level=NONE", "", 200, "NONE, set here")
	if !strings.Contains(r.log.String(), `outcome=changed principal=user:owner request="PUT /config/rides-value"`) {
		t.Error(r.log)
	}
}
