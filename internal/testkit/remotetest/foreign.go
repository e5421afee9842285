package remotetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
)

// Product says whose answers a Foreign registry gives.
type Product string

// The products. Confluent 8 and Karapace 6 follow running copies. Apicurio 2.6 and
// 3.3 follow the source code of their Confluent-compatible API.
const (
	Confluent Product = "Confluent"
	Karapace  Product = "Karapace"
	Apicurio2 Product = "Apicurio 2"
	Apicurio3 Product = "Apicurio 3"
)

// Products lists them all.
var Products = []Product{Confluent, Karapace, Apicurio2, Apicurio3}

// Foreign is a read-only stand-in for another registry, with one context. Its
// contents may be changed through its methods while it serves.
type Foreign struct {
	URL string

	product Product
	// page caps a list of subjects. Apicurio's lists of versions have the same cap here.
	page int

	mu sync.Mutex
	// subjects are in the order of their creation, and versions in ascending order.
	subjects []string
	versions map[string][]remote.Version
	levels   map[string]string
	// given holds every ID that was ever given.
	given map[int]remote.Version
}

// StartForeign returns an empty registry at the level FULL, which stops with the test.
func StartForeign(t testing.TB, product Product, page int) *Foreign {
	f := &Foreign{
		product: product, page: page,
		versions: map[string][]remote.Version{}, levels: map[string]string{"": "FULL"}, given: map[int]remote.Version{},
	}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// Add gives a subject its next version, with a schema that depends on the ID alone.
func (f *Foreign) Add(subject string, id int) {
	f.Put(remote.Version{Subject: subject, ID: id, Schema: Record(fmt.Sprint("R", id))})
}

// Put stores v as its subject's next version. In Apicurio, a type such as
// OPENAPI makes it an artifact that the lists leave out.
func (f *Foreign) Put(v remote.Version) {
	f.mu.Lock()
	defer f.mu.Unlock()
	v.Version = 1
	if earlier := f.versions[v.Subject]; len(earlier) > 0 {
		v.Version = earlier[len(earlier)-1].Version + 1
	} else {
		f.subjects = append(f.subjects, v.Subject)
	}
	f.versions[v.Subject], f.given[v.ID] = append(f.versions[v.Subject], v), v
}

// Delete soft-deletes a version, or with permanent removes it.
func (f *Foreign) Delete(subject string, number int, permanent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.IndexFunc(f.versions[subject], func(v remote.Version) bool { return v.Version == number })
	f.versions[subject][at].Deleted = true
	if permanent {
		f.versions[subject] = slices.Delete(f.versions[subject], at, at+1)
	}
	if len(f.versions[subject]) == 0 {
		f.subjects = slices.DeleteFunc(f.subjects, func(other string) bool { return other == subject })
	}
}

// SetLevel sets a subject's own level, or with "" removes it.
func (f *Foreign) SetLevel(subject, level string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.levels[subject] = level
}

// absent is a 404 with this error_code.
type absent int

const (
	noRoute   absent = 404
	noSubject absent = 40401
	noVersion absent = 40402
	noSchema  absent = 40403
	noConfig  absent = 40408
)

func (f *Foreign) isApicurio() bool { return f.product == Apicurio2 || f.product == Apicurio3 }

func (f *Foreign) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	unescape := url.PathUnescape
	if f.product == Karapace {
		unescape = url.QueryUnescape // It reads a plus sign as a space.
	}
	path := append(strings.Split(r.URL.EscapedPath(), "/")[1:], "", "", "")
	path[1], _ = unescape(path[1])
	answer := f.answer(path, r.URL.Query())
	if code, ok := answer.(absent); ok {
		w.WriteHeader(http.StatusNotFound)
		answer = map[string]any{"error_code": code, "message": "not found"}
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (f *Foreign) answer(path []string, query url.Values) any {
	route, name, deleted := path[0], path[1], query.Get("deleted") == "true"
	switch {
	case route == "subjects" && name == "":
		return f.listSubjects(query, deleted)
	case route == "subjects" && path[3] == "":
		return f.listVersions(name, deleted)
	case route == "subjects":
		return f.version(name, path[3], deleted)
	case route == "schemas" && name == "ids":
		id, _ := strconv.Atoi(path[2])
		return f.byID(id, path[3] == "versions", query)
	case route == "schemas" && !f.isApicurio() && len(f.subjects) > 0:
		// This stand-in lists only enough to show that entries name their subjects.
		return f.versions[f.subjects[0]][:1]
	case route == "config":
		return f.config(name, query.Get("defaultToGlobal") == "true")
	case route == "mode" && f.product != Apicurio2 && (name == "" || f.product != Confluent):
		return map[string]string{"mode": remote.ModeReadWrite}
	case route == "contexts" && f.isApicurio():
		return []string{":.:"}
	default:
		return noRoute
	}
}

func (f *Foreign) versionsOf(subject string, deleted bool) []remote.Version {
	return slices.DeleteFunc(slices.Clone(f.versions[subject]), func(v remote.Version) bool { return v.Deleted && !deleted })
}

func (f *Foreign) listSubjects(query url.Values, deleted bool) []string {
	subjects := slices.DeleteFunc(append([]string{}, f.subjects...), func(subject string) bool { return len(f.versionsOf(subject, deleted)) == 0 })
	offset, _ := strconv.Atoi(query.Get("offset"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	switch f.product {
	case Karapace:
		return subjects
	case Apicurio2:
		offset, limit = 0, f.page
	case Apicurio3, Confluent:
		// The real Apicurio 3 obeys any limit. A gateway before it may not.
		limit = min(cmp.Or(limit, f.page), f.page)
	}
	page := subjects[min(offset, len(subjects)):min(offset+limit, len(subjects))]
	return slices.DeleteFunc(page, func(subject string) bool { return f.versions[subject][0].SchemaType == "OPENAPI" })
}

func (f *Foreign) listVersions(subject string, deleted bool) any {
	var numbers []int
	for _, v := range f.versionsOf(subject, deleted) {
		if !f.isApicurio() || len(numbers) < f.page {
			numbers = append(numbers, v.Version)
		}
	}
	if len(numbers) == 0 {
		return noSubject
	}
	return numbers
}

func (f *Foreign) version(subject, number string, deleted bool) any {
	live := f.versionsOf(subject, false)
	switch {
	case len(live) == 0 && (f.isApicurio() || !deleted):
		return noSubject
	case number == "latest" && len(live) > 0:
		return live[len(live)-1]
	}
	for _, v := range f.versionsOf(subject, deleted) {
		if strconv.Itoa(v.Version) == number {
			v.Deleted = false
			return v
		}
	}
	return noVersion
}

func (f *Foreign) byID(id int, listHolders bool, query url.Values) any {
	holders, highest := []remote.Key{}, 0
	for _, subject := range f.subjects {
		for _, v := range f.versions[subject] {
			if v.ID == id {
				holders = append(holders, v.Key())
			}
		}
	}
	for given := range f.given {
		highest = max(highest, given)
	}
	// Karapace goes on serving an ID whose versions were deleted for good.
	v, given := f.given[id]
	switch {
	case listHolders && (len(holders) > 0 || f.product != Confluent):
		return holders
	case !given || len(holders) == 0 && f.product != Karapace:
		return noSchema
	}
	answer := map[string]any{"schema": v.Schema, "schemaType": v.SchemaType, "references": v.References}
	if query.Get("fetchMaxId") == "true" && !f.isApicurio() {
		answer["maxId"] = highest
	}
	return answer
}

func (f *Foreign) config(subject string, defaultToGlobal bool) any {
	level := f.levels[subject]
	switch {
	case subject != "" && len(f.versions[subject]) == 0 && f.product != Confluent:
		return noSubject
	case level == "" && defaultToGlobal && f.product != Apicurio2:
		level = f.levels[""]
	case level == "" && f.isApicurio():
		level = "NONE"
	case level == "":
		return noConfig
	}
	return remote.Config{remote.LevelKey: level}
}
