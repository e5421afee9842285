package standby

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kanon/kanon/internal/cli/backup"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/migrate"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas/contract"
)

var quiet = slog.New(slog.DiscardHandler)

func startKanon(t *testing.T) *remote.Client { return rt.Client(t, registrytest.Start(t).URL) }

func follow(t *testing.T, from, to *remote.Client) *Follower {
	t.Helper()
	follower, err := NewFollower(Options{From: from, To: to, Sweep: 100, Logger: quiet})
	rt.Must(t, err)
	return follower
}

func backupOf(t *testing.T, client *remote.Client) string {
	t.Helper()
	state, err := backup.FromRegistry(t.Context(), client)
	rt.Must(t, err)
	var lines bytes.Buffer
	rt.Must(t, state.WriteLines(&lines))
	return lines.String()
}

func versionsOf(t *testing.T, client *remote.Client) string {
	t.Helper()
	versions, err := client.AllVersions(t.Context(), "")
	rt.Must(t, err)
	var described []string
	for _, v := range versions {
		described = append(described, strings.TrimSuffix(fmt.Sprintf("%s/%d=%d %v", v.Subject, v.Version, v.ID, v.Deleted), " false"))
	}
	return strings.Join(described, ", ")
}

func requireError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestEveryChangeOfKanonIsFollowed(t *testing.T) {
	ctx, primary, standby := t.Context(), startKanon(t), startKanon(t)
	follower := follow(t, primary, standby)
	register := func(subject, schema string, references ...contract.Reference) error {
		_, err := primary.Register(ctx, remote.Version{Subject: subject, Schema: schema, References: references}, false)
		return err
	}
	first := remote.Key{Subject: "a", Version: 1}
	var key keyset.DEK
	for i, change := range []func() error{
		func() error { return nil },
		func() error { return register("a", `"int"`) },
		func() error { return register(":.eu:kind", rt.Record("Kind")) },
		func() error {
			return register(":.eu:user", rt.Record("User", "kind Kind"), contract.Reference{Name: "Kind", Subject: "kind", Version: 1})
		},
		func() error { return primary.SetConfig(ctx, "a", remote.Config{remote.LevelKey: "NONE"}) },
		func() error { return primary.SetMode(ctx, "a", remote.ModeReadWrite, false) },
		func() error { return primary.SetStrict(ctx, "a", true) },
		func() error { rt.AddKey(t, primary, "b"); key = rt.AddKey(t, primary, "a"); return nil },
		func() error {
			_, err := primary.CreateDEK(ctx, keyset.DEK{DEKID: key.DEKID, Wrapped: "BBBB"}, true)
			return err
		},
		func() error { return primary.Associate(ctx, rt.Association("kinds", ":.eu:kind")) },
		func() error { return primary.DeleteDEK(ctx, key.DEKID, false) },
		func() error { return primary.DeleteDEK(ctx, key.DEKID, true) },
		func() error { return primary.DeleteVersion(ctx, first, false) },
		// The number is given to another schema before the follower looks again.
		func() error { return errors.Join(primary.DeleteVersion(ctx, first, true), register("a", `"long"`)) },
		// Only the highest ID is left of this one.
		func() error {
			brief := remote.Key{Subject: "brief", Version: 1}
			return errors.Join(register("brief", `"float"`), primary.DeleteVersion(ctx, brief, false), primary.DeleteVersion(ctx, brief, true))
		},
	} {
		rt.Must(t, change())
		rt.Must(t, follower.Round(ctx))
		if got, want := backupOf(t, standby), backupOf(t, primary); got != want {
			t.Fatalf("after change %d the standby has\n%s\nwant\n%s", i, got, want)
		}
	}
}

