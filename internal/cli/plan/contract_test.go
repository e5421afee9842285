package plan

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

const contractManifest = `context: eu
normalize: true
subjects:
  orders: {alias: orders-value}
  orders-value:
    file: order.avsc
    strict: true
    policy: lenient
    group: major
    defaultMetadata: {properties: {tier: gold}}
    metadata:
      properties: {major: 1.10}
      tags: {"**.note": [PII]}
    rules:
      domainRules:
        - {name: positive, kind: CONDITION, mode: WRITE, type: CEL, expr: message.n > 0}
`

func contractFolder(t *testing.T) string {
	return rt.WriteFiles(t, t.TempDir(), map[string]string{
		ManifestName: contractManifest, "order.avsc": rt.Record("Order", "n int", "note string", "to Address"), "address.avsc": rt.Record("Address"),
	})
}

func edit(t *testing.T, dir, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, ManifestName))
	rt.Must(t, err)
	rt.WriteFiles(t, dir, map[string]string{ManifestName: strings.Replace(string(text), old, replacement, 1)})
}

func latestOf(t *testing.T, client *remote.Client, subject string) remote.Version {
	t.Helper()
	v, err := client.Version(t.Context(), remote.Key{Subject: subject, Version: remote.Latest})
	rt.Must(t, err)
	return v
}

func TestAManifestHoldsAllThatASubjectHas(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		ctx, dir, saved := t.Context(), contractFolder(t), filepath.Join(t.TempDir(), "plan.json")
		rt.Must(t, client.SetConfig(ctx, ":.eu:", remote.Config{remote.LevelKey: "FULL"}))
		rt.Must(t, mustMake(t, client, dir, "create :.eu:Address, create :.eu:orders-value, keep :.eu:orders").Save(saved))
		p, err := Load(saved)
		rt.Must(t, err)
		_, err = p.Apply(ctx, client)
		rt.Must(t, err)
		mustMake(t, client, dir, "")

		v := latestOf(t, client, ":.eu:orders")
		config, _ := client.Config(ctx, ":.eu:orders-value")
		strict, _ := client.Strict(ctx, ":.eu:orders-value")
		got := fmt.Sprintln(p.Format, v.Subject, *v.Metadata, v.RuleSet.DomainRules[0].Expr, config[remote.LevelKey], config[policyKey], config[groupKey], config["normalize"])
		if want := "2 :.eu:orders-value {map[**.note:[PII]] map[major:1.10 tier:gold] []} message.n > 0 FULL LENIENT major true\n"; got != want || strict != p.Atomic() {
			t.Errorf("got %sand strict %t; want %s", got, strict, want)
		}

		pulled := t.TempDir()
		_, err = Pull(ctx, client, pulled, "", false)
		rt.Must(t, err)
		wantWarnings(t, client, pulled, Options{FailOn: kinds}, "")
		if p := mustMake(t, client, pulled, ""); len(p.Steps) != 3 {
			t.Errorf("the pulled folder has %d subjects, want the alias too", len(p.Steps))
		}

		// A rule alone makes a new version, and a new group may break with the old one.
		edit(t, dir, "n > 0", "n > 1")
		mustApply(t, client, dir, "update :.eu:orders-value")
		rt.WriteFiles(t, dir, map[string]string{"order.avsc": rt.Record("Order", "n long", "note string")})
		if mustMake(t, client, dir, "update :.eu:orders-value").Compatible {
			t.Error("a breaking change passed within its group")
		}
		edit(t, dir, "1.10", "2")
		mustApply(t, client, dir, "update :.eu:orders-value")

		rt.WriteFiles(t, dir, map[string]string{ManifestName: "subjects: {':.eu:orders-value': {file: order.avsc, group: '', rules: {}}}"})
		mustApply(t, client, dir, "update :.eu:orders-value")
		v = latestOf(t, client, ":.eu:orders-value")
		config, _ = client.Config(ctx, v.Subject)
		if v.Version != 4 || len(v.RuleSet.Rules()) != 0 || v.Properties()["major"] != "2" || config[groupKey] != nil {
			t.Errorf("got %+v and %v; want version 4 with its metadata, no rules and no group", v, config)
		}
	})
}

func TestARefusedApplyChangesNoSetting(t *testing.T) {
	ctx, client := t.Context(), rt.Client(t, registrytest.Start(t).URL)
	p := mustMake(t, client, contractFolder(t), "create :.eu:Address, create :.eu:orders-value, keep :.eu:orders")
	p.Steps[2].Config[policyKey] = "NO-SUCH"
	before, _ := client.Revision(ctx)
	_, err := p.Apply(ctx, client)
	after, _ := client.Revision(ctx)
	if err == nil || *before != *after {
		t.Errorf("got %v, and the revision went from %d to %d", err, *before, *after)
	}
}

func TestSeveralSubjectsBecomeStrictAtOnce(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.avsc": `"int"`, "b-value.avsc": `"int"`, "c-value.avsc": `"int"`})
	if p := mustMake(t, client, dir, "create a-value, create b-value, create c-value"); p.Format != schemasFormat {
		t.Errorf("a plan of schemas alone has the format %d", p.Format)
	}
	rt.WriteFiles(t, dir, map[string]string{ManifestName: "strict: true"})
	mustApply(t, client, dir, "create a-value, create b-value, create c-value")
}

