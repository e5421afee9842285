package keys

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func TestKeysSurviveKillsAndCompaction(t *testing.T) {
	server := kanontest.Serve(t, "--broker-setting", "log.cleaner.backoff.ms=20", "--broker-setting", "log.cleaner.max.compaction.lag.ms=50")
	_, admin := connect(t, server.URL)
	ctx := t.Context()
	_, err := admin.CreateKEK(ctx, keyset.KEK{Name: "k", KMSType: "local-kms", KMSKeyID: "id"}, false)
	must(t, err)
	var (
		serial       atomic.Int64
		acknowledged sync.Map
	)
	create := func() (keyset.DEK, error) {
		n := serial.Add(1)
		id := keyset.DEKID{KEK: "k", Subject: fmt.Sprint("subject-", n), Version: 1, Algorithm: keyset.AES256GCM}
		dek, err := admin.CreateDEK(ctx, keyset.DEK{DEKID: id, Wrapped: fmt.Sprint("material-", n)}, false)
		if err == nil {
			acknowledged.Store(id, dek)
		}
		return dek, err
	}

	// One key is deleted for good, and another is written three times.
	gone, err := create()
	must(t, err)
	kept, err := create()
	must(t, err)
	must(t, admin.DeleteDEK(ctx, gone.DEKID, false))
	must(t, admin.DeleteDEK(ctx, gone.DEKID, true))
	acknowledged.Delete(gone.DEKID)
	must(t, admin.DeleteDEK(ctx, kept.DEKID, false))
	must(t, admin.UndeleteDEK(ctx, kept.DEKID))
	server.Await(t, func() bool {
		last, err := create()
		must(t, err)
		values := valuesUpTo(t, server.Broker, last)
		return values[string(gone.Record().Key)] == 0 && values[string(kept.Record().Key)] == 1
	})

	for range 3 {
		var writers sync.WaitGroup
		enough := serial.Load() + 40
		for range 4 {
			writers.Go(func() {
				for err := error(nil); err == nil && serial.Load() < enough+1000; {
					_, err = create()
				}
			})
		}
		server.Await(t, func() bool { return serial.Load() > enough })
		server.Kill()
		writers.Wait()
		server.Start(t)
	}

	list, err := admin.Keys(ctx)
	must(t, err)
	stored := keyset.SetOf(list)
	for id, want := range acknowledged.Range {
		if got, _ := stored.DEK(id.(keyset.DEKID)); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v came back as %+v", want, got)
		}
	}
	if _, found := stored.DEK(gone.DEKID); found {
		t.Error("a deleted key came back")
	}
}

// valuesUpTo counts the values of each key that the topic holds up to a data key's record.
func valuesUpTo(t *testing.T, broker string, last keyset.DEK) map[string]int {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(keyset.DefaultTopic))
	must(t, err)
	defer client.Close()
	values := map[string]int{}
	for values[string(last.Record().Key)] == 0 {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Value != nil {
				values[string(record.Key)]++
			}
		}
	}
	return values
}
