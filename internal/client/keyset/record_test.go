package keyset

import (
	"reflect"
	"testing"
)

var (
	kek = KEK{Name: "k", KMSType: "local-kms", KMSKeyID: "id", KMSProps: map[string]string{}, Timestamp: 5}
	dek = DEK{DEKID: DEKID{KEK: "k", Subject: ":.eu:<é\u2028>", Version: 2, Algorithm: AES256SIV}, Wrapped: "AA==", Deleted: true, Timestamp: 7}
)

func TestRecordsAreConfluents(t *testing.T) {
	withPlain := dek
	withPlain.Subject, withPlain.Plain = "s", []byte("never stored")
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{kek.Record().Key, `{"tenant":"default","name":"k","type":"KEK"}`},
		{kek.Record().Value, `{"name":"k","kmsType":"local-kms","kmsKeyId":"id","kmsProps":{},"shared":false,"deleted":false,"type":"KEK"}`},
		{dek.Record().Key, `{"tenant":"default","kekName":"k","subject":":.eu:<é` + "\u2028" + `>","algorithm":"AES256_SIV","version":2,"type":"DEK"}`},
		{withPlain.Record().Value, `{"kekName":"k","subject":"s","version":2,"algorithm":"AES256_SIV","encryptedKeyMaterial":"AA==","deleted":true,"type":"DEK"}`},
	} {
		if string(c.got) != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
}

func TestARemovalCoversEverySpellingOfAKey(t *testing.T) {
	set, other := NewSet(), kek.Record()
	other.Key = []byte(`{"type":"KEK","tenant":"default","name":"k"}`)
	if err := set.Apply(other); err != nil {
		t.Fatal(err)
	}
	if got, want := set.Tombstones(Name{KEK: "k"}), []Record{{Key: kek.Record().Key}, {Key: other.Key}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// FuzzApply checks that whatever was read is written back to the same keys.
func FuzzApply(f *testing.F) {
	for _, record := range (List{[]KEK{kek}, []DEK{dek}}).Records() {
		f.Add(record.Key, record.Value)
		f.Add(record.Key, []byte("null"))
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		set, copied := NewSet(), NewSet()
		if err := set.Apply(Record{key, value, 9}); err != nil && set.List().Len() > 0 {
			t.Fatalf("the set changed despite %v", err)
		}
		for _, record := range set.List().Records() {
			if err := copied.Apply(record); err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(set.List(), copied.List()) {
			t.Errorf("%+v became %+v", set.List(), copied.List())
		}
	})
}
