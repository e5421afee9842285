package readerset

import "testing"

func FuzzApply(f *testing.F) {
	key := []byte(`{"subject":"s","name":"n"}`)
	f.Add(key, []byte(`{"schema":"\"P\"","uses":[{"name":"P","import":0}],"imports":[{"schema":"x"}]}`))
	f.Add(key, []byte(`{"schema":"x","imports":[{"schema":"x","uses":[{"name":"itself","import":0}]}]}`))
	f.Add([]byte(`{"keytype":"NOOP","magic":0}`), []byte(`null`))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		var set, copied Set
		if err := set.Apply(key, value); err != nil && set.Bytes() != 0 {
			t.Fatalf("the set changed despite %v", err)
		}
		for _, reader := range set.Of("") {
			if err := copied.Apply(reader.RecordKey(), reader.RecordValue()); err != nil || copied.Bytes() != set.Bytes() {
				t.Fatalf("%v does not survive its own record: %v", reader.Key, err)
			}
		}
		_ = set.Apply(key, nil)
		if set.Bytes() != 0 || len(set.Of("")) != 0 {
			t.Fatal("a tombstone left something behind")
		}
	})
}
