package migrate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
)

func requireLine(t *testing.T, lines []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(lines, "\n"), want) {
		t.Errorf("got %q, want a line with %q", lines, want)
	}
}

func run(t *testing.T, options Options) *Result {
	t.Helper()
	options.Progress = rt.NoProgress
	result, err := Run(t.Context(), options)
	rt.Must(t, err)
	return result
}

// startAwkwardSource has more subjects and versions than one list holds.
func startAwkwardSource(t *testing.T, product rt.Product) *rt.Foreign {
	source := rt.StartForeign(t, product, 5)
	for i, subject := range []string{"a+b", "a b", "gone", "lax", "s5", "s6", "s7"} {
		source.Add(subject, i+1)
	}
	// Its one ID is known from another subject, so no unused ID betrays it.
	source.Add("twin", 1)
	for id := 8; id <= 14; id++ {
		source.Add("s5", id)
	}
	source.Delete("gone", 1, false)
	source.Delete("s5", 8, false)
	source.SetLevel("a+b", "FORWARD")
	source.SetLevel("lax", "NONE")
	return source
}

func TestEachProductIsCopiedWhole(t *testing.T) {
	for _, product := range rt.Products {
		t.Run(string(product), func(t *testing.T) {
			to := rt.Client(t, registrytest.Start(t).URL)
			result := mustMigrate(t, rt.Client(t, startAwkwardSource(t, product).URL), to)
			versions, err := to.AllVersions(t.Context(), "")
			rt.Must(t, err)
			var got []string
			for _, v := range versions {
				got = append(got, strings.TrimSuffix(fmt.Sprintf("%s/%d=%d %v", v.Subject, v.Version, v.ID, v.Deleted), " false"))
			}
			want := "a b/1=2, a+b/1=1, gone/1=3 true, lax/1=4, s5/1=5, s5/2=8, s5/3=9, s5/4=10, s5/5=11, s5/6=12, s5/7=13, s5/8=14 true, s6/1=6, s7/1=7, twin/1=1"
			if strings.Join(got, ", ") != want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
			}
			levels := map[string]string{"": "FULL", "a+b": "FORWARD", "a b": "", "s7": "", "lax": "NONE"}
			if product == rt.Apicurio2 {
				levels["lax"] = ""
				requireLine(t, result.Unchecked, "whether the level NONE is set")
			}
			for scope, want := range levels {
				if config, err := to.Config(t.Context(), scope); err != nil || config.Text(remote.LevelKey) != want {
					t.Errorf("%q has the config %v, %v; want the level %q", scope, config, err, want)
				}
			}
			if mode, err := to.Mode(t.Context(), "s7"); err != nil || mode != "" {
				t.Errorf("a subject has got the mode %q, %v", mode, err)
			}
			requireLine(t, result.Unchecked, "subjects that these credentials may not read")
			requireNextID(t, to, 15)
		})
	}
}

func TestIDsBeyondTheVersionsAreReserved(t *testing.T) {
	karapace := rt.StartForeign(t, rt.Karapace, 0)
	karapace.Add("kept", 1)
	karapace.SetLevel("kept", "NONE")
	karapace.Add("removed", 2)
	karapace.Delete("removed", 1, true)
	to := rt.Client(t, registrytest.Start(t).URL)
	requireLine(t, mustMigrate(t, rt.Client(t, karapace.URL), to).Notes, "still serves the ID 2")
	if got := settingsOf(t, to, "kept"); !strings.Contains(got, "NONE") {
		t.Errorf("the only subject has lost its level: %s", got)
	}
	requireNextID(t, to, 3)

	apicurio := rt.StartForeign(t, rt.Apicurio3, 1000)
	apicurio.Add("kept", 1)
	apicurio.Put(remote.Version{Subject: "api", ID: 40, SchemaType: "OPENAPI", Schema: "{}"})
	to = rt.Client(t, registrytest.Start(t).URL)
	requireLine(t, mustMigrate(t, rt.Client(t, apicurio.URL), to).Unchecked, "the IDs from 141 on")
	requireNextID(t, to, 41)
}

func TestWhatCannotBeReadIsNeverVerified(t *testing.T) {
	for want, hidden := range map[string][]string{
		`"s6" is listed, but is not found when it is asked for by name`:   {"/subjects/s6/"},
		`the ID 6 belongs to "s6" version 1, which is not served`:         {"/subjects/s6/"},
		`"gone" version 1 is listed, but served neither by its number`:    {"/subjects/gone/versions/1", "/schemas/ids/3"},
		`the ID 6 of context "." is in use, but no listed version has it`: {"/subjects/s6/", "/schemas/ids/6/versions"},
	} {
		source := rt.Behind(t, startAwkwardSource(t, rt.Confluent).URL, func(r *http.Request) int {
			for _, prefix := range hidden {
				if strings.HasPrefix(r.URL.Path, prefix) {
					return http.StatusNotFound
				}
			}
			return 0
		})
		result := run(t, Options{From: source, To: rt.Client(t, rt.StartForeign(t, rt.Confluent, 5).URL), DryRun: true})
		requireLine(t, result.Unread, want)
	}

	// Here nothing else differs.
	source := rt.StartForeign(t, rt.Confluent, 5)
	source.Add("x/y", 1)
	noSlashes := rt.Behind(t, source.URL, func(r *http.Request) int {
		if strings.Contains(r.URL.EscapedPath(), "%2F") {
			return http.StatusNotFound
		}
		return 0
	})
	if result := run(t, Options{From: noSlashes, To: rt.Client(t, registrytest.Start(t).URL)}); result.Verified || len(result.Differences) > 0 {
		t.Errorf("got %+v, want no difference and yet no verification", result)
	}
}
