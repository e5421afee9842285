package serde_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/references"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

func TestSubjects(t *testing.T) {
	f := newFront(t)
	f.set(func(w http.ResponseWriter, r *http.Request) bool {
		switch r.URL.Path {
		case "/associations/resources/known/t":
			_, _ = io.WriteString(w, `[{"subject":"tied"}]`)
		case "/associations/resources/old/t":
			http.NotFound(w, r)
		default:
			return false
		}
		return true
	})
	named := func(subject string) serde.Option {
		return serde.Strategy(func(string, string, bool) (string, error) { return subject, nil })
	}
	for _, test := range []struct {
		subject string
		options []serde.Option
	}{
		{"t-value", nil},
		{"t-key", []serde.Option{serde.ForKey()}},
		{"Count", []serde.Option{serde.Strategy(serde.RecordName), serde.ForKey()}},
		{"t-Count", []serde.Option{serde.Strategy(serde.TopicRecordName)}},
		{"Tally", []serde.Option{serde.Strategy(serde.RecordName), serde.Named("Tally")}},
		{"tied", []serde.Option{serde.Associated("known")}},
		{"t-A", []serde.Option{serde.Associated("old"), serde.Strategy(serde.TopicRecordName), serde.Named("A")}},
		{"t-B", []serde.Option{serde.Associated(""), serde.Strategy(serde.TopicRecordName), serde.Named("B")}},
		{"a/b c?", []serde.Option{named("a/b c?")}},
		{":.eu:t", []serde.Option{named(":.eu:t")}},
	} {
		options := append(test.options, serde.Schema(wholeNumber))
		data := must(must(newSerializer[int](f.client(), options...)).Serialize(t.Context(), "t", new(3)))
		if subjects := must(f.admin.SR().Subjects(t.Context())); !slices.Contains(subjects, test.subject) {
			t.Errorf("%q is not among %q", test.subject, subjects)
		}
		if got, err := newDeserializer[int](f.client(), options...).Deserialize(t.Context(), "t", data); err != nil || *got != 3 {
			t.Errorf("%s: read %v, %v", test.subject, got, err)
		}
	}
	err := must(newSerializer[int](f.client(), serde.Schema(`{}`), serde.Strategy(serde.RecordName))).Prepare(t.Context(), "t")
	if err == nil || !strings.Contains(err.Error(), "needs a record name") {
		t.Errorf("a schema without a title gave %v", err)
	}
}

func TestChoiceOfSchema(t *testing.T) {
	f := newFront(t)
	tagged := &sr.SchemaMetadata{Properties: map[string]string{"major": "1"}}
	f.register(t, "other", sr.Schema{Schema: anyText})
	f.register(t, "t-value", sr.Schema{Schema: wholeNumber})
	f.register(t, "t-value", sr.Schema{Schema: anyNumber, SchemaMetadata: tagged})
	f.register(t, "t-value", sr.Schema{Schema: anyNumber, SchemaMetadata: &sr.SchemaMetadata{Properties: map[string]string{"major": "2"}}})
	guid := must(f.admin.SchemaByID(t.Context(), 3)).GUID
	for name, test := range map[string]struct {
		options []serde.Option
		id      int
		kind    error
	}{
		"lookup":        {[]serde.Option{serde.NoAutoRegister()}, 2, nil},
		"normalized":    {[]serde.Option{serde.NoAutoRegister(), serde.Normalize(), serde.Schema(`{"type":"integer","title":"Count"}`)}, 2, nil},
		"absent":        {[]serde.Option{serde.NoAutoRegister(), serde.Schema(anyText)}, 0, serde.ErrNotFound},
		"refused":       {[]serde.Option{serde.Schema(anyText)}, 0, serde.ErrIncompatible},
		"metadata":      {[]serde.Option{serde.Schema(anyNumber), serde.Metadata(tagged.Properties)}, 3, nil},
		"latest":        {[]serde.Option{serde.UseLatest(), serde.NoAutoRegister()}, 4, nil},
		"with metadata": {[]serde.Option{serde.UseLatestWithMetadata(tagged.Properties)}, 3, nil},
		"ID":            {[]serde.Option{serde.UseID(3)}, 3, nil},
		"GUID":          {[]serde.Option{serde.UseGUID(guid)}, 3, nil},
		"unfit ID":      {[]serde.Option{serde.UseID(1)}, 0, serde.ErrIncompatible},
		"unchecked":     {[]serde.Option{serde.UseID(1), serde.SkipCompatibilityCheck()}, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			serializer := must(newSerializer[int](f.client(), append([]serde.Option{serde.Schema(wholeNumber)}, test.options...)...))
			data, err := serializer.Serialize(t.Context(), "t", new(7))
			wantKinds(t, err, test.kind)
			if test.kind == nil && !bytes.Equal(data, framed(test.id, "7")) {
				t.Errorf("wrote %q, %v", data, err)
			}
			f.take()
			if _, again := serializer.Serialize(t.Context(), "t", new(7)); (again == nil) != (err == nil) || len(f.take()) > 0 {
				t.Errorf("the second record asked again, or gave %v", again)
			}
		})
	}
	if _, err := newSerializer[int](f.client(), serde.UseLatest(), serde.UseID(1)); fmt.Sprint(err) != "the options UseLatest and UseID exclude each other" {
		t.Errorf("two choices gave %v", err)
	}
}

