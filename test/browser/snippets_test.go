package browser

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// snippetProgram is what a user has around a snippet: imports, and the types of the records.
const snippetProgram = `package main

import (
	"context"
	"os"
	"time"

	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
	"github.com/kanon/kanon/serde/jsonschema"
	"github.com/kanon/kanon/serde/protobuf"
	"github.com/kanon/kanon/serde/rules/cel"
	"google.golang.org/protobuf/types/dynamicpb"
)

type (
	Position struct {
		Latitude  float64 'avro:"latitude"'
		Longitude float64 'avro:"longitude"'
	}
	Ride struct {
		ID          string    'avro:"id"'
		RequestedAt time.Time 'avro:"requested_at"'
		Pickup      Position  'avro:"pickup"'
		Status      string    'avro:"status"'
	}
	Vehicle struct {
		Plate string 'json:"plate"'
		Seats int    'json:"seats"'
	}
	Rating struct {
		RideID string 'json:"ride_id"'
		Stars  int    'json:"stars"'
	}
	Payment = dynamicpb.Message
	Record  = string
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// payment returns an empty message of the schema with the ID 6.
func payment(url string) *Payment {
	return must(must(protobuf.NewDeserializer[Payment](must(serde.NewClient(url)))).Deserialize(ctx, "payments", []byte{0, 0, 0, 0, 6, 0}))
}
`

// pasteSnippets runs what the schema pages offer to copy, and checks the ID that each writes.
// The server has access control, so a snippet that does not sign in fails.
func pasteSnippets(b tab) {
	write := func(name, text string) string {
		path := filepath.Join(b.t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			b.t.Fatal(err)
		}
		return path
	}
	hash := sha1.Sum([]byte("secret"))
	server := kanontest.Serve(b.t, "--demo", "--htpasswd", write("users", "ada:{SHA}"+base64.StdEncoding.EncodeToString(hash[:])),
		"--access-file", write("access.yaml", `grants: [{who: [user:ada], right: admin, contexts: ["*"], subjects: ["*"], topics: ["*"]}]`))
	demo := strings.Replace(server.URL, "://", "://ada:secret@", 1)
	b.t.Setenv("PASSWORD", "secret")
	b.t.Setenv("KANON_COMMAND_CONFIG", write("client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=ada\nsasl.password=secret\n"))
	b.t.Setenv("PATH", filepath.Dir(kanontest.Binary(b.t))+string(os.PathListSeparator)+os.Getenv("PATH"))

	response, err := http.Post(demo+"/subjects/:.eu:notes-value/versions", "application/json", strings.NewReader(`{"schema": "\"string\""}`))
	if err != nil {
		b.t.Fatal(err)
	}
	response.Body.Close()
	program := strings.ReplaceAll(snippetProgram, "'", "`") + "func main() {\n"
	for _, c := range []struct {
		page, record string
		id           int
	}{
		{"rides-value&version=1", `Ride{Status: "STARTED", RequestedAt: time.Now()}`, 2},
		{"payments-value&version=1", fmt.Sprintf("*payment(%q)", demo), 6},
		{"vehicles-value", `Vehicle{"TAE-7731", 4}`, 8},
		{"ratings-value", `Rating{"ride-1", 5}`, 10},
		{":.eu:notes-value", `"note"`, 1},
	} {
		b.visit(demo + "/ui/subject?name=" + c.page)
		snippets := run(b, chromedp.Evaluate[[]string](`[...document.querySelectorAll(".snippet code")].map(e => e.textContent)`))
		checked := strings.NewReplacer("\nserializer,", "\nmust(0, err)\nserializer,", "\ndata,", "\nmust(0, err)\ndata,").Replace(snippets[0])
		program += fmt.Sprintf("{\nrecord := %s\n%s\nif must(data, err)[4] != %d { panic(data[4]) }\n}\n", c.record, checked, c.id)

		shell := exec.CommandContext(b.ctx, "sh", "-ec", snippets[1]+"\n"+snippets[2]+" --max-messages 10 --property print.schema.ids=true")
		if out, err := shell.CombinedOutput(); err != nil || strings.Count(string(out), fmt.Sprintf("\t%d\n", c.id)) < 5 {
			b.t.Errorf("%s: %v\n%s", shell, err, out)
		}
	}
	file := write("main.go", program+"}\n")
	if out, err := exec.CommandContext(b.ctx, "go", "run", file).CombinedOutput(); err != nil {
		b.t.Errorf("%v\n%s\n%s", err, out, program)
	}
}
