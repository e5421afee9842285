package plan

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// wantWarnings compares each warning's kind and subject, with a "!" if it fails the plan.
func wantWarnings(t *testing.T, client *remote.Client, dir string, options Options, want string) *Plan {
	t.Helper()
	p, err := Make(t.Context(), client, dir, options)
	rt.Must(t, err)
	var got []string
	for _, w := range p.Warnings {
		got = append(got, strings.TrimSpace(fmt.Sprint(map[bool]string{true: "!"}[w.Fails], w.Kind, " ", w.Subject)))
	}
	if strings.Join(got, ", ") != want || p.Compatible == strings.Contains(want, "!") {
		t.Fatalf("got the warnings %+v and compatible %t, want %q", p.Warnings, p.Compatible, want)
	}
	return p
}

func TestAGateFailsOnTheWarningsThatItNames(t *testing.T) {
	ctx, client := t.Context(), rt.Client(t, registrytest.Start(t).URL)
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.avsc": `"int"`, "b-value.avsc": `"int"`, "c-value.avsc": `"int"`})
	mustApply(t, client, dir, "create a-value, create b-value, create c-value")
	wantWarnings(t, client, dir, Options{FailOn: kinds}, "")

	rt.Register(t, client, remote.Version{Subject: "a-value", Schema: `"long"`})
	rt.Register(t, client, remote.Version{Subject: "b-value", Schema: `"int"`, Metadata: remote.Metadata(map[string]string{"by": "hand"})})
	rt.Register(t, client, remote.Version{Subject: ":.other:x", Schema: `"int"`})
	rt.Must(t, client.SetStrict(ctx, "b-value", true))
	rt.Must(t, os.Rename(filepath.Join(dir, "c-value.avsc"), filepath.Join(dir, "c.avsc")))
	rt.WriteFiles(t, dir, map[string]string{ManifestName: "level: FORWARD"})
	wantWarnings(t, client, dir, Options{}, "lowered a-value, revert a-value, lowered b-value, unused, orphan c-value")
	wantWarnings(t, client, dir, Options{FailOn: []Kind{Drift}}, "lowered a-value, !revert a-value, lowered b-value, !drift b-value, !drift b-value, unused, orphan c-value")
	p := wantWarnings(t, client, dir, Options{FailOn: []Kind{Unused, Orphan}}, "lowered a-value, revert a-value, lowered b-value, !unused, !orphan c-value")
	if _, err := p.Apply(ctx, client); err == nil {
		t.Error("a plan that failed its gate was applied")
	}
	rt.WriteFiles(t, dir, map[string]string{ManifestName: "level: FULL\nstrict: false\nowns: [a*, ':*:x']\nignore: [c.avsc]"})
	wantWarnings(t, client, dir, Options{FailOn: []Kind{Lowered}}, "revert a-value, !lowered b-value, orphan :.other:x")

	// A config of its own would end the subject's inheritance.
	rt.Must(t, client.SetConfig(ctx, "", remote.Config{"defaultMetadata": remote.Metadata(map[string]string{"site": "x"})}))
	wantWarnings(t, client, rt.WriteFiles(t, t.TempDir(), map[string]string{"n-value.avsc": `"int"`, ManifestName: "normalize: true\nowns: []"}), Options{}, "lowered n-value")
}

// startTeams returns a way to reach one registry as each of three users.
func startTeams(t *testing.T) (as func(user string) *remote.Client) {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	rt.Must(t, err)
	files := rt.WriteFiles(t, t.TempDir(), map[string]string{
		"users": fmt.Sprintf("root:%[1]s\nshop:%[1]s\nbilling:%[1]s\n", hash),
		"access": `grants:
  - {who: [user:root], right: admin, contexts: ["*"], subjects: ["*"]}
  - {who: [user:shop], right: admin, contexts: [".eu"], subjects: ["orders-*"]}
  - {who: [user:billing], right: write, contexts: [".eu"], subjects: ["invoices-*"]}
  - {who: [user:billing], right: read, contexts: [".eu"], subjects: ["orders-*"]}
  - {who: [user:shop, user:billing], right: read, contexts: [".eu"], subjects: [Money]}
`})
	registry := registrytest.Start(t, func(c *server.Config) {
		c.AccessFile, c.PasswordFile = filepath.Join(files, "access"), filepath.Join(files, "users")
	})
	return func(user string) *remote.Client {
		return rt.Behind(t, registry.URL, func(r *http.Request) int {
			r.SetBasicAuth(user, "secret")
			return 0
		})
	}
}