func TestContextsKeepIDsAndReferencesApart(t *testing.T) {
	f := newFront(t)
	references := []sr.SchemaReference{{Name: "part.json", Subject: "part", Version: 1}}
	for context, part := range map[string]string{"": anyText, ":.eu:": wholeNumber} {
		f.register(t, context+"part", sr.Schema{Schema: part})
		f.register(t, context+"whole", sr.Schema{Schema: `{"$ref":"part.json"}`, References: references})
	}
	for want, registered := range map[string][]*serde.Registered{
		anyText: {must(f.client().SchemaByID(t.Context(), 2))},
		wholeNumber: {
			must(f.client(serde.InContext(".eu")).SchemaByID(t.Context(), 2)),
			must(f.client().SchemaOf(t.Context(), serde.Frame{ID: 2}, ":.eu:")),
			must(f.client().SchemaByVersion(t.Context(), ":.eu:whole", serde.Latest)),
		},
	} {
		for i, r := range registered {
			if got := r.Source.References[0].Source.Text; got != want {
				t.Errorf("reading %d refers to %s, want %s", i, got, want)
			}
		}
	}
}

func TestAReferenceToTheDefaultContextLeavesTheClientsContext(t *testing.T) {
	f := newFront(t)
	f.register(t, "part", sr.Schema{Schema: anyText})
	f.register(t, ":.eu:part", sr.Schema{Schema: wholeNumber})
	f.register(t, "middle", sr.Schema{Schema: `{"$ref":"part.json"}`, References: []sr.SchemaReference{{Name: "part.json", Subject: "part", Version: 1}}})
	id := f.register(t, ":.eu:whole", sr.Schema{Schema: `{"$ref":"middle.json"}`, References: []sr.SchemaReference{{Name: "middle.json", Subject: ":.:middle", Version: 1}}})
	for _, client := range []*serde.Client{f.client(serde.InContext(".eu")), must(serde.NewClient(f.URL + "/contexts/.eu"))} {
		middle := must(client.SchemaByID(t.Context(), id)).Source.References[0].Source
		if got := middle.References[0].Source.Text; got != anyText {
			t.Errorf("the innermost reference is %s, want %s", got, anyText)
		}
	}
}

