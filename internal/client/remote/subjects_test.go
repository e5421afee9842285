package remote_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
)

func TestEverySubjectIsListed(t *testing.T) {
	for _, product := range rt.Products {
		source := rt.StartForeign(t, product, 1000)
		var want []string
		for i := range 1200 {
			subject := fmt.Sprintf("s%04d", i)
			if i < 30 && (product == rt.Apicurio2 || product == rt.Apicurio3) {
				// These make the first page a short one that is not the last.
				source.Put(remote.Version{Subject: subject, ID: 1, SchemaType: "OPENAPI", Schema: "{}"})
				continue
			}
			source.Add(subject, 2+i%50)
			want = append(want, subject)
		}
		source.Add("deleted", 60)
		source.Delete("deleted", 1, false)
		got, err := rt.Client(t, source.URL).Subjects(t.Context(), false)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %d subjects and %v, want %d", product, len(got), err, len(want))
		}
	}
}

func TestEveryVersionIsRead(t *testing.T) {
	// A list that is cut at a round length is continued. Any other is found out by "latest".
	for _, page := range []int{100, 7} {
		source := rt.StartForeign(t, rt.Apicurio3, page)
		for id := 1; id <= page+5; id++ {
			source.Add("long", id)
		}
		source.Delete("long", page+1, true)
		source.Delete("long", page+2, false)
		source.Delete("long", page+5, false)
		versions, err := rt.Client(t, source.URL).Versions(t.Context(), "long", true)
		rt.Must(t, err)
		var got []string
		for _, v := range versions[page-1:] {
			got = append(got, fmt.Sprint(v.Version-page, v.Deleted))
		}
		if want := []string{"0 false", "2 true", "3 false", "4 false", "5 true"}; !slices.Equal(got, want) {
			t.Errorf("beyond a list of %d, got %q, want %q", page, got, want)
		}
	}
}

func TestAScanSpreadsFromEveryIDInUse(t *testing.T) {
	source := rt.StartForeign(t, rt.Apicurio3, 1000)
	for _, id := range []int{3, 100, 104, 108, 120} {
		source.Add("a", id)
	}
	found, err := rt.Client(t, source.URL).ScanIDs(t.Context(), remote.IDScan{Context: ".", Known: []int{100}, Reach: 5})
	rt.Must(t, err)
	var ids []int
	for _, sighting := range found.Sightings {
		ids = append(ids, sighting.ID)
	}
	if skipped := []remote.IDRange{{9, 94}, {114, 0}}; !slices.Equal(ids, []int{3, 100, 104, 108}) || !reflect.DeepEqual(found.Skipped, skipped) {
		t.Errorf("found the IDs %v and skipped %v, want 120 among those skipped: %v", ids, found.Skipped, skipped)
	}
}
