package batch

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func sample(valueSize int) Batch {
	return Build(NoProducer, Record{Key: []byte("a"), Value: make([]byte, valueSize), Timestamp: 9}, Record{Key: []byte("b"), Timestamp: 5})
}

func withRecords(b Batch, codec Codec, records []byte) Batch {
	b = slices.Concat(b[:HeaderSize], records)
	b[attributesAt+1] |= byte(codec)
	return b.seal()
}

// encodings returns a batch in every form that clients send.
func encodings(t testing.TB, b Batch) []Batch {
	var all []Batch
	for codec := range Zstd + 1 {
		records, err := compress(codec, b[HeaderSize:])
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, withRecords(b, codec, records))
	}
	var stream bytes.Buffer // Java streams zstd, so its frames state no size.
	writer, err := zstd.NewWriter(&stream)
	if err == nil {
		_, err = writer.Write(b[HeaderSize:])
	}
	if err = errors.Join(err, writer.Flush(), writer.Close()); err != nil {
		t.Fatal(err)
	}
	return append(all, withRecords(b, Zstd, stream.Bytes()), withRecords(b, Snappy, xerial.Encode(nil, b[HeaderSize:])))
}

func check(data []byte, limit int) (valueBytes int, err error) {
	b, err := Parse(data)
	if err != nil {
		return 0, err
	}
	err = b.Each(limit, func(r *Record) error {
		valueBytes += len(r.Value)
		return nil
	})
	return valueBytes, err
}

func TestDecompressionStopsAtTheLimit(t *testing.T) {
	for _, valueSize := range []int{100, 200_000, ordinarySize + 1} {
		b := sample(valueSize)
		for i, encoded := range encodings(t, b)[1:] {
			if got, err := check(encoded, len(b)-HeaderSize); got != valueSize || err != nil {
				t.Errorf("form %d of %d bytes: got %d, %v", i, valueSize, got, err)
			}
			if _, err := check(encoded, len(b)-HeaderSize-1); !errors.Is(err, kerr.MessageTooLarge) {
				t.Errorf("form %d of %d bytes passed its limit: %v", i, valueSize, err)
			}
		}
	}
}

func TestBadBatchesAreRefused(t *testing.T) {
	with := func(changes map[int]byte) Batch {
		b := sample(3)
		for at, value := range changes {
			b[at] = value
		}
		return b.seal()
	}
	for name, c := range map[string]struct {
		data Batch
		want error
	}{
		"empty":              {nil, kerr.InvalidRecord},
		"old format":         {with(map[int]byte{magicAt: 1}), kerr.InvalidRecord},
		"cut short":          {sample(3)[:HeaderSize+2], kerr.CorruptMessage},
		"wrong checksum":     {append(sample(3)[:len(sample(3))-1], 1), kerr.CorruptMessage},
		"two batches":        {slices.Concat(sample(3), sample(3)), kerr.InvalidRecord},
		"marker":             {Marker(1, 0, true, 0), kerr.InvalidRecord},
		"count against span": {with(map[int]byte{countAt + 3: 3}), kerr.InvalidRecord},
		"too few records":    {with(map[int]byte{countAt + 3: 3, lastDeltaAt + 3: 2}), kerr.InvalidRecord},
		"too many records":   {with(map[int]byte{countAt + 3: 1, lastDeltaAt + 3: 0}), kerr.InvalidRecord},
		"key past record":    {with(map[int]byte{HeaderSize + 4: 100}), kerr.InvalidRecord},
		"unknown codec":      {with(map[int]byte{attributesAt + 1: 6}), kerr.InvalidRecord},
		"not gzip":           {with(map[int]byte{attributesAt + 1: 1}), kerr.InvalidRecord},
		"no sequence":        {with(map[int]byte{producerIDAt: 0}), kerr.InvalidRecord},
	} {
		if _, err := check(c.data, 1000); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// FuzzBatch demands that what is accepted reads the same to kmsg, and can be compacted.
func FuzzBatch(f *testing.F) {
	for _, b := range encodings(f, sample(40)) {
		f.Add([]byte(b))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := Batch(slices.Clone(data))
		if _, err := check(b, 1<<16); err != nil && len(b) >= HeaderSize {
			b.seal() // Get past the checksum.
		}
		if _, err := check(b, 1<<16); err != nil {
			return
		}
		var seen int32
		kept, err := b.Filter(func(r *Record) bool {
			var oracle kmsg.Record
			headers := 0
			r.Headers(func(_, _ []byte) { headers++ })
			if err := oracle.ReadFrom(r.encoded); err != nil || !bytes.Equal(oracle.Key, r.Key) || !bytes.Equal(oracle.Value, r.Value) || len(oracle.Headers) != headers {
				t.Fatalf("kmsg reads %x as %+v, %v", r.encoded, oracle, err)
			}
			seen++
			return seen%2 == 0
		})
		if err == nil {
			err = kept.Each(1<<16, func(*Record) error { return nil })
		}
		if err != nil || !kept.Intact() || kept.Count() != seen/2 || kept.NextOffset() != b.NextOffset() {
			t.Fatalf("filtering gave %x, %v", kept, err)
		}
	})
}