func TestAGUIDHasTheReferencesOfItsOwnContext(t *testing.T) {
	f := newFront(t)
	references := []sr.SchemaReference{{Name: "part.json", Subject: "part", Version: 1}}
	for context, part := range map[string]string{"": anyText, ":.eu:": wholeNumber, ":.us:": anyNumber} {
		f.register(t, context+"part", sr.Schema{Schema: part})
	}
	for _, subject := range []string{":.eu:orders", ":.us:refunds"} {
		f.register(t, subject, sr.Schema{Schema: `{"$ref":"part.json"}`, References: references})
	}
	frame := serde.Frame{GUID: must(f.admin.SchemaByVersion(t.Context(), ":.eu:orders", 1)).GUID}
	client := f.client()
	for hint, want := range map[string]string{":.eu:": wholeNumber, ":.us:": anyNumber, "orders": wholeNumber, "refunds": anyNumber, "other": wholeNumber, "": wholeNumber} {
		found := must(client.SchemaOf(t.Context(), frame, hint))
		if got := found.Source.References[0].Source.Text; got != want || found.ID != 0 {
			t.Errorf("with the hint %q, schema %d refers to %s, want %s", hint, found.ID, got, want)
		}
	}

	// The default context holds the schema too, but not under the subject, and with another ID.
	f.register(t, "filler", sr.Schema{Schema: wholeNumber})
	f.register(t, "notes", sr.Schema{Schema: `{"$ref":"part.json"}`, References: references})
	for alias, target := range map[string]string{"to-us": ":.us:refunds", "to-notes": "notes"} {
		must(0, f.admin.SR().Do(t.Context(), http.MethodPut, "/config/"+alias, map[string]string{"alias": target}, nil))
	}
	for hint, want := range map[string]string{"refunds": anyNumber, "notes": anyText, "other": anyText, "to-us": anyNumber, "to-notes": anyText} {
		if got := must(f.client().SchemaOf(t.Context(), frame, hint)).Source.References[0].Source.Text; got != want {
			t.Errorf("with the hint %q and a copy in the default context, the reference is %s, want %s", hint, got, want)
		}
	}

	// A serializer takes the context from its subject.
	inUS := serde.Strategy(func(string, string, bool) (string, error) { return ":.us:refunds", nil })
	serializer := must(newSerializer[float64](client, serde.UseGUID(frame.GUID), serde.IDInHeader(), inUS))
	must(0, serializer.SerializeRecord(t.Context(), &kgo.Record{Topic: "t"}, new(1.5)))
}

func TestAGUIDIsReadFromARegistryThatDoesNotListItsIDs(t *testing.T) {
	f := newFront(t)
	f.register(t, "part", sr.Schema{Schema: anyText})
	f.register(t, "whole", sr.Schema{Schema: `{"$ref":"part.json"}`, References: []sr.SchemaReference{{Name: "part.json", Subject: "part", Version: 1}}})
	frame := serde.Frame{GUID: must(f.admin.SchemaByVersion(t.Context(), "whole", 1)).GUID}
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError} {
		f.set(func(w http.ResponseWriter, r *http.Request) bool {
			refused := strings.HasSuffix(r.URL.Path, "/ids")
			if refused {
				w.WriteHeader(status)
			}
			return refused
		})
		found, err := f.client().SchemaOf(t.Context(), frame, "whole")
		if status == http.StatusInternalServerError {
			// A guess would be cached for good.
			wantKinds(t, err, serde.ErrUnavailable)
		} else if err != nil || found.Source.References[0].Source.Text != anyText {
			t.Errorf("with the status %d, got %v, %v", status, found, err)
		}
	}
}

