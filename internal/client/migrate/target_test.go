package migrate

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas/contract"
)

func TestARunAfterTheCutOverKeepsTheTargetsSettings(t *testing.T) {
	for name, gate := range map[string]func(*http.Request) int{"Kanon": func(*http.Request) int { return 0 }, "another registry": rt.NotKanon} {
		t.Run(name, func(t *testing.T) {
			ctx, from, to := t.Context(), rt.Client(t, registrytest.Start(t).URL), rt.Behind(t, registrytest.Start(t).URL, gate)
			rt.Register(t, from, remote.Version{Subject: "a", Schema: `"int"`})
			rt.Register(t, from, remote.Version{Subject: "b", Schema: `"long"`})
			rt.Must(t, from.SetConfig(ctx, "b", remote.Config{remote.LevelKey: "NONE"}))
			rt.Must(t, from.SetMode(ctx, "", remote.ModeReadOnly, false))
			want := []string{"the mode of the top level, from READWRITE to READONLY", `the config of "b", from not set to NONE`}
			if got := mustMigrate(t, from, to).Changes; !slices.Equal(got, want) {
				t.Errorf("got the changes %q, want %q", got, want)
			}

			rt.Must(t, to.SetMode(ctx, "", remote.ModeReadWrite, false))
			rt.Must(t, to.SetConfig(ctx, "a", remote.Config{remote.LevelKey: "FULL"}))
			rt.Must(t, to.DeleteConfig(ctx, "b"))
			// A late version puts "a" into IMPORT mode, which must leave its settings as they were.
			rt.Must(t, from.SetMode(ctx, "a", remote.ModeReadWrite, false))
			rt.Register(t, from, remote.Version{Subject: "a", Schema: `"long"`})
			rt.Must(t, from.DeleteMode(ctx, "a"))
			settings := func() string { return settingsOf(t, to, "") + settingsOf(t, to, "a") + settingsOf(t, to, "b") }
			own := settings()
			for _, copied := range []int{1, 0} {
				result := run(t, Options{From: from, To: to})
				if result.Verified || result.Copied != copied || len(result.Kept) != 3 || len(result.Changes)+len(result.Differences) > 0 || settings() != own {
					t.Fatalf("got %+v and the settings %s, want %s kept", result, settings(), own)
				}
			}
			if result := run(t, Options{From: from, To: to, Force: true}); !result.Verified || len(result.Changes) != 3 {
				t.Errorf("with force, got %+v", result)
			}
		})
	}
}

func TestATargetInUseIsNotMadeReadOnly(t *testing.T) {
	ctx, from, to := t.Context(), rt.Client(t, registrytest.Start(t).URL), rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, from, remote.Version{Subject: "a", Schema: `"int"`})
	mustMigrate(t, from, to)
	rt.Register(t, to, remote.Version{Subject: "own", Schema: `"long"`})
	rt.Must(t, from.SetConfig(ctx, "a", remote.Config{remote.LevelKey: "FULL"}))
	rt.Must(t, from.SetMode(ctx, "", remote.ModeReadOnly, false))
	result := run(t, Options{From: from, To: to})
	requireLine(t, result.Kept, "the mode of the top level is READONLY in the source and READWRITE in the target")
	requireLine(t, result.Changes, `the config of "a", from not set to FULL`)
	rt.Register(t, to, remote.Version{Subject: "more", Schema: `"float"`})
}

