package plan

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
)

func mustMake(t *testing.T, client *remote.Client, dir, wantChanges string) *Plan {
	t.Helper()
	p, err := Make(t.Context(), client, dir, Options{})
	rt.Must(t, err)
	var changes []string
	for _, step := range p.Changes() {
		changes = append(changes, strings.TrimSpace(fmt.Sprint(step.Action, " ", step.Subject, " ", step.Level)))
	}
	if got := strings.Join(changes, ", "); got != wantChanges {
		t.Fatalf("got the changes %q, want %q", got, wantChanges)
	}
	return p
}

func mustApply(t *testing.T, client *remote.Client, dir, wantChanges string) {
	t.Helper()
	_, err := mustMake(t, client, dir, wantChanges).Apply(t.Context(), client)
	rt.Must(t, err)
	mustMake(t, client, dir, "")
}

func onKanonAndElsewhere(t *testing.T, test func(*testing.T, *remote.Client)) {
	t.Run("Kanon", func(t *testing.T) { test(t, rt.Client(t, registrytest.Start(t).URL)) })
	t.Run("elsewhere", func(t *testing.T) { test(t, rt.Behind(t, registrytest.Start(t).URL, rt.NotKanon)) })
}

func TestAChangedReferenceRenewsItsReferrers(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		dir := rt.WriteFiles(t, t.TempDir(), map[string]string{
			"a-value.avsc":     rt.Record("Order", "buyer Customer"),
			"b-value.proto":    `syntax = "proto3"; import "lib/money.proto"; message Pay { Money m = 1; }`,
			"c-key.json":       `{"type":"object","properties":{"at":{"$ref":"lib/geo.json"}}}`,
			"lib/c.avsc":       rt.Record("Customer", "home Address"),
			"lib/address.avsc": rt.Record("Address", "city string"),
			"lib/money.proto":  `syntax = "proto3"; message Money { int64 cents = 1; }`,
			"lib/geo.json":     `{"type":"object","additionalProperties":false}`,
		})
		mustApply(t, client, dir, "create Address, create Customer, create a-value, create lib/money.proto, create b-value, create lib/geo.json, create c-key")

		rt.WriteFiles(t, dir, map[string]string{"lib/address.avsc": rt.Record("Address", "city string", "zip int 0")})
		mustApply(t, client, dir, "update Address, update Customer, update a-value")
		order, err := client.Version(t.Context(), remote.Key{Subject: "a-value", Version: remote.Latest})
		if err != nil || order.Version != 2 || order.References[0].Version != 2 {
			t.Errorf("got %+v, %v; want version 2 referring to version 2", order, err)
		}

		// The referrer's level sees through to the reference.
		rt.WriteFiles(t, dir, map[string]string{
			"lib/address.avsc": rt.Record("Address", "city int"),
			ManifestName:       "subjects:\n  Address: {file: lib/address.avsc, level: none}\n",
		})
		p := mustMake(t, client, dir, "update Address NONE, update Customer, update a-value")
		if _, err := p.Apply(t.Context(), client); err == nil || !p.Steps[0].Report.Compatible || p.Steps[1].Report.Compatible {
			t.Errorf("got %v and the steps %+v; want only the referrers refused", err, p.Steps)
		}
	})
}

func TestASavedPlanFitsOnlyItsRegistry(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.avsc": `"int"`, "b-value.avsc": `"long"`})
		path := filepath.Join(t.TempDir(), "plan.json")
		rt.Must(t, mustMake(t, client, dir, "create a-value, create b-value").Save(path))
		saved, err := Load(path)
		rt.Must(t, err)
		if _, err := saved.Apply(t.Context(), rt.Client(t, registrytest.Start(t).URL)); err == nil {
			t.Error("another registry took the plan")
		}
		rt.Register(t, client, remote.Version{Subject: "b-value", Schema: `"int"`})
		if _, err := saved.Apply(t.Context(), client); !errors.Is(err, ErrStale) {
			t.Errorf("got %v, want ErrStale", err)
		}
		mustApply(t, client, dir, "create a-value, update b-value")
	})
}