// The first release has the apply route and no dry run, and would ignore all but schemas and levels there.
func TestAnEarlyKanonTakesTermsStepByStep(t *testing.T) {
	client := rt.Behind(t, registrytest.Start(t).URL, func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/dry-run") || strings.HasSuffix(r.URL.Path, "/apply") {
			return http.StatusNotFound
		}
		return 0
	})
	mustApply(t, client, contractFolder(t), "create :.eu:Address, create :.eu:orders-value, keep :.eu:orders")
}

func TestAPlanShowsInheritedRulesAndTheirHazards(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		condition := func(name, expr string) *contract.RuleSet {
			return &contract.RuleSet{DomainRules: []contract.Rule{{Name: name, Kind: contract.Condition, Mode: contract.Write, Type: "CEL", Expr: expr}}}
		}
		rt.Register(t, client, remote.Version{Subject: "a-value", Schema: rt.Record("A", "n int", "m int"), RuleSet: condition("own", "message.n > 0")})
		rt.Must(t, client.SetConfig(t.Context(), "", remote.Config{"defaultRuleSet": condition("house", "message.m > 0")}))
		pulled := t.TempDir()
		_, err := Pull(t.Context(), client, pulled, "", false)
		rt.Must(t, err)
		mustMake(t, client, pulled, "")

		dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.avsc": rt.Record("A", "m int")})
		step := mustMake(t, client, dir, "update a-value").Steps[0]
		var got []string
		for _, r := range step.InheritedRules {
			got = append(got, fmt.Sprint(r.Name, r.Version))
		}
		if !slices.Equal(got, []string{"house0", "own1"}) || len(step.Report.Findings) != 1 || !strings.Contains(step.Report.Findings[0].Message, "own") {
			t.Errorf("got the inherited rules %v and the findings %+v", got, step.Report.Findings)
		}
		rt.WriteFiles(t, dir, map[string]string{ManifestName: "strict: true"})
		if mustMake(t, client, dir, "update a-value").Compatible {
			t.Error("a subject that becomes strict took a rule on a field that is gone")
		}
	})
}

func TestPulledProtobufCompiles(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	register := func(subject, body string, references ...contract.Reference) {
		rt.Register(t, client, remote.Version{Subject: subject, SchemaType: schemas.Protobuf, Schema: `syntax = "proto3"; ` + body, References: references})
	}
	money := func(name string, version int) contract.Reference {
		return contract.Reference{Name: name, Subject: "shop-money", Version: version}
	}
	register("units", `import "google/type/date.proto"; message Unit { google.type.Date since = 1; }`)
	register("shop-money", `message Money {} message Old {}`)
	rt.Must(t, client.SetConfig(t.Context(), "shop-money", remote.Config{remote.LevelKey: "NONE"}))
	register("shop-money", `import "lib/unit.proto"; message Money { Unit u = 1; }`, contract.Reference{Name: "lib/unit.proto", Subject: "units", Version: 1})
	register("shop-a-pinned", `import "lib/money.proto"; message P { Old o = 1; }`, money("lib/money.proto", 1))
	register("shop-pay", `import "lib/money.proto"; import "confluent/meta.proto";
		message Pay { Money m = 1 [(confluent.field_meta).tags = "PII"]; }`, money("lib/money.proto", 2))
	register("shop-renamed", `import "cash-value.proto"; message R { Money m = 1; }`, money("cash-value.proto", 2))
	register(":.eu:shop-money", `message Money {} message Euro {}`)
	register(":.eu:shop-pay", `import "lib/money.proto"; message Pay { Euro e = 1; }`, money("lib/money.proto", 1))
	register(":.odd:shop-money", `message Money {}`)
	register(":.odd:up", `import "../../../up.proto"; message U { Money m = 1; }`, money("../../../up.proto", 1))

	for prefix, wantWarnings := range map[string]int{"": 1, "shop-": 0} {
		parent := t.TempDir()
		dir := filepath.Join(parent, "schemas")
		pulled, err := Pull(t.Context(), client, dir, prefix, false)
		rt.Must(t, err)
		outside, _ := os.ReadDir(parent)
		if p := mustMake(t, client, dir, ""); len(p.Unused) > 0 || len(p.Steps) != pulled.Schemas || len(pulled.Warnings) != wantWarnings || len(outside) != 1 {
			t.Errorf("%q: pulled %+v with %v outside; the plan has %d steps and leaves %v unused", prefix, pulled, outside, len(p.Steps), p.Unused)
		}
		m, err := readManifest(dir)
		rt.Must(t, err)
		if got := m.Subjects["shop-pay"].File; got != "shop-pay.proto" {
			t.Errorf("%q: shop-pay is at %s", prefix, got)
		}
		delete(m.Subjects, ":.odd:up")
		for subject, e := range m.Subjects {
			root := rootOf(e.File)
			compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{filepath.Join(dir, root)}})}
			if _, err := compiler.Compile(t.Context(), strings.TrimPrefix(e.File, root+"/")); err != nil {
				t.Errorf("%q: %s: %v", prefix, subject, err)
			}
		}
	}
}