func TestTeamsShareAFolder(t *testing.T) {
	ctx, as := t.Context(), startTeams(t)
	root, shop, billing := as("root"), as("shop"), as("billing")
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{
		"common/money.avsc":           rt.Record("Money", "cents long"),
		"shop/order.avsc":             rt.Record("Order", "total Money", "n int"),
		"billing/invoices-value.avsc": rt.Record("Invoice", "due Money"),
		"billing/order.avsc":          rt.Record("Order", "total Money", "n long"),
		ManifestName: `context: .eu
subjects:
  orders-value:
    file: shop/order.avsc
    strict: true
    rules: {domainRules: [{name: paid, kind: CONDITION, mode: WRITE, type: CEL, expr: message.total.cents > 0}]}
readers:
  - {subject: orders-value, name: billing, file: billing/order.avsc}
`})
	only := func(path string) Options { return Options{Part: Part{Paths: []string{path}}, FailOn: kinds} }
	apply := func(client *remote.Client, options Options, wantResults, wantReaders int) {
		t.Helper()
		p := wantWarnings(t, client, dir, options, "")
		results, err := p.Apply(ctx, client)
		if err != nil || len(results) != wantResults || len(p.Readers) != wantReaders || wantWarnings(t, client, dir, options, "").HasChanges() {
			t.Fatalf("got %v, %v and %d readers, or changes are left", results, err, len(p.Readers))
		}
	}
	if _, err := Make(ctx, shop, dir, only("shop")); err == nil || !strings.Contains(err.Error(), "money.avsc is outside this part") {
		t.Errorf("got %v before the shared file was applied", err)
	}
	apply(root, only("common"), 1, 0)
	apply(shop, only("shop"), 1, 0)
	apply(billing, only(filepath.Join(dir, "billing")), 1, 1)
	wantWarnings(t, root, dir, Options{FailOn: kinds}, "")
	if _, err := Make(ctx, shop, dir, Options{}); remote.Status(err) != http.StatusForbidden {
		t.Errorf("got %v for the whole folder, want a refusal", err)
	}

	// Neither another part's unapplied change nor its broken file is in the way.
	rt.WriteFiles(t, dir, map[string]string{
		"common/money.avsc": rt.Record("Money", "cents long", "tax int 0"), "billing/invoices-key.avsc": "",
		"shop/order.avsc": rt.Record("Order", "total Money", "n int", "m int 0"),
	})
	apply(shop, Options{Part: Part{Subjects: []string{"orders-*"}}}, 1, 0)
	if v := latestOf(t, shop, ":.eu:orders-value"); v.Version != 2 || v.References[0].Version != 1 || len(v.RuleSet.Rules()) != 1 {
		t.Errorf("got %+v, want version 2 with its rule and the applied Money", v)
	}

	// A pull goes on without an import that the team may not read.
	rt.Register(t, root, remote.Version{Subject: ":.eu:secret", SchemaType: schemas.Protobuf, Schema: `syntax = "proto3"; message S {}`})
	rt.Register(t, root, remote.Version{
		Subject: ":.eu:orders-key", SchemaType: schemas.Protobuf, Schema: `syntax = "proto3"; import "s.proto"; message K { S s = 1; }`,
		References: []contract.Reference{{Name: "s.proto", Subject: "secret", Version: 1}},
	})
	if pulled, err := Pull(ctx, shop, t.TempDir(), ":.eu:orders-", false); err != nil || pulled.Schemas != 2 || len(pulled.Warnings) != 1 {
		t.Errorf("got %+v, %v; want two schemas and a warning", pulled, err)
	}

	// The reader's import has changed, and only its owner may declare it again.
	for user, want := range map[string]bool{"shop": false, "billing": true} {
		p, err := Make(ctx, as(user), dir, Options{Part: Part{Subjects: []string{"billing"}}})
		if err != nil || len(p.Readers) != 1 || p.Compatible != want {
			t.Errorf("%s got %v and %+v", user, err, p)
		}
	}

	// Billing's reader stops the shop, and billing cannot change a setting.
	rt.WriteFiles(t, dir, map[string]string{"shop/order.avsc": rt.Record("Order", "total Money"), "billing/invoices-key.avsc": `"int"`})
	p, err := Make(ctx, shop, dir, Options{Part: only("shop").Part})
	if err != nil || p.Compatible || !strings.Contains(fmt.Sprint(p.Steps[0].Report.Findings), "billing") {
		t.Errorf("got %v and %+v, want billing's reader named", err, p)
	}
	edit(t, dir, "subjects:", "normalize: true\nsubjects:")
	p, err = Make(ctx, billing, dir, Options{Part: Part{Subjects: []string{"invoices-value"}}})
	if err != nil || p.Compatible || !strings.Contains(fmt.Sprint(p.Steps[0].Report.Findings), "admin right") {
		t.Errorf("got %v and %+v, want the missing right named", err, p)
	}
	for _, part := range []Part{{Paths: []string{"shopp"}}, {Paths: []string{".."}}, {Subjects: []string{"none-*"}}} {
		if _, err := Make(ctx, root, dir, Options{Part: part}); err == nil {
			t.Errorf("the part %v selects nothing, and passed", part)
		}
	}
}