func TestAStandbyIsClosedUntilItIsPromoted(t *testing.T) {
	ctx, primary, standby := t.Context(), startKanon(t), startKanon(t)
	known := remote.Version{Subject: "a", Schema: `"int"`}
	rt.Register(t, primary, known)
	rt.Must(t, primary.SetMode(ctx, "a", remote.ModeReadWrite, false))
	follower := follow(t, primary, standby)
	rt.Must(t, follower.Round(ctx))

	rt.Register(t, standby, known)
	_, registered := standby.Register(ctx, remote.Version{Subject: "a", Schema: `"long"`}, false)
	_, keyed := standby.CreateKEK(ctx, keyset.KEK{Name: "k", KMSType: "local-kms", KMSKeyID: "k"}, false)
	_, migrated := migrate.Run(ctx, migrate.Options{From: rt.Client(t, rt.StartForeign(t, rt.Confluent, 9).URL), To: standby, Force: true, Progress: rt.NoProgress})
	for _, err := range []error{
		registered, keyed, migrated, standby.DeleteVersion(ctx, remote.Key{Subject: "a", Version: 1}, false),
		standby.SetConfig(ctx, "", remote.Config{remote.LevelKey: "NONE"}), standby.SetMode(ctx, "a", remote.ModeImport, true),
	} {
		requireError(t, err, "standby")
	}
	requireError(t, standby.SetMode(ctx, ":.__KANON:standby", remote.ModeReadWrite, false), "reserved")
	requireError(t, follow(t, standby, primary).Round(ctx), "may be swapped")

	// A planned switch loses nothing, and the follower does not undo it.
	rt.Register(t, primary, remote.Version{Subject: "late", Schema: `"long"`})
	rt.Must(t, primary.SetMode(ctx, "", remote.ModeReadOnly, false))
	promotion := Promotion{Standby: standby, Source: primary, Logger: quiet}
	_, err := Promote(ctx, promotion)
	rt.Must(t, err)
	rt.Register(t, standby, remote.Version{Subject: "new", Schema: `"float"`})
	rt.Must(t, follower.Run(ctx))
	requireError(t, follow(t, primary, standby).Run(ctx), "it has been promoted")
	_, err = Promote(ctx, promotion)
	requireError(t, err, "already been promoted")
	if got, want := versionsOf(t, standby), "a/1=1, late/1=2, new/1=3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachProductIsFollowed(t *testing.T) {
	for _, product := range rt.Products {
		t.Run(string(product), func(t *testing.T) {
			source, standby := rt.StartForeign(t, product, 2), startKanon(t)
			for id, subject := range []string{"a", "b", "c"} {
				source.Add(subject, id+1)
			}
			follower := follow(t, rt.Client(t, source.URL), standby)
			follower.source.sweep = 1
			after := func(rounds int, want string) {
				t.Helper()
				for range rounds {
					rt.Must(t, follower.Round(t.Context()))
				}
				if got := versionsOf(t, standby); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
			after(1, "a/1=1, b/1=2, c/1=3")
			// New IDs and deleted subjects show at once, whatever the sweep has reached.
			source.Add("c", 4)
			source.Add("d+", 5)
			source.Delete("a", 1, false)
			after(1, "a/1=1 true, b/1=2, c/1=3, c/2=4, d+/1=5")
			source.Add("b", 3)
			source.Delete("c", 2, true)
			source.SetLevel("b", "FORWARD")
			after(4, "a/1=1 true, b/1=2, b/2=3, c/1=3, d+/1=5")
			if config, err := standby.Config(t.Context(), "b"); err != nil || config.Text(remote.LevelKey) != "FORWARD" {
				t.Errorf("got the config %v, %v", config, err)
			}
		})
	}
}

func TestAFollowerTakesOverFromAMigration(t *testing.T) {
	source, standby := rt.StartForeign(t, rt.Karapace, 0), startKanon(t)
	const spaced = `{ "type": "object" }`
	source.Put(remote.Version{Subject: "a", ID: 1, SchemaType: "JSON", Schema: spaced})
	source.Put(remote.Version{Subject: "b", ID: 1, SchemaType: "JSON", Schema: spaced})
	_, err := migrate.Run(t.Context(), migrate.Options{From: rt.Client(t, source.URL), To: standby, Progress: rt.NoProgress})
	rt.Must(t, err)
	rt.Must(t, follow(t, rt.Client(t, source.URL), standby).Round(t.Context()))
	if v, err := standby.ByID(t.Context(), 1, ""); err != nil || v.Schema != spaced || versionsOf(t, standby) != "a/1=1, b/1=1" {
		t.Errorf("got %+v, %v among %s", v, err, versionsOf(t, standby))
	}
}

// failable returns a client that answers with a status, while that is not zero, for paths with a prefix.
func failable(t *testing.T, url, prefix string) (*remote.Client, *atomic.Int64) {
	status := new(atomic.Int64)
	return rt.Behind(t, url, func(r *http.Request) int {
		if strings.HasPrefix(r.URL.Path, prefix) {
			return int(status.Load())
		}
		return 0
	}), status
}

func TestOutagesShowInTheMetricsAndAreOutlasted(t *testing.T) {
	ctx, primary := t.Context(), startKanon(t)
	from, sourceStatus := failable(t, primary.String(), "/")
	to, targetStatus := failable(t, registrytest.Start(t).URL, "/")
	follower := follow(t, from, to)
	scrape := func() string {
		recorder := httptest.NewRecorder()
		follower.Metrics().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return recorder.Body.String()
	}
	rt.Must(t, follower.Round(ctx))
	for side, status := range map[string]*atomic.Int64{sideSource: sourceStatus, sideTarget: targetStatus} {
		asOf := *follower.metrics.asOf.Load()
		rt.Register(t, primary, remote.Version{Subject: side, Schema: rt.Record(side)})
		for _, outage := range []int64{http.StatusServiceUnavailable, http.StatusNotFound} {
			status.Store(outage)
			if err := follower.Round(ctx); err == nil || errors.Is(err, backup.ErrNotAStandby) {
				t.Fatalf("status %d of the %s gave %v, want a failure that passes", outage, side, err)
			}
		}
		if text := scrape(); *follower.metrics.asOf.Load() != asOf || !strings.Contains(text, `{side="`+side+`"} 2`) || !strings.Contains(text, "in_step 0") {
			t.Errorf("during an outage of the %s the metrics are\n%s", side, text)
		}
		status.Store(0)
		rt.Must(t, follower.Round(ctx))
		if !follower.metrics.asOf.Load().After(asOf) || backupOf(t, to) != backupOf(t, primary) {
			t.Errorf("the standby has not caught up after an outage of the %s", side)
		}
	}
}

func TestASourceThatLostItsDataDoesNotEmptyTheStandby(t *testing.T) {
	ctx, primary, standby := t.Context(), startKanon(t), startKanon(t)
	rt.Register(t, primary, remote.Version{Subject: "a", Schema: `"int"`})
	rt.Must(t, primary.SetConfig(ctx, "", remote.Config{remote.LevelKey: "FULL"}))
	key := rt.AddKey(t, primary, "a")
	rt.Must(t, follow(t, primary, standby).Round(ctx))
	before := backupOf(t, standby)

	emptied, keyless := startKanon(t), startKanon(t)
	requireError(t, follow(t, emptied, standby).Round(ctx), "has never given out the ID 1")
	requireError(t, follow(t, rt.Behind(t, emptied.String(), rt.NotKanon), standby).Round(ctx), "1 of 1 live versions have vanished")
	rt.Register(t, emptied, remote.Version{Subject: "b", Schema: `"long"`})
	requireError(t, follow(t, emptied, standby).Round(ctx), "is another schema")

	rt.Register(t, keyless, remote.Version{Subject: "a", Schema: `"int"`})
	rt.Must(t, keyless.SetConfig(ctx, "", remote.Config{remote.LevelKey: "FULL"}))
	requireError(t, follow(t, keyless, standby).Round(ctx), "2 of 2 keys have vanished")
	// A producer that finds no key makes another under the same name.
	_, err := keyless.CreateKEK(ctx, keyset.KEK{Name: "a", KMSType: "local-kms", KMSKeyID: "key"}, false)
	rt.Must(t, err)
	_, err = keyless.CreateDEK(ctx, keyset.DEK{DEKID: key.DEKID, Wrapped: "BBBB"}, false)
	rt.Must(t, err)
	requireError(t, follow(t, keyless, standby).Round(ctx), "made anew")
	if after := backupOf(t, standby); after != before {
		t.Errorf("the standby has\n%s\nwant\n%s", after, before)
	}

	forced := follow(t, keyless, standby)
	forced.Force = true
	rt.Must(t, forced.Round(ctx))
	if got, err := standby.DEK(ctx, key.DEKID, false); err != nil || got.Wrapped != "BBBB" {
		t.Errorf("with force the standby has the key %+v, %v", got, err)
	}
}

func TestASubjectThatCannotBeReadIsKept(t *testing.T) {
	source, standby := rt.StartForeign(t, rt.Confluent, 9), startKanon(t)
	source.Add("a", 1)
	source.Add("b", 2)
	from, status := failable(t, source.URL, "/subjects/b/")
	follower := follow(t, from, standby)
	rt.Must(t, follower.Round(t.Context()))
	status.Store(http.StatusNotFound)
	rt.Must(t, follower.Round(t.Context()))
	if got := versionsOf(t, standby); got != "a/1=1, b/1=2" || len(follower.warned) != 1 {
		t.Errorf("got %s and the warnings %q", got, follower.warned)
	}
}
