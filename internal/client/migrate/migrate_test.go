package migrate

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// highestID is the ID of the source's last schema, which is deleted for good.
const highestID = 900

// startSource returns the URL of a registry with one of everything.
func startSource(t *testing.T) string {
	url := registrytest.Start(t).URL
	client, ctx := rt.Client(t, url), t.Context()
	refer := func(name, subject string) []kanonapi.Reference {
		return []kanonapi.Reference{{Name: name, Subject: subject, Version: 1}}
	}
	for _, v := range []remote.Version{
		{Subject: "z/address", Schema: rt.Record("Address", "city string")},
		{Subject: "m-customer", Schema: rt.Record("Customer", "home Address"), References: refer("Address", "z/address")},
		{Subject: "a-order", Schema: rt.Record("Order", "by Customer"), References: refer("Customer", "m-customer")},
		{Subject: "a-order", Schema: rt.Record("Order"), Metadata: remote.Metadata(map[string]string{"owner": "crm"})},
		{Subject: "gone-kind", Schema: rt.Record("Kind")},
		{Subject: "gone-user", Schema: rt.Record("User", "kind Kind"), References: refer("Kind", "gone-kind")},
		{Subject: "shadowed", Schema: `"bytes"`},
		{Subject: ":.eu:doc", SchemaType: schemas.JSON, Schema: `{"type":"object"}`, RuleSet: &contract.RuleSet{
			EncodingRules: []contract.Rule{{Name: "seal", Kind: contract.Transform, Mode: contract.WriteRead, Type: "ENCRYPT_PAYLOAD"}}}},
	} {
		rt.Register(t, client, v)
	}
	for _, key := range []remote.Key{{Subject: "a-order", Version: 1}, {Subject: "gone-user", Version: 1}, {Subject: "gone-kind", Version: 1}} {
		rt.Must(t, client.DeleteVersion(ctx, key, false))
	}
	rt.Must(t, client.SetMode(ctx, "imported", remote.ModeImport, false))
	rt.Register(t, client, remote.Version{Subject: "imported", Version: 4, ID: 500, Schema: rt.Record("Late", "kind Kind"), References: refer("Kind", "gone-kind")})
	rt.Register(t, client, remote.Version{Subject: "imported", Version: 9, ID: highestID, Schema: `"float"`})
	for _, permanent := range []bool{false, true} {
		rt.Must(t, client.DeleteVersion(ctx, remote.Key{Subject: "imported", Version: 9}, permanent))
	}
	for scope, config := range map[string]remote.Config{
		"": {remote.LevelKey: "FULL"}, ":.eu:": {remote.LevelKey: "NONE"}, "a-order": {remote.LevelKey: "FORWARD", "normalize": true},
		"other-name": {"alias": "a-order"}, "shadowed": {"alias": "m-customer"}, "not-yet": {remote.LevelKey: "NONE"},
	} {
		rt.Must(t, client.SetConfig(ctx, scope, config))
	}
	rt.Must(t, client.SetStrict(ctx, "a-order", true))
	rt.Must(t, client.SetMode(ctx, "", "READONLY", false))
	return url
}

func mustMigrate(t *testing.T, from, to *remote.Client) *Result {
	t.Helper()
	result, err := Run(t.Context(), Options{From: from, To: to, Progress: rt.NoProgress})
	rt.Must(t, err)
	if !result.Verified || len(result.Refusals) > 0 {
		t.Fatalf("got %+v, want a verified copy", result)
	}
	return result
}

