package browser

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/kanon/kanon/test/internal/kanontest"
)

const hostile = `<img src=x class=injected onerror=alert(1)>"'&`

func TestJourneys(t *testing.T) {
	browser, demo, empty := openBrowser(t), kanontest.Serve(t, "--demo").URL, kanontest.Serve(t).URL
	journey := func(name string, walk func(tab)) { t.Run(name, func(t *testing.T) { walk(tab{t, browser.ctx}) }) }

	journey("search by keyboard", func(b tab) {
		b.visit(demo + "/")
		b.sees("rides-value", "payments-value", "ratings-value")
		b.looksRight("subjects")
		// The driver types a key's character even if the page has taken the key.
		slash := chromedp.Evaluate[bool](`document.dispatchEvent(new KeyboardEvent("keydown", {key: "/"}))`)
		run(b, slash)
		run(b, chromedp.KeyEvent("passengers"))
		b.sees("rides-value", "field passengers", "!payments-value")
		b.load(chromedp.Reload())
		b.sees("field passengers", "!payments-value")
		run(b, slash)
		run(b, chromedp.KeyEvent(strings.Repeat(kb.Tab, 5)))
		b.load(chromedp.KeyEvent(kb.Enter))
		b.sees("Text of version 3")

		b.visit(demo + "/ui/?q=1")
		b.sees("driver-positions-value", "ID 1")
		b.fill("q", "")
		b.fill("format", "PROTOBUF")
		b.sees("payments-value", "!rides-value")
	})

	journey("read a subject", func(b tab) {
		b.visit(demo + "/ui/subject?name=rides-value")
		b.sees("Version 1", "Version 3", "passengers", "BACKWARD, the server's default", "avro.NewSerializer[Ride]", "kanon consume")
		b.looksRight("schema")
		b.follow("Changes")
		b.holds("the added field is marked", `[...document.querySelectorAll("ins")].some(e => e.textContent.includes("passengers"))`)
		b.looksRight("diff")
		b.follow("Who reads whom")
		b.holds("the grid has nine cells", `document.querySelectorAll(".grid tbody td").length == 9`)
		b.looksRight("readers")
		b.follow("References")
		b.follow("driver-positions-value")
		b.holds("three versions refer to it", `document.querySelectorAll(".edge").length == 3`)
		b.looksRight("references")
		b.visit(demo + "/ui/subject/usage?name=rides-value")
		b.sees("billing", "in rides")
		b.looksRight("usage")
		for name, address := range map[string]string{
			"contract": "subject?name=ratings-value", "contract-editor": "try?name=ratings-value", "history": "subject/history?name=rides-value",
			"record": "record?name=rides&offset=1", "groups": "groups", "keys": "keys", "nodes": "nodes",
		} {
			b.visit(demo + "/ui/" + address)
			b.sees("!That did not work")
			b.looksRight(name)
		}
	})

	journey("try a change", func(b tab) {
		breaking, err := os.ReadFile(kanontest.Root(b.t) + "/schemas/examples/incompatible/position.avsc")
		if err != nil {
			b.t.Fatal(err)
		}
		b.visit(demo + "/ui/try?name=driver-positions-value")
		b.sees("This is already")
		b.fill("schema", "{\n  nope")
		b.sees("line 2, column 3")
		b.fill("schema", string(breaking))
		b.sees("Incompatible", "READER_FIELD_MISSING_DEFAULT_VALUE", `{"latitude":`, "A repair that passes", "!Register")
		b.looksRight("try")
		b.follow("Use it")
		b.sees("Compatible")
		b.follow("Register")
		b.sees("Text of version 2", "heading")
	})

	journey("keep the typed text", func(b tab) {
		schema := `document.getElementsByName("schema")[0].value`
		b.visit(demo + "/ui/try")
		b.fill("type", "PROTOBUF")
		b.awaits(schema + `.includes("message Greeting")`)
		b.fill("name", "rides-value")
		b.awaits(schema + `.includes("passengers")`)
		b.sees("This is already")
		b.holds("the lines are numbered", `document.querySelector(".numbered pre").textContent.startsWith("1\n2\n3\n")`)
		b.fill("schema", `"int"`)
		b.sees("Incompatible")
		b.load(chromedp.Reload())
		b.sees("Incompatible")
		b.holds("the text outlives a reload", schema+` == '"int"'`)
		b.visit(demo + "/ui/")
		b.back()
		b.sees("Incompatible")
		b.holds("the text outlives Back", schema+` == '"int"'`)
	})

	// This forces what a busy machine does now and then to any step that leaves a page.
	journey("leave a page before it answers", func(b tab) {
		b.visit(demo + "/ui/topics")
		b.load(chromedp.Evaluate[chromedp.Void](`location.assign("/ui/"); new Promise(() => {})`, chromedp.EvalAwaitPromise))
		b.sees("rides-value")
	})

	journey("start from nothing on a phone", func(b tab) {
		run(b, chromedp.EmulateViewport(390, 700))
		b.visit(demo + "/ui/topics")
		b.fill("name", "greetings")
		b.follow("Create")
		b.follow("Write one")
		b.inView(".outcome", "Compatible")
		b.follow("Register")
		b.follow("Records of the topic greetings")
		b.fill("value", "{")
		b.follow("Send")
		b.inView("[role=alert]", "Nothing was sent")
		b.fill("value", `{"text": "hello"}`)
		b.load(chromedp.Evaluate[chromedp.Void](`{ const send = document.querySelector("#send button"); send.click(); send.click() }`))
		b.inView("[role=status]", "Sent")
		b.sees("the topic's 1 record")

		run(b, chromedp.Click("#follow"))
		run(b, chromedp.Evaluate[chromedp.Void](`void fetch("/ui/topic?name=greetings", {method: "POST", body: new URLSearchParams({value: '{"text": "later"}'})})`))
		b.awaits(`document.getElementById("records").textContent.includes("later")`)
		b.visit(demo + "/ui/subject?name=rides-value&version=1")
		b.inView(".timeline [aria-current]", "Version 1")
	})

	journey("browse and send records", func(b tab) {
		b.visit(demo + "/ui/topics")
		b.sees("payments", "!_schemas")
		b.looksRight("topics")
		b.follow("rides")
		b.sees(`"status":"REQUESTED"`, "rides-value\u00a0v1", "rides-value\u00a0v3")
		b.looksRight("topic")
		b.fill("value", `{"id": 7}`)
		b.follow("Send")
		b.sees("field id")
		b.fill("key", hostile)
		b.fill("value", fmt.Sprintf(`{"id": %q, "requested_at": 0, "pickup": {"latitude": 1, "longitude": 2}, "status": "STARTED", "dropoff": null, "passengers": 41}`, hostile))
		b.follow("Send")
		b.sees("Key "+hostile, `"passengers":41`)
	})

	journey("change settings", func(b tab) {
		b.visit(demo + "/ui/settings?name=driver-positions-value&version=1")
		b.sees("One or more references exist", "!The whole subject")
		b.looksRight("settings")
		b.visit(demo + "/ui/settings?name=rides-value&version=2")
		b.follow("Version 2")
		b.sees("Delete version 2 of rides-value?", "billing has declared", "Topic rides:")
		b.looksRight("confirm")
		b.follow("Cancel")
		b.sees("Version 2…")
		b.visit(demo + "/ui/subject?name=nothing")
		b.looksRight("error")

		b.visit(demo + "/ui/settings")
		b.fill("level", "FULL")
		b.follow("Change")
		b.sees("inherited by")
		b.follow("Change the level")
		b.visit(demo + "/ui/settings?name=rides-value")
		b.sees("FULL, inherited from the top level")
	})

	journey("paste the snippets", pasteSnippets)

	for _, name := range []string{"shop/" + hostile + "/注文 ?#%2F-value", ".."} {
		journey("life of the subject "+name, func(b tab) {
			b.visit(empty + "/ui")
			b.sees("No schemas yet", "curl "+empty)
			b.looksRight("empty")
			b.follow("Write a first schema")
			b.fill("name", name)
			b.fill("schema", fmt.Sprintf(`{"type": "record", "name": "R", "fields": [{"name": "f", "type": "string", "doc": %[1]q, "default": %[1]q}]}`, "</textarea>"+hostile))
			b.sees("no earlier version")
			b.follow("Register")
			b.sees(name, "</textarea>"+hostile)
			b.looksRight("hostile")
			for _, view := range []string{"Changes", "Who reads whom", "References", "Usage", "Try a change", name, "Settings"} {
				b.follow(view)
				b.sees(name)
			}
			b.follow("The whole subject")
			b.follow("Delete")
			b.sees("Nothing matches")
			run(b, chromedp.Click("input[name=deleted]"))
			b.sees(name, "deleted")
			b.follow(name)
			b.follow("Settings")
			b.follow("The whole subject, for good")
			b.follow("Delete for good")
			b.sees("No schemas yet")
		})
	}
}
