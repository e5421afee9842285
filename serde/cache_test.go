package serde_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/serde"
)

func TestColdCallersShareOneRequest(t *testing.T) {
	f := newFront(t)
	arrived, release := make(chan struct{}, 100), make(chan struct{})
	f.set(func(http.ResponseWriter, *http.Request) bool {
		arrived <- struct{}{}
		<-release
		return false
	})
	serializer := must(newSerializer[int](f.client(), serde.Schema(wholeNumber)))
	deserializer := newDeserializer[int](f.client())

	// The caller that starts the request gives up, and the others still get its answer.
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	if _, err := serializer.Serialize(ctx, "t", new(1)); !errors.Is(err, context.Canceled) {
		t.Fatalf("a cancelled call gave %v", err)
	}
	var callers sync.WaitGroup
	for i := range 50 {
		callers.Go(func() {
			data, err := serializer.Serialize(t.Context(), "t", &i)
			got, readErr := deserializer.Deserialize(t.Context(), "t", data)
			if err != nil || readErr != nil || *got != i {
				t.Errorf("record %d: %q, %v, %v", i, data, err, readErr)
			}
		})
	}
	close(release)
	callers.Wait()
	if got := fmt.Sprint(f.take()); got != "[GET /subjects/t-value/versions/latest POST /subjects/t-value/versions GET /schemas/ids/1?subject=t-value]" {
		t.Errorf("requests: %s", got)
	}
}

func TestNotFoundIsRememberedAndAnOutageIsNot(t *testing.T) {
	f := newFront(t)
	deserializer := newDeserializer[int](f.client())
	read := func(d *serde.Deserializer[int], id int) error {
		_, err := d.Deserialize(t.Context(), "t", framed(id, "1"))
		return err
	}
	for range 10 {
		wantKinds(t, read(deserializer, 9), serde.ErrBadRecord, serde.ErrNotFound)
	}
	if requests := f.take(); len(requests) != 1 {
		t.Errorf("an unknown ID caused %v", requests)
	}

	forgetful := newDeserializer[int](f.client(serde.NotFoundTTL(time.Millisecond)))
	wantKinds(t, read(forgetful, 1), serde.ErrBadRecord, serde.ErrNotFound)
	f.register(t, "t-value", sr.Schema{Schema: wholeNumber})
	eventually(t, "the new schema", func() bool { return read(forgetful, 1) == nil })

	for status, kind := range map[int]error{503: serde.ErrUnavailable, 404: serde.ErrUnavailable, 200: serde.ErrUnavailable, 401: serde.ErrUnauthorized} {
		f.set(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "<html>a proxy's page</html>", status)
			return true
		})
		wantKinds(t, read(deserializer, 1), kind)
	}
	f.set(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, `{"status":"maintenance"}`, http.StatusOK)
		return true
	})
	wantKinds(t, read(deserializer, 1), serde.ErrUnavailable)
	f.set(nil)
	if err := read(deserializer, 1); err != nil {
		t.Errorf("after the outage: %v", err)
	}
}

func TestLatestExpiresButOutlastsAnOutage(t *testing.T) {
	f := newFront(t)
	f.register(t, "t-value", sr.Schema{Schema: wholeNumber})
	client := f.client(serde.LatestTTL(time.Millisecond))
	serializer := must(newSerializer[int](client, serde.Schema(wholeNumber), serde.UseLatest()))
	deserializer := newDeserializer[int](client, serde.UseLatest())
	writes := func(id int) bool {
		data := must(serializer.Serialize(t.Context(), "t", new(5)))
		return *must(deserializer.Deserialize(t.Context(), "t", data)) == 5 && bytes.Equal(data, framed(id, "5"))
	}
	if !writes(1) {
		t.Fatal("the first version is not used")
	}

	f.set(outage)
	f.take()
	failures := 0
	eventually(t, "failed refreshes", func() bool {
		if !writes(1) {
			t.Fatal("the outage changed the schema")
		}
		failures += len(f.take())
		return failures >= 6
	})
	f.register(t, "t-value", sr.Schema{Schema: anyNumber})
	f.set(nil)
	eventually(t, "the second version", func() bool { return writes(2) })

	must(f.admin.SR().DeleteSubject(t.Context(), "t-value", sr.SoftDelete))
	eventually(t, "the delete to show", func() bool {
		_, err := serializer.Serialize(t.Context(), "t", new(5))
		return errors.Is(err, serde.ErrNotFound)
	})
}

func TestCachesAreBoundedAndKeepTopicsApart(t *testing.T) {
	const size = 12
	f := newFront(t)
	client := f.client(serde.CacheSize(size))
	serializer, deserializer := must(newSerializer[int](client, serde.UseLatest())), newDeserializer[int](client)
	for i := range size + 1 {
		f.register(t, fmt.Sprint(i, "-value"), sr.Schema{Schema: fmt.Sprintf(`{"minimum":%d}`, i)})
	}
	use := func(first, last int) (requests int) {
		for i := first; i <= last; i++ {
			data := must(serializer.Serialize(t.Context(), fmt.Sprint(i), &i))
			if got := *must(deserializer.Deserialize(t.Context(), fmt.Sprint(i), data)); int(data[4]) != i+1 || got != i {
				t.Errorf("topic %d: %q gave %d", i, data, got)
			}
		}
		return len(f.take())
	}
	if cold, warm, evicted := use(0, size), use(1, size), use(0, 0); cold != 2*(size+1) || warm != 0 || evicted != 2 {
		t.Errorf("%d cold requests, %d warm, %d for the evicted topic", cold, warm, evicted)
	}
}

func warmPair(t testing.TB, topics int) (write, read func()) {
	client := newFront(t).client()
	serializer := must(newSerializer[json.RawMessage](client, serde.Schema(wholeNumber)))
	deserializer, into := newDeserializer[byte](client), new(byte)
	ctx, topic, value, data := t.Context(), "", json.RawMessage("1"), []byte(nil)
	write = func() { data = must(serializer.Append(ctx, data[:0], topic, &value)) }
	read = func() {
		if err := deserializer.DeserializeInto(ctx, topic, data, into); err != nil {
			t.Fatal(err)
		}
	}
	for i := range topics {
		topic = fmt.Sprint("driver-positions-", i)
		write()
		read()
	}
	return write, read
}

func TestWarmCallsDoNotAllocate(t *testing.T) {
	for _, topics := range []int{1, 10} {
		write, read := warmPair(t, topics)
		if allocations := testing.AllocsPerRun(100, func() { write(); read() }); allocations != 0 {
			t.Errorf("with %d topics: %v allocations", topics, allocations)
		}
	}
}

// BenchmarkWarm measures framing and cache, with a codec that copies one byte.
func BenchmarkWarm(b *testing.B) {
	for _, topics := range []int{1, 100} {
		write, read := warmPair(b, topics)
		for name, call := range map[string]func(){"append": write, "into": read} {
			b.Run(fmt.Sprintf("%s/topics=%d", name, topics), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					call()
				}
			})
		}
	}
}

func TestADeserializerKnowsWhatItsClientRegistered(t *testing.T) {
	f := newFront(t)
	client := f.client()
	data := must(must(newSerializer[int](client, serde.Schema(wholeNumber))).Serialize(t.Context(), "t", new(5)))
	f.set(outage)
	for _, options := range [][]serde.Option{nil, {serde.Strategy(serde.RecordName)}} {
		if got, err := newDeserializer[int](client, options...).Deserialize(t.Context(), "t", data); err != nil || *got != 5 {
			t.Errorf("read %v, %v", got, err)
		}
	}
}