func TestAFailedApplyLeavesNothingOnKanonAndSaysWhatItLeftElsewhere(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.avsc": `"int"`, "b-value.avsc": `"long"`})
		p := mustMake(t, client, dir, "create a-value, create b-value")
		rt.Must(t, client.SetMode(t.Context(), "b-value", "READONLY", false))
		results, err := p.Apply(t.Context(), client)
		subjects, _ := client.Subjects(t.Context(), true)
		want := map[bool]int{true: 0, false: 1}[p.Atomic()]
		if err == nil || errors.Is(err, ErrStale) != p.Atomic() || len(results) != want || len(subjects) != want {
			t.Errorf("got %v, the results %v and the subjects %v; want %d of each", err, results, subjects, want)
		}
		if p, err = Make(t.Context(), client, dir, Options{}); err != nil || p.Compatible {
			t.Errorf("a plan for a read-only subject is green, or failed with %v", err)
		}
	})
}

func TestAPlanIsStaleOnlyByWhatItRead(t *testing.T) {
	ctx, client := t.Context(), rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, client, remote.Version{Subject: "Part", Schema: rt.Record("Part", "a int")})
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"whole-value.avsc": rt.Record("Whole", "part Part")})
	for name, write := range map[string]func(){
		"a version of what it refers to": func() { rt.Register(t, client, remote.Version{Subject: "Part", Schema: rt.Record("Part", "a long")}) },
		"an inherited level":             func() { rt.Must(t, client.SetConfig(ctx, "", remote.Config{remote.LevelKey: "BACKWARD_TRANSITIVE"})) },
		"strictness":                     func() { rt.Must(t, client.SetStrict(ctx, "whole-value", true)) },
	} {
		p := mustMake(t, client, dir, "create whole-value")
		write()
		if _, err := p.Apply(ctx, client); !errors.Is(err, ErrStale) {
			t.Errorf("after %s: got %v, want ErrStale", name, err)
		}
	}
	p := mustMake(t, client, dir, "create whole-value")
	rt.Register(t, client, remote.Version{Subject: "other", Schema: `"int"`})
	rt.Must(t, client.SetConfig(ctx, "other", remote.Config{remote.LevelKey: "NONE"}))
	rt.Must(t, client.SetStrict(ctx, "other", true))
	_, err := p.Apply(ctx, client)
	rt.Must(t, err)
}

// An older text is a new version to the registry if it would get other metadata.
func TestAPlanAgreesWithTheRegistryOnInheritedMetadata(t *testing.T) {
	onKanonAndElsewhere(t, func(t *testing.T, client *remote.Client) {
		for setting, want := range map[string]bool{"normalize": true, "defaultMetadata": false, "overrideRuleSet": false} {
			subject := setting + "-value"
			rt.Must(t, client.SetConfig(t.Context(), subject, remote.Config{remote.LevelKey: "NONE"}))
			rt.Register(t, client, remote.Version{Subject: subject, Schema: `"int"`})
			rt.Register(t, client, remote.Version{Subject: subject, Schema: `"string"`})
			value := map[bool]any{true: false, false: map[string]any{"properties": map[string]string{"team": "x"}, "enableAt": "ALL"}}[want]
			rt.Must(t, client.SetConfig(t.Context(), subject, remote.Config{remote.LevelKey: "BACKWARD", setting: value}))
			p, err := Make(t.Context(), client, rt.WriteFiles(t, t.TempDir(), map[string]string{subject + ".avsc": `"int"`}), Options{})
			rt.Must(t, err)
			_, err = client.Register(t.Context(), remote.Version{Subject: subject, Schema: `"int"`}, false)
			if p.Compatible != want || (err == nil) != want {
				t.Errorf("with %s, the plan says %t and registering gave %v", setting, p.Compatible, err)
			}
		}
	})
}

