// Package avrogen tests "kanon gen" and serde/avro from the outside.
package avrogen

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/testkit/avrotest"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(kanontest.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func writeFile(t *testing.T, text string, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
}

// newModule starts a user's module that imports the checkout.
func newModule(t *testing.T) string {
	dir, root := t.TempDir(), kanontest.Root(t)
	const kanon = "github.com/kanon/kanon"
	goMod := strings.Replace(string(must(os.ReadFile(filepath.Join(root, "go.mod")))), "module "+kanon, "module user", 1)
	writeFile(t, fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", goMod, kanon, root), dir, "go.mod")
	writeFile(t, string(must(os.ReadFile(filepath.Join(root, "go.sum")))), dir, "go.sum")
	return dir
}

var recordType = regexp.MustCompile(`func \(\*(\w+)\) AvroSchema`)

// Every public schema and many random ones become code by go:generate. It must
// pass go vet, and agree with reflection and generic values on sample records.
func TestGeneratedCodeRoundTrips(t *testing.T) {
	dir := newModule(t)
	packages := map[string][]string{}
	for i, path := range must(filepath.Glob(kanontest.Shared(t, "conformance", "real", "avro", "*", "*.avsc"))) {
		packages[fmt.Sprint("public", i)] = []string{must(filepath.Abs(path))}
	}
	if len(packages) == 0 {
		t.Fatal("no public schemas")
	}
	count := uint64(15)
	if kanontest.Full() {
		count = 300
	}
	for seed := range count {
		name := fmt.Sprint(seed, ".avsc")
		writeFile(t, avrotest.Record(seed, true).Writer, dir, "random", name)
		packages["random"] = append(packages["random"], name)
	}
	packages["options"] = []string{"--json", "--constructors", "../random"}
	for name, files := range packages {
		writeFile(t, fmt.Sprintf("package %s\n\n//go:generate kanon gen -o avro.go %s\n", name, strings.Join(files, " ")), dir, name, "doc.go")
	}
	for name, flags := range map[string]string{
		"readable": "",
		"chosen":   "--name db.Row=Line,db.Row.id=Key --go-type uuid=github.com/google/uuid.UUID --go-type decimal=github.com/shopspring/decimal.Decimal",
	} {
		writeFile(t, fmt.Sprintf("package %s\n\n//go:generate kanon gen -o avro.go --json --constructors --connect-times %s %q\n",
			name, flags, must(filepath.Abs("testdata/options.avsc"))), dir, name, "doc.go")
	}
	run(t, dir, "go", "generate", "./...")

	imports, checks := "import \"github.com/kanon/kanon/serde/avro\"\n", ""
	vet := []string{"vet"}
	for name := range packages {
		vet = append(vet, "./"+name)
		imports += fmt.Sprintf("import %q\n", "user/"+name)
		for _, match := range recordType.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(dir, name, "avro.go")))), -1) {
			checks += fmt.Sprintf("{\ntype plain %s.%s\ncheck(new(%[1]s.%[2]s), avro.Type[%[1]s.%[2]s], avro.Type[plain])\n}\n", name, match[1])
		}
	}
	writeFile(t, "package main\n"+imports+"func main() {\ncheckOptions()\n"+checks+"}\n", dir, "main.go")
	for _, name := range []string{"check.go", "options.go"} {
		writeFile(t, string(must(os.ReadFile("testdata/"+name))), dir, name)
	}
	run(t, dir, "go", vet...)
	output := run(t, dir, "go", "run", "-gcflags=user/...=-N -l", "-ldflags=-s -w", ".", kanontest.Serve(t).URL)
	if got, want := strings.Count(output, "ok "), len(packages)-2+2*int(count); got < want {
		t.Errorf("%d types were checked for %d schemas:\n%s", got, want, output)
	}
}

func TestGenerateFromASubject(t *testing.T) {
	url := kanontest.Serve(t).URL
	client := must(sr.NewClient(sr.URLs(url)))
	const order = `{"type":"record","name":"Order","fields":[{"name":"status","type":"Status"}%s]}`
	status := []sr.SchemaReference{{Name: "Status", Subject: "status", Version: 1}}
	must(client.CreateSchema(t.Context(), "status", sr.Schema{Schema: `{"type":"enum","name":"Status","symbols":["PAID"]}`}))
	must(client.CreateSchema(t.Context(), "orders", sr.Schema{Schema: fmt.Sprintf(order, ""), References: status}))
	must(client.CreateSchema(t.Context(), "orders", sr.Schema{Schema: fmt.Sprintf(order, `,{"name":"note","type":"string","default":""}`), References: status}))
	must(client.CreateSchema(t.Context(), "json", sr.Schema{Schema: `{}`, Type: sr.TypeJSON}))

	args := []string{"gen", "--registry", url, "--package", "shop", "--subject"}
	if code := run(t, "", kanontest.Binary(t), append(args, "orders")...); !strings.Contains(code, "StatusPaid") || !strings.Contains(code, "v.Note") {
		t.Errorf("the latest version gives\n%s", code)
	}
	if code := run(t, "", kanontest.Binary(t), append(args, "orders", "--version", "1")...); strings.Contains(code, "v.Note") {
		t.Errorf("version 1 gives\n%s", code)
	}
	for subject, want := range map[string]string{"json": "only AVRO", "absent": "not found"} {
		if output, err := exec.Command(kanontest.Binary(t), append(args, subject)...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("subject %s gives %q, %v", subject, output, err)
		}
	}
}

func TestBenchmarkTypesAreCurrent(t *testing.T) {
	for name, files := range map[string][]string{
		"avrotypes":  {"position.avsc", "order.avsc", "wide.avsc"},
		"avroreader": {"order-reader.avsc"},
	} {
		code := run(t, "../../testdata/bench", kanontest.Binary(t), append([]string{"gen", "--package", name}, files...)...)
		if code != string(must(os.ReadFile(filepath.Join("../serdebench", name, "avro.go")))) {
			t.Errorf("run go generate in serdebench/%s", name)
		}
	}
}