func TestASubjectOfTheDefaultContextLeavesTheClientsContext(t *testing.T) {
	f := newFront(t)
	f.register(t, "part", sr.Schema{Schema: anyText})
	f.register(t, ":.eu:part", sr.Schema{Schema: wholeNumber})
	f.register(t, ":.eu:other", sr.Schema{Schema: anyNumber})
	id := f.register(t, "whole", sr.Schema{Schema: `{"$ref":"part.json"}`, References: []sr.SchemaReference{{Name: "part.json", Subject: "part", Version: 1}}})
	guid := must(f.admin.SchemaByID(t.Context(), id)).GUID
	subject := serde.Strategy(func(string, string, bool) (string, error) { return ":.:whole", nil })
	for _, client := range []*serde.Client{f.client(serde.InContext(".eu")), must(serde.NewClient(f.URL + "/contexts/.eu"))} {
		latest := must(client.SchemaByVersion(t.Context(), ":.:whole", serde.Latest))
		if got := latest.Source.References[0].Source.Text; got != anyText {
			t.Errorf("the reference is %s, want %s", got, anyText)
		}
		path := serde.BindRegistry(client)
		named := must(path.SchemaOf(t.Context(), records.Name{ID: id}, path.Config().Hint(":.:whole")))
		version, err := path.VersionOf(t.Context(), ":.:whole", named.Name, false)
		if named.GUID != guid || version != 1 || err != nil {
			t.Errorf("the ID gives %v, and the version %d, %v", named, version, err)
		}
		frame := must(must(newSerializer[string](client, serde.UseGUID(guid), subject)).Serialize(t.Context(), "t", new("a")))
		if want := framed(id, `"a"`); !slices.Equal(frame, want) {
			t.Errorf("wrote %q, want %q", frame, want)
		}
	}
}

func TestEachSpellingOfAContextInTheURLHasItsReferences(t *testing.T) {
	f := newFront(t)
	f.register(t, "part", sr.Schema{Schema: anyText})
	f.register(t, ":.eu:part", sr.Schema{Schema: wholeNumber})
	root := references.Schema{References: []serde.Reference{{Name: "part.json", Subject: "part", Version: 1}}}
	for spelling, want := range map[string]string{".eu": wholeNumber, "eu": wholeNumber, ":.eu:": wholeNumber, "%3A.eu%3A": wholeNumber, ":.:": anyText} {
		path := serde.BindRegistry(must(serde.NewClient(f.URL + "/contexts/" + spelling)))
		source, _, err := records.Resolve(t.Context(), path, root)
		if err != nil || source.References[0].Source.Text != want {
			t.Errorf("under /contexts/%s, got %+v, %v, want %s", spelling, source.References, err, want)
		}
	}
}

func TestContextInTheURLIsLikeInContext(t *testing.T) {
	f := newFront(t)
	f.register(t, "first", sr.Schema{Schema: anyText})
	f.register(t, "Count", sr.Schema{Schema: wholeNumber})
	id := f.register(t, ":.eu:Count", sr.Schema{Schema: wholeNumber})
	guid := must(f.admin.SchemaByVersion(t.Context(), "Count", 1)).GUID
	for name, client := range map[string]*serde.Client{
		"option": f.client(serde.InContext(".eu")),
		"URL":    must(serde.NewClient(f.URL + "/contexts/.eu/")),
	} {
		// The topic's own subject holds no schema.
		if got, err := newDeserializer[int](client).Deserialize(t.Context(), "t", framed(id, "7")); err != nil || *got != 7 {
			t.Errorf("%s: read %v, %v, want 7", name, got, err)
		}
		for _, choice := range []serde.Option{serde.UseID(id), serde.UseGUID(guid)} {
			got, err := must(newSerializer[int](client, choice)).Serialize(t.Context(), "t", new(7))
			if want := framed(id, "7"); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: wrote %x, %v, want %x", name, got, err, want)
			}
		}
	}
}

func TestReferencesAreFetchedOnceAndBounded(t *testing.T) {
	f := newFront(t)
	const depth = 6
	f.register(t, "0", sr.Schema{Schema: wholeNumber})
	for i := 1; i <= depth; i++ {
		left, right := fmt.Sprint("left", i), fmt.Sprint("right", i)
		f.register(t, fmt.Sprint(i), sr.Schema{
			Schema:     fmt.Sprintf(`{"anyOf":[{"$ref":%q},{"$ref":%q}]}`, left, right),
			References: []sr.SchemaReference{{Name: left, Subject: fmt.Sprint(i - 1), Version: 1}, {Name: right, Subject: fmt.Sprint(i - 1), Version: 1}},
		})
	}
	top := must(f.client().SchemaByID(t.Context(), depth+1))
	if requests := f.take(); len(requests) != depth+1 || top.Source.References[0].Source != top.Source.References[1].Source {
		t.Errorf("a diamond caused %v", requests)
	}
	_, err := f.client(serde.Limits(schemas.Limits{References: depth - 1})).SchemaByID(t.Context(), depth+1)
	if !strings.Contains(fmt.Sprint(err), "limit of 5 references") {
		t.Errorf("too many references gave %v", err)
	}
}