// requireSameVersions compares through a route that the migration's own check does not rely on.
func requireSameVersions(t *testing.T, from, to *remote.Client) {
	t.Helper()
	want, err := from.AllVersions(t.Context(), subjectname.AllContexts)
	rt.Must(t, err)
	got, err := to.AllVersions(t.Context(), subjectname.AllContexts)
	if err != nil || len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

// settingsOf describes a scope's own config, mode and strictness.
func settingsOf(t *testing.T, client *remote.Client, scope string) string {
	t.Helper()
	config, err := client.Config(t.Context(), scope)
	rt.Must(t, err)
	mode, err := client.Mode(t.Context(), scope)
	rt.Must(t, err)
	strict, _ := client.Strict(t.Context(), scope) // Only a subject has an answer.
	return fmt.Sprint(config, " ", mode, " ", strict)
}

func requireNextID(t *testing.T, client *remote.Client, want int) {
	t.Helper()
	rt.Must(t, client.SetMode(t.Context(), "", remote.ModeReadWrite, false))
	if id := rt.Register(t, client, remote.Version{Subject: "fresh", Schema: `"double"`}); id != want {
		t.Errorf("a new schema got the ID %d, want %d", id, want)
	}
}

func TestEverythingIsCopiedAndARepeatCatchesUp(t *testing.T) {
	from, to, ctx := rt.Client(t, startSource(t)), rt.Client(t, registrytest.Start(t).URL), t.Context()
	if result := mustMigrate(t, from, to); result.Copied != 9 || len(result.Notes) > 0 {
		t.Errorf("got %+v, want 9 versions copied", result)
	}
	requireSameVersions(t, from, to)
	for _, scope := range []string{"", ":.eu:", "a-order", "other-name", "shadowed", "not-yet", "imported", "z/address"} {
		if got, want := settingsOf(t, to, scope), settingsOf(t, from, scope); got != want {
			t.Errorf("%q: got %s, want %s", scope, got, want)
		}
	}

	rt.Must(t, from.SetMode(ctx, "a-order", remote.ModeReadWrite, false))
	rt.Register(t, from, remote.Version{Subject: "a-order", Schema: rt.Record("Order", "n int")})
	rt.Must(t, from.DeleteVersion(ctx, remote.Key{Subject: "a-order", Version: 2}, false))
	rt.Must(t, from.DeleteConfig(ctx, "a-order"))
	if result := mustMigrate(t, from, to); result.Copied != 1 {
		t.Errorf("got %+v, want 1 version copied", result)
	}
	requireSameVersions(t, from, to)
	requireNextID(t, to, highestID+2)
}

func TestASubjectRemovedFromTheSourceIsNoted(t *testing.T) {
	from, to := rt.Client(t, registrytest.Start(t).URL), rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, from, remote.Version{Subject: "removed", Schema: `"int"`})
	mustMigrate(t, from, to)
	rt.Register(t, to, remote.Version{Subject: "own", Schema: `"long"`})
	for _, permanent := range []bool{false, true} {
		_, err := from.DeleteSubject(t.Context(), "removed", permanent)
		rt.Must(t, err)
	}
	if got, want := mustMigrate(t, from, to).Notes, []string{`"removed" version 1 is only in the target`}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARunThatBreaksAnywhereCanBeRepeated(t *testing.T) {
	from := rt.Client(t, startSource(t))
	for allowed := int64(1); ; allowed += 6 {
		url := registrytest.Start(t).URL
		var writes atomic.Int64
		failing := rt.Behind(t, url, func(r *http.Request) int {
			if r.Method != http.MethodGet && writes.Add(1) > allowed {
				return http.StatusServiceUnavailable
			}
			return 0
		})
		_, err := Run(t.Context(), Options{From: from, To: failing, Progress: rt.NoProgress})
		if err == nil && writes.Load() > allowed {
			t.Fatal("a failed write went unnoticed")
		} else if err == nil {
			return
		}
		mustMigrate(t, from, rt.Client(t, url))
		requireSameVersions(t, from, rt.Client(t, url))
	}
}

func TestBetweenOtherRegistries(t *testing.T) {
	source, target := startSource(t), registrytest.Start(t).URL
	mustMigrate(t, rt.Behind(t, source, rt.NotKanon), rt.Client(t, target))
	requireSameVersions(t, rt.Client(t, source), rt.Client(t, target))
	if config, _ := rt.Client(t, target).Config(t.Context(), "other-name"); config.Text("alias") != "a-order" {
		t.Errorf("the alias has the config %v", config)
	}
	requireNextID(t, rt.Client(t, target), highestID+1)

	notes := strings.Join(mustMigrate(t, rt.Client(t, source), rt.Behind(t, registrytest.Start(t).URL, rt.NotKanon)).Notes, "\n")
	if !strings.Contains(notes, "may reuse the IDs 501 to 900") || !strings.Contains(notes, `"a-order" is strict`) {
		t.Errorf("got the notes %q, want what only Kanon can hold", notes)
	}
}

func TestFromKanonWithoutTheRightToABackup(t *testing.T) {
	source, to := startSource(t), rt.Client(t, registrytest.Start(t).URL)
	result := mustMigrate(t, rt.Behind(t, source, func(r *http.Request) int {
		if r.URL.Path == "/kanon/v1/backup" {
			return http.StatusForbidden
		}
		return 0
	}), to)
	requireSameVersions(t, rt.Client(t, source), to)
	requireLine(t, result.Unchecked, "may not read")
	requireLine(t, result.Unchecked, `the IDs 108 to 399, 601 to 799 of context "."`)
}

func TestFromARegistryThatHasNoGlobalDefaults(t *testing.T) {
	mustMigrate(t, rt.Behind(t, startSource(t), func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "__GLOBAL") {
			return http.StatusNotFound
		}
		return rt.NotKanon(r)
	}), rt.Client(t, registrytest.Start(t).URL))
}

