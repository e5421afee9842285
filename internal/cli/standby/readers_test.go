package standby

import (
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/client/migrate"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
)

func TestDeclaredReadersAreFollowed(t *testing.T) {
	ctx, primary, standby := t.Context(), startKanon(t), startKanon(t)
	rt.Register(t, primary, remote.Version{Subject: "a", Schema: `"int"`})
	reader := readerset.Reader{Key: readerset.Key{Subject: "a", Name: "billing"}, Text: readerset.Text{Schema: `"long"`}}
	_, err := primary.DeclareReader(ctx, reader)
	rt.Must(t, err)
	follower := follow(t, primary, standby)
	rt.Must(t, follower.Round(ctx))
	_, err = standby.DeclareReader(ctx, reader)
	rt.Must(t, err) // The standby has it already, so nothing is written.
	requireError(t, standby.RemoveReader(ctx, reader.Key), "standby")

	// Another make of registry cannot hold readers, which must not stop a move to it.
	foreign := rt.Behind(t, registrytest.Start(t).URL, rt.NotKanon)
	result, err := migrate.Run(ctx, migrate.Options{From: primary, To: foreign, Progress: rt.NoProgress})
	if err != nil || !result.Verified || !strings.Contains(strings.Join(result.Unchecked, "\n"), "readers (1), which were left behind") {
		t.Errorf("got %+v, %v", result, err)
	}

	// The removal of the last reader is no sign that the primary has lost its data.
	rt.Must(t, primary.RemoveReader(ctx, reader.Key))
	rt.Must(t, follower.Round(ctx))
	if left, err := standby.Readers(ctx, ""); err != nil || len(left) > 0 {
		t.Errorf("the standby still has %v, %v", left, err)
	}
}