func TestRulesAreRefusedUnlessIgnored(t *testing.T) {
	f := newFront(t)
	rules := func(disabled bool) *sr.SchemaRuleSet {
		return &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "hide", Type: "ENCRYPT", Mode: sr.SchemaRuleModeWriteRead, Disabled: disabled}}}
	}
	// The serializer knows nothing of this rule until the registry adds it.
	if err := f.admin.SR().SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatNone, DefaultRuleSet: rules(false)}, "t-value")[0].Err; err != nil {
		t.Fatal(err)
	}
	for range 2 {
		wantKinds(t, must(newSerializer[int](f.client(), serde.Schema(wholeNumber))).Prepare(t.Context(), "t"), serde.ErrUnsupportedRule)
	}
	data := must(must(newSerializer[int](f.client(), serde.Schema(wholeNumber), serde.IgnoreRules())).Serialize(t.Context(), "t", new(1)))
	_, err := newDeserializer[int](f.client()).Deserialize(t.Context(), "t", data)
	wantKinds(t, err, serde.ErrUnsupportedRule)
	must(newDeserializer[int](f.client(), serde.IgnoreRules()).Deserialize(t.Context(), "t", data))

	id := f.register(t, "off-value", sr.Schema{Schema: wholeNumber, SchemaRuleSet: rules(true)})
	must(newDeserializer[int](f.client()).Deserialize(t.Context(), "off", framed(id, "1")))
}

