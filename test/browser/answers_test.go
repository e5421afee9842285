package browser

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// TestAnswers covers the cases in which a page could mislead its reader.
func TestAnswers(t *testing.T) {
	browser, url := openBrowser(t), kanontest.Serve(t, "--demo").URL
	client := rt.Client(t, url)
	journey := func(name string, walk func(tab)) { t.Run(name, func(t *testing.T) { walk(tab{t, browser.ctx}) }) }
	rt.Register(t, client, remote.Version{Subject: "part", Schema: rt.Record("P", "a int")})
	rt.Register(t, client, remote.Version{Subject: "part", Schema: rt.Record("P", "a int", "customerId int 0")})
	for version := 1; version <= 2; version++ {
		reference := contract.Reference{Name: "P", Subject: "part", Version: version}
		rt.Register(t, client, remote.Version{Subject: "whole", Schema: rt.Record("W", "p P"), References: []contract.Reference{reference}})
	}

	journey("the banner gives the worst outcome", func(b tab) {
		for _, kind := range []string{"string", "bytes"} {
			rt.Register(b.t, client, remote.Version{Subject: "text", SchemaType: schemas.Protobuf, Schema: `syntax = "proto3"; message M { ` + kind + ` f = 1; }`})
		}
		b.visit(url + "/ui/subject/diff?name=text")
		b.sees("Old consumers, on version 1, fail on or misread", "Line 4,", "!can read the other's", "!New consumers")
		b.holds("it links to the finding", `document.querySelector(document.querySelector('a[href^="#finding"]').hash).textContent.includes("UTF-8")`)
	})

	journey("changes keep their direction", func(b tab) {
		b.visit(url + "/ui/subject/diff?name=part&from=2&version=1")
		b.holds("the later field is an addition", `document.querySelector("ins").textContent.includes("customerId") && !document.querySelector("del")`)
		b.visit(url + "/ui/subject/diff?name=whole")
		b.holds("a moved reference is marked", `document.querySelector("ins").textContent.includes('"version": 2')`)
	})

	journey("references cover all versions", func(b tab) {
		b.visit(url + "/ui/subject/references?name=part&version=2")
		b.sees("whole\u00a0v1", "whole\u00a0v2")
	})

	journey("search and the field table look through references", func(b tab) {
		b.visit(url + "/ui/")
		for query, want := range map[string][]string{
			"customerid": {"field customerId", "field p.customerId", "!rides-value"},
			"latitude":   {"field pickup.latitude", "!payments-value"},
			"id 3":       {"rides-value", "!whole"},
		} {
			b.fill("q", query)
			b.sees(want...)
		}
		b.visit(url + "/ui/subject?name=rides-value")
		b.sees("pickup.latitude", "dropoff.latitude")
	})

	journey("the second of two editors is told", func(b tab) {
		b.visit(url + "/ui/try?name=part")
		b.fill("schema", rt.Record("P", "a int", "customerId int 0", "mine int 0"))
		b.sees("Compatible")
		rt.Register(b.t, client, remote.Version{Subject: "part", Schema: rt.Record("P", "a int", "customerId int 0", "theirs int 0")})
		b.follow("Register")
		b.sees("did not start from the latest")
		b.holds("the other's field is marked", `document.querySelector("del").textContent.includes("theirs")`)
		b.holds("the text is kept", `document.getElementsByName("schema")[0].value.includes("mine")`)
	})

	journey("a look-alike name gets a warning", func(b tab) {
		b.visit(url + "/ui/try")
		b.fill("name", "rides-value ")
		b.sees("rides-value␣ has a space")
	})

	journey("a double click deletes once", func(b tab) {
		b.visit(url + "/ui/confirm?name=whole&version=1&delete=soft")
		b.load(chromedp.Evaluate[chromedp.Void](`{ const button = document.querySelector("main form button"); button.click(); button.click() }`))
		b.sees("!That did not work")
		b.visit(url + "/ui/subject/diff?name=whole&from=1&version=2")
		b.sees("Version 1 (deleted)", "!Version 2 (deleted)")
	})
}