func TestFromARegistryWithFewRoutes(t *testing.T) {
	source := registrytest.Start(t).URL
	rt.Register(t, rt.Client(t, source), remote.Version{Subject: "a", Schema: `"int"`})
	rt.Register(t, rt.Client(t, source), remote.Version{Subject: "a", Schema: `"long"`})
	lesser := rt.Behind(t, source, func(r *http.Request) int {
		if r.Method != http.MethodGet {
			t.Errorf("the source got %s %s", r.Method, r.URL)
		}
		if !strings.HasPrefix(r.URL.Path, "/subjects") && !strings.HasPrefix(r.URL.Path, "/config") {
			return http.StatusNotFound
		}
		return 0
	})
	to := rt.Client(t, registrytest.Start(t).URL)
	mustMigrate(t, lesser, to)
	requireSameVersions(t, rt.Client(t, source), to)
	requireNextID(t, to, 3)
}

func TestAConflictStopsBeforeAnyWrite(t *testing.T) {
	from, to := rt.Client(t, startSource(t)), rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, to, remote.Version{Subject: "mine", Schema: `"int"`})
	before, _ := to.Revision(t.Context())
	result, err := Run(t.Context(), Options{From: from, To: to, Progress: rt.NoProgress})
	rt.Must(t, err)
	after, _ := to.Revision(t.Context())
	if len(result.Conflicts) != 1 || !strings.Contains(result.Conflicts[0], `ID 1 of "z/address"`) || result.Verified || *before != *after {
		t.Errorf("got %+v and the revisions %d and %d", result, *before, *after)
	}
}

func TestARefusedVersionIsReportedAndTheRestCopied(t *testing.T) {
	picky := rt.Behind(t, registrytest.Start(t).URL, func(r *http.Request) int {
		if r.Method == http.MethodPost && strings.Contains(r.URL.Path, "imported") {
			return http.StatusUnprocessableEntity
		}
		return 0
	})
	result, err := Run(t.Context(), Options{From: rt.Client(t, startSource(t)), To: picky, Progress: rt.NoProgress})
	rt.Must(t, err)
	want := []string{`"imported" version 4 is missing in the target`}
	if result.Verified || result.Copied != 8 || len(result.Refusals) != 1 || !reflect.DeepEqual(result.Differences, want) {
		t.Errorf("got %+v", result)
	}
}
