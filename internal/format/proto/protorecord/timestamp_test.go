package protorecord

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func TestTimestampsAgreeWithTheRuntime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		seconds := []int64{0, firstSecond - 1, firstSecond, lastSecond, lastSecond + 1, random.Int64N(4e9) - 2e9}[i%6]
		unit := []int32{1, 10, 1e3, 1e5, 1e6, 1e8, 1e9}[i%7]
		m := &timestamppb.Timestamp{Seconds: seconds, Nanos: (random.Int32N(1.1e9) - 5e7) / unit * unit}
		want, err := protojson.Marshal(m)
		got, ok := appendTimestamp(nil, m.Seconds, int64(m.Nanos))
		if ok != (err == nil) || ok && !bytes.Equal(got, want) {
			t.Fatalf("%v: printed %s, want %s, %v", m, got, want, err)
		}
		if !ok {
			continue
		}
		want, _ = proto.Marshal(m)
		if body, ok := appendTimestampBody(nil, string(got[1:len(got)-1])); !ok || !bytes.Equal(body, want) {
			t.Fatalf("%s: encoded %x, want %x", got, body, want)
		}
	}
}