func TestTheRegistryDecidesWhatItHoldsAlready(t *testing.T) {
	sorting := rt.Behind(t, registrytest.Start(t).URL, func(r *http.Request) int {
		r.URL.RawQuery += "&normalize=true"
		return rt.NotKanon(r)
	})
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{"a-value.json": `{"type":"object","additionalProperties":false}`})
	mustApply(t, sorting, dir, "create a-value")
}

func TestNamings(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	for naming, want := range map[string]string{
		"record":       "create shop.Address, create shop.Created",
		"topic-record": "create shop.Address, create orders-shop.Created",
	} {
		mustMake(t, client, rt.WriteFiles(t, t.TempDir(), map[string]string{
			ManifestName:          "naming: " + naming,
			"address.avsc":        rt.Record("shop.Address"),
			"orders/created.avsc": rt.Record("shop.Created", "to Address"),
		}), want)
	}
}

func TestARecordNameNeedsNoReferenceFromTheFolder(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, client, remote.Version{Subject: "shop.Address", Schema: rt.Record("shop.Address")})
	mustApply(t, client, rt.WriteFiles(t, t.TempDir(), map[string]string{
		ManifestName:   "naming: record",
		"created.avsc": `{"type":"record","name":"shop.Created","fields":[{"name":"to","type":"Address"},{"name":"by","type":` + rt.Record("User") + `}]}`,
	}), "create shop.Created")
}

func TestASharedFileKeepsItsSubjectWhoeverRefersToIt(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	dir := rt.WriteFiles(t, t.TempDir(), map[string]string{
		"lib/geo.json":             `{"type":"object"}`,
		"lib/money.avsc":           `{"type":"record","name":"Money","fields":[{"name":"unit","type":` + rt.Record("Unit") + `}]}`,
		"maps/x-value.schema.json": `{"$ref":"../lib/geo.json"}`,
		"y-value.avsc":             rt.Record("Y", "price Money"),
	})
	mustApply(t, client, dir, "create lib/geo.json, create x-value, create Money, create y-value")
	rt.WriteFiles(t, dir, map[string]string{"lib/a-value.json": `{"$ref":"geo.json"}`, "b-value.avsc": rt.Record("B", "unit Unit")})
	mustApply(t, client, dir, "create a-value, create b-value")
}