func TestAContextInAURL(t *testing.T) {
	ctx, source, target := t.Context(), registrytest.Start(t).URL, registrytest.Start(t).URL
	from, to := rt.Client(t, source), rt.Client(t, target)
	rt.Register(t, from, remote.Version{Subject: "kind", Schema: rt.Record("Kind")})
	rt.Register(t, from, remote.Version{Subject: "user", Schema: rt.Record("User", "kind Kind"), References: []contract.Reference{{Name: "Kind", Subject: ":.:kind", Version: 1}}})
	rt.Must(t, from.SetConfig(ctx, "", remote.Config{remote.LevelKey: "FULL"}))
	rt.Must(t, from.SetConfig(ctx, "person", remote.Config{"alias": "user"}))
	rt.Register(t, to, remote.Version{Subject: "user", Schema: `"int"`})

	for _, copied := range []int{2, 0} {
		if result := mustMigrate(t, from, rt.Client(t, target+"/contexts/.eu")); result.Copied != copied {
			t.Errorf("got %+v, want %d versions copied", result, copied)
		}
	}
	if v, err := to.Version(ctx, remote.Key{Subject: ":.eu:person", Version: 1}); err != nil || v.Subject != ":.eu:user" || v.ID != 2 {
		t.Errorf("the alias leads to %+v, %v", v, err)
	}
	if highest, err := to.HighestIDs(ctx); err != nil || !reflect.DeepEqual(map[string]int(highest), map[string]int{".": 1, ".eu": 2}) {
		t.Errorf("the highest IDs are %v, %v", highest, err)
	}
	if top, eu := settingsOf(t, to, ""), settingsOf(t, to, ":.eu:"); !strings.Contains(top, "BACKWARD") || !strings.Contains(eu, "FULL") {
		t.Errorf("the top level has %s, and the context %s", top, eu)
	}

	back := registrytest.Start(t).URL
	mustMigrate(t, rt.Client(t, target+"/contexts/eu"), rt.Client(t, back+"/contexts/:.:"))
	if subjects, err := rt.Client(t, back).Subjects(ctx, true); err != nil || !slices.Equal(subjects, []string{"kind", "user"}) {
		t.Errorf("out of the context came %q, %v", subjects, err)
	}
	_, err := Run(ctx, Options{From: to, To: rt.Client(t, back+"/contexts/.all"), Progress: rt.NoProgress})
	if err == nil || !strings.Contains(err.Error(), "the source has several") {
		t.Errorf("two contexts into one gave %v", err)
	}
}

func TestAssociationsAndKeysAreCopied(t *testing.T) {
	ctx, source := t.Context(), registrytest.Start(t).URL
	from := rt.Client(t, source)
	rt.Register(t, from, remote.Version{Subject: "orders", Schema: `"int"`})
	rt.Must(t, from.SetMode(ctx, ":.c1:rides-value", remote.ModeImport, false))
	rt.Register(t, from, remote.Version{Subject: ":.c1:rides-value", ID: 1, Schema: `"long"`})
	associations := []remote.Association{rt.Association("orders", "orders"), rt.Association("rides", ":.c1:rides-value")}
	associations[1].Lifecycle, associations[1].Frozen = "STRONG", true
	for _, association := range associations {
		rt.Must(t, from.Associate(ctx, association))
	}
	rt.Must(t, from.DeleteMode(ctx, ":.c1:rides-value"))
	key := rt.AddKey(t, from, "orders")

	for _, from := range []*remote.Client{from, rt.Behind(t, source, rt.NotKanon)} {
		to := rt.Client(t, registrytest.Start(t).URL)
		requireLine(t, run(t, Options{From: from, To: to, DryRun: true}).Differences, `the value association of topic "rides" with ":.c1:rides-value" is missing`)
		if got := mustMigrate(t, from, to).Carried; !reflect.DeepEqual(got, map[string]int{"associations": 2, "keys": 2}) {
			t.Errorf("carried %v", got)
		}
		for _, want := range associations {
			got, err := to.Associations(ctx, want.Subject)
			if err != nil || len(got) != 1 || len(associationsBeyond(got, associations)) > 0 {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		}
		if got, err := to.Keys(ctx); err != nil || !reflect.DeepEqual(got.DEKs, []keyset.DEK{key}) {
			t.Errorf("got the keys %+v, %v; want %+v", got, err, key)
		}
	}
}

func TestKeysThatAreRefusedStopOnlyACopyThatNeedsThem(t *testing.T) {
	source := registrytest.Start(t).URL
	from := rt.Behind(t, source, func(r *http.Request) int {
		if strings.HasPrefix(r.URL.Path, "/kanon/") || strings.HasPrefix(r.URL.Path, "/dek-registry/") {
			return http.StatusForbidden
		}
		return 0
	})
	to := rt.Client(t, registrytest.Start(t).URL)
	requireLine(t, mustMigrate(t, from, to).Unchecked, "the keys of")
	rt.Register(t, from, remote.Version{Subject: "secret", Schema: `"string"`, RuleSet: &contract.RuleSet{EncodingRules: []contract.Rule{
		{Name: "seal", Kind: contract.Transform, Mode: contract.WriteRead, Type: "ENCRYPT_PAYLOAD", Params: map[string]string{keyset.ParamKEKName: "k"}},
	}}})
	if _, err := Run(t.Context(), Options{From: from, To: to, Progress: rt.NoProgress}); remote.Status(err) != http.StatusForbidden {
		t.Errorf("got %v, want the refusal", err)
	}
}
