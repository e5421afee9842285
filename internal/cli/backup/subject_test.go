package backup

import (
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/schemas/contract"
)

func purge(t *testing.T, client *remote.Client, subject string) {
	t.Helper()
	for _, permanent := range []bool{false, true} {
		_, err := client.DeleteSubject(t.Context(), subject, permanent)
		rt.Must(t, err)
	}
}

func TestASubjectIsRestoredWithWhatItNeeds(t *testing.T) {
	ctx, client := t.Context(), rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, client, remote.Version{Subject: "kind", Schema: rt.Record("Kind")})
	rt.Register(t, client, remote.Version{Subject: "user", Schema: rt.Record("User", "kind Kind"), References: []contract.Reference{{Name: "Kind", Subject: "kind", Version: 1}}})
	rt.Register(t, client, remote.Version{Subject: "user", Schema: rt.Record("User")})
	rt.Register(t, client, remote.Version{Subject: "user-2", Schema: `"int"`})
	rt.Must(t, client.SetConfig(ctx, "user", remote.Config{remote.LevelKey: "FULL"}))
	rt.Must(t, client.SetStrict(ctx, "user", true))
	rt.AddKey(t, client, "user")
	rt.AddKey(t, client, "other")
	taken, err := FromRegistry(ctx, client)
	rt.Must(t, err)
	state := mustRead(t, linesOf(t, taken)+associationLine("user"))

	purge(t, client, "user")
	purge(t, client, "user-2")
	_, err = client.DeleteSubject(ctx, "kind", false)
	rt.Must(t, err)
	rt.Register(t, client, remote.Version{Subject: "since", Schema: `"long"`})
	result, err := state.SubjectsToRegistry(ctx, client, []string{"user"})
	rt.Must(t, err)
	want := `"kind" version 1, "user" version 1, "user" version 2, the config of "user", the value association of topic "user" with "user", the strict setting of "user"`
	if got := strings.Join(result.Restored, ", "); got != want {
		t.Errorf("restored %s\nwant     %s", got, want)
	}
	if subjects, err := client.Subjects(ctx, false); err != nil || !slices.Equal(subjects, []string{"kind", "since", "user"}) {
		t.Errorf("the subjects are %q, %v", subjects, err)
	}
	if v, err := client.Version(ctx, remote.Key{Subject: "user", Version: 2}); err != nil || v.ID != 3 {
		t.Errorf("got %+v, %v; want the ID 3", v, err)
	}

	rt.Must(t, client.SetConfig(ctx, "user", remote.Config{remote.LevelKey: "NONE"}))
	result, err = state.SubjectsToRegistry(ctx, client, []string{"user"})
	if err != nil || len(result.Restored) > 0 || !slices.Equal(result.Kept, []string{`the config of "user"`}) {
		t.Errorf("a repeat gave %+v, %v", result, err)
	}

	// Another registry gets the subject's key, and gives none of the backup's IDs.
	other := rt.Client(t, registrytest.Start(t).URL)
	_, err = state.SubjectsToRegistry(ctx, other, []string{"user"})
	rt.Must(t, err)
	if keys, err := other.Keys(ctx); err != nil || keys.Len() != 2 || keys.DEKs[0].Subject != "user" {
		t.Errorf("got the keys %+v, %v", keys, err)
	}
	if id := rt.Register(t, other, remote.Version{Subject: "user-2", Schema: `"float"`}); id != 5 {
		t.Errorf("a new schema got the ID %d, want 5", id)
	}
	_, err = state.SubjectsToRegistry(ctx, other, []string{"user-2"})
	requireError(t, err, `"user-2" version 1 has the ID 4 in the source and 5 in the target`)
}

func TestASubjectWhoseIDMeansAnotherSchemaIsNotRestored(t *testing.T) {
	client := rt.Client(t, registrytest.Start(t).URL)
	rt.Register(t, client, remote.Version{Subject: "mine", Schema: `"long"`})
	_, err := mustRead(t, schemaLine("lost", 1, `"int"`, "", "")).SubjectsToRegistry(t.Context(), client, []string{"lost"})
	requireError(t, err, `the ID 1 of "lost" version 1 is another schema`)
}