func TestFaultsInAFolderAreNamed(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	for want, files := range map[string]map[string]string{
		"a-value.avsc -> b.avsc -> a-value.avsc":      {"a-value.avsc": rt.Record("A", "b B"), "b.avsc": rt.Record("B", "a A")},
		`its subject would be "a-value"`:              {"a-value.avsc": `"int"`, "x/a-value.avsc": `"int"`},
		"a-value.avsc:2:":                             {"a-value.avsc": "\n" + rt.Record("A", "b Missing")},
		"could be Avro or JSON Schema":                {"a-value.json": `{"type":"string"}`},
		"no file in . has a subject":                  {"a.avsc": `"int"`},
		`kanon.yaml:2: "lvl" is not a setting`:        {ManifestName: "subjects:\n  a: {file: a.avsc, lvl: FULL}"},
		`kanon.yaml:2: subject "a": cannot read`:      {ManifestName: "subjects:\n  a: a.avsc"},
		`"../a.avsc" lies outside the folder`:         {ManifestName: "subjects:\n  a: ../a.avsc"},
		`subject "a": it needs a file`:                {ManifestName: "subjects:\n  a:"},
		`kanon.yaml:4: "exp" is not a setting`:        {ManifestName: "subjects:\n  a:\n    rules:\n      domainRules: [{name: r, exp: x}]"},
		`kanon.yaml:2: the rule "r" has no type`:      {ManifestName: "subjects:\n  a: {rules: {domainRules: [{name: r}]}}"},
		"kanon.yaml:4: put a text that starts with !": {ManifestName: "defaultRules:\n  domainRules:\n  - name: r\n    expr: ! has(message.a)"},
		"an alias has no file":                        {ManifestName: "subjects:\n  a: {alias: b, level: FULL}"},
		`"a-value", which is an alias`:                {"a-value.avsc": `"int"`, ManifestName: "subjects:\n  a-value: {alias: b}"},
		`"LAX" is not a policy`:                       {ManifestName: "policy: lax"},
		"kanon.yaml:1: a reader needs":                {ManifestName: "readers: [{name: n}]"},
		"must be named kanon.yaml":                    {"a-value.avsc": `"int"`, "kanon.yml": "level: FULL"},
		`"SOME" is not a compatibility level`:         {ManifestName: "level: SOME"},
		`line 3: mapping key "a" already defined`:     {ManifestName: "subjects:\n  a: a.avsc\n  a: b.avsc"},
		`its reference "B": reading the latest ve`:    {"a.avsc": rt.Record("A", "b B"), ManifestName: "subjects: {a: {file: a.avsc, references: [{name: B, subject: b}]}}"},
	} {
		t.Chdir(rt.WriteFiles(t, t.TempDir(), files))
		if _, err := Make(t.Context(), client, ".", Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPullThenPlanChangesNothing(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	names := []string{
		"../../escape", "/absolute", `..\windows`, "..", ".", "CON", "Orders", "orders", "a/b", "a_b", "kanon.yaml", "~", "null", "1e3",
		"<<", "a: b #c", " spaced ", "100%", "größe", ":.eu:orders", strings.Repeat("ü", 200),
	}
	for _, name := range names {
		rt.Register(t, client, remote.Version{Subject: name, Schema: rt.Record("A", "n int")})
	}
	refer := func(version int) []kanonapi.Reference {
		return []kanonapi.Reference{{Name: "A", Subject: "orders", Version: version}}
	}
	for _, v := range []remote.Version{
		{Subject: "orders", Schema: rt.Record("A", "n long")},
		{Subject: "pinned", Schema: rt.Record("P", "a A"), References: refer(1)},
		{Subject: "follows", Schema: rt.Record("F", "a A"), References: refer(2), Metadata: remote.Metadata(map[string]string{"owner": "crm"})},
		{Subject: ":.eu:follows", Schema: rt.Record("F", "a A"), References: refer(1)},
		{Subject: "open", SchemaType: schemas.JSON, Schema: `{"type":"string"}`},
		{Subject: "m.proto", SchemaType: schemas.Protobuf, Schema: `syntax = "proto3"; message M {}`},
	} {
		rt.Register(t, client, v)
	}
	rt.Must(t, client.SetConfig(t.Context(), "follows", remote.Config{remote.LevelKey: "FULL"}))

	parent := t.TempDir()
	dir := filepath.Join(parent, "one", "two")
	pulled, err := Pull(t.Context(), client, dir, "", false)
	rt.Must(t, err)
	count := pulled.Schemas
	inside, _ := os.ReadDir(dir)
	outside, _ := filepath.Glob(filepath.Join(parent, "*"))
	if want := len(names) + 5; count != want || len(inside) != want+1 || len(outside) != 1 {
		t.Errorf("pulled %d subjects into %d files, with %v outside; want %d", count, len(inside), outside, want)
	}
	if p := mustMake(t, client, dir, ""); len(p.Steps) != count || len(p.Unused) > 0 {
		t.Errorf("the plan has %d steps and leaves %v unused", len(p.Steps), p.Unused)
	}
	if _, err := Pull(t.Context(), client, dir, "", false); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("got %v, want ErrNotEmpty", err)
	}

	m, err := readManifest(dir)
	rt.Must(t, err)
	rt.WriteFiles(t, dir, map[string]string{m.Subjects["orders"].File: rt.Record("A", "n long", "more int 0")})
	mustApply(t, client, dir, "update orders, update follows")
}

func FuzzManifest(f *testing.F) {
	f.Add("naming: record\nlevel: full\nsubjects:\n  a: a.avsc\n  b: {file: b.json, type: json, references: [{name: n, subject: s, version: 1}]}")
	f.Add(contractManifest)
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parseManifest(text)
		if err != nil {
			return
		}
		for subject, e := range m.Subjects {
			if e.Alias == "" && !filepath.IsLocal(e.File) {
				t.Errorf("subject %q has the file %q", subject, e.File)
			}
		}
	})
}