func TestIDsInHeaders(t *testing.T) {
	f := newFront(t)
	serializer := must(newSerializer[int](f.client(), serde.Schema(wholeNumber), serde.IDInHeader(), serde.ForKey()))
	shared := append(make([]kgo.RecordHeader, 0, 4), kgo.RecordHeader{Key: serde.KeyIDHeader, Value: []byte("stale")})
	record := &kgo.Record{Topic: "t", Headers: shared}
	if err := serializer.SerializeRecord(t.Context(), record, new(4)); err != nil {
		t.Fatal(err)
	}
	guid := must(f.admin.SchemaByID(t.Context(), 1)).GUID
	if len(record.Headers) != 1 || hex.EncodeToString(record.Headers[0].Value) != "01"+strings.ReplaceAll(guid, "-", "") || string(record.Key) != "4" {
		t.Fatalf("wrote %q with %q", record.Key, record.Headers)
	}
	if string(shared[0].Value) != "stale" || shared[:2][1].Key != "" {
		t.Error("the caller's headers were changed")
	}
	if frame := must(serde.ParseRecord(record, true)); frame.GUID != guid || string(frame.Payload) != "4" {
		t.Errorf("parsed %+v", frame)
	}

	header := func(value []byte) kgo.RecordHeader { return kgo.RecordHeader{Key: serde.KeyIDHeader, Value: value} }
	deserializer := newDeserializer[int](f.client(), serde.ForKey())
	for name, r := range map[string]*kgo.Record{
		"GUID in the header": record,
		"ID in the header":   {Key: []byte("4"), Headers: []kgo.RecordHeader{header(framed(9, "")), header(framed(1, ""))}},
		"GUID in the prefix": {Key: append(slices.Clone(record.Headers[0].Value), '4')},
		"null header":        {Key: framed(1, "4"), Headers: []kgo.RecordHeader{header(framed(9, "")), header(nil)}},
	} {
		if got, err := deserializer.DeserializeRecord(t.Context(), r); err != nil || *got != 4 {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
	_, err := newDeserializer[int](f.client(), serde.ForKey(), serde.IgnoreIDHeader()).DeserializeRecord(t.Context(), record)
	wantKinds(t, err, serde.ErrBadRecord)
	if _, err := serializer.Serialize(t.Context(), "t", new(4)); err == nil {
		t.Error("Serialize dropped the header")
	}
}

func TestTombstonesAndBadFrames(t *testing.T) {
	f := newFront(t)
	serializer, deserializer := must(newSerializer[int](f.client(), serde.Schema(wholeNumber))), newDeserializer[int](f.client())
	record := &kgo.Record{Topic: "t", Value: []byte("old")}
	if serializer.SerializeRecord(t.Context(), record, nil) != nil || record.Value != nil ||
		must(serializer.Serialize(t.Context(), "t", nil)) != nil || must(serializer.Append(t.Context(), []byte{}, "t", nil)) != nil ||
		must(deserializer.Deserialize(t.Context(), "t", nil)) != nil || must(deserializer.DeserializeRecord(t.Context(), record)) != nil {
		t.Error("a tombstone is not nil")
	}
	wantKinds(t, deserializer.DeserializeInto(t.Context(), "t", nil, new(int)), serde.ErrTombstone)
	if requests := f.take(); len(requests) > 0 {
		t.Errorf("tombstones caused %v", requests)
	}
	whole := must(serializer.Serialize(t.Context(), "t", new(1)))
	must(deserializer.Deserialize(t.Context(), "t", whole))
	for _, data := range [][]byte{{}, whole[:1], whole[:4], whole[:5], {1, 0, 0, 0, 1, '1'}, []byte("plain")} {
		_, err := deserializer.Deserialize(t.Context(), "t", data)
		wantKinds(t, err, serde.ErrBadRecord)
	}
}

func TestEvents(t *testing.T) {
	f := newFront(t)
	count, note, other := f.register(t, "a", sr.Schema{Schema: wholeNumber}), f.register(t, "b", sr.Schema{Schema: anyText}), f.register(t, "c", sr.Schema{Schema: `{"title":"Flag"}`})
	client := f.client()
	counts, notes := newDeserializer[int](client, serde.Schema(wholeNumber)), newDeserializer[string](client, serde.Named("Note"))
	events := must(serde.NewEvents(counts, notes))
	if got := must(events.Deserialize(t.Context(), "t", framed(count, "2"))); *got.(*int) != 2 {
		t.Errorf("got %v", got)
	}
	if got := must(events.DeserializeRecord(t.Context(), &kgo.Record{Value: framed(note, `"x"`)})); *got.(*string) != "x" {
		t.Errorf("got %v", got)
	}
	_, err := events.Deserialize(t.Context(), "t", framed(other, "true"))
	wantKinds(t, err, serde.ErrBadRecord, serde.ErrUnknownEvent)

	events = must(serde.NewEvents(newDeserializer[bool](client), counts))
	if flag, n := must(events.Deserialize(t.Context(), "t", framed(other, "true"))), must(events.Deserialize(t.Context(), "t", framed(count, "2"))); !*flag.(*bool) || *n.(*int) != 2 {
		t.Errorf("with a nameless type: %v, %v", flag, n)
	}
}

func FuzzParseRecord(f *testing.F) {
	f.Add(framed(1, "x"), []byte{})
	f.Add([]byte("x"), append([]byte{1}, make([]byte, 17)...))
	f.Fuzz(func(t *testing.T, value, header []byte) {
		record := &kgo.Record{Value: append([]byte{}, value...)}
		if len(header) > 0 {
			record.Headers = []kgo.RecordHeader{{Key: serde.ValueIDHeader, Value: header}}
		}
		frame, err := serde.ParseRecord(record, false)
		if err != nil {
			wantKinds(t, err, serde.ErrBadRecord)
			return
		}
		head := 5
		if frame.GUID != "" {
			head = 17
		}
		if whole := slices.Concat(header, value); !bytes.Equal(frame.Payload, whole[head:]) {
			t.Errorf("%x has the payload %x", whole, frame.Payload)
		}
	})
}
