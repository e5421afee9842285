package broker

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/layout"
	"github.com/kanon/kanon/internal/base/kafka/batch"
)

// fill sets every string to "t", and gives every array two items.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("t")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0))
		fill(v.Index(1))
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() {
				fill(v.Field(i))
			}
		}
	}
}

// items counts what the arrays in a decoded request hold.
func items(v reflect.Value) (n int) {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8 {
		for i := range v.Len() {
			n += 1 + items(v.Index(i))
		}
	} else if v.Kind() == reflect.Struct {
		for i := range v.NumField() {
			n += items(v.Field(i))
		}
	}
	return n
}

func TestLayoutsAgreeWithTheDecoder(t *testing.T) {
	for key, api := range apis {
		for version := api.min; version <= api.max; version++ {
			sent, decoded := key.Request(), key.Request()
			fill(reflect.ValueOf(sent).Elem())
			sent.SetVersion(version)
			decoded.SetVersion(version)
			body := sent.AppendTo(nil)
			check(t, decoded.ReadFrom(body))
			want := items(reflect.ValueOf(decoded).Elem())
			// Only Fetch has tagged fields, which count by their size.
			if got, whole := layout.Entries(decoded, body); !whole || got < want || got > want && (key != kmsg.Fetch || !sent.IsFlexible()) {
				t.Errorf("%s %d: counted %d entries (%t), want %d", key.Name(), version, got, whole, want)
			}
			if _, whole := layout.Entries(decoded, body[:max(0, len(body)-1)]); whole && len(body) > 0 {
				t.Errorf("%s %d: the layout ends early", key.Name(), version)
			}
		}
	}
}

func TestCountsOnTheWireAllocateNothing(t *testing.T) {
	m := startMachine(t, nil)
	const size = 3 << 20
	zeros, many := make([]byte, size), binary.AppendUvarint(nil, size/4)
	for name, request := range map[string][]byte{
		"more topics than fit": slices.Concat([]byte("\x00\x13\x00\x02\x00\x00\x00\x07\xff\xff"), binary.BigEndian.AppendUint32(nil, size), zeros),
		"empty group names":    slices.Concat([]byte("\x00\x0f\x00\x00\x00\x00\x00\x07\xff\xff"), binary.BigEndian.AppendUint32(nil, size/2), zeros),
		"tagged fields":        slices.Concat([]byte("\x00\x10\x00\x03\x00\x00\x00\x07\xff\xff\x00"), many, zeros),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mentions(t, m.handle(request), "over 100000 entries")
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size {
			t.Errorf("%s: %d bytes were allocated", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestRoomForEntriesIsGivenBack(t *testing.T) {
	w := startNode(t, Config{}).wire()
	request := &kmsg.FindCoordinatorRequest{CoordinatorKeys: make([]string, maxRequestEntries)}
	for range 1 + maxQueuedEntries/maxRequestEntries {
		equal(t, len(w.do(request).(*kmsg.FindCoordinatorResponse).Coordinators), 1)
	}
}

func TestGroupsAndTransactionalIDsAreCapped(t *testing.T) {
	n := startNode(t, Config{Settings: map[string]string{"kanon.max.groups": "1", "kanon.max.transactional.ids": "1"}})
	n.createTopic("t", 1)
	w := n.wire()
	initialize := func(w wire, id string) error {
		request := &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 1000, ProducerID: batch.NoProducer.ID, ProducerEpoch: -1}
		return kerr.ErrorForCode(w.do(request).(*kmsg.InitProducerIDResponse).ErrorCode)
	}
	for range 2 {
		check(t, w.commit("first", "t", 1))
		failsWith(t, w.commit("second", "t", 1), kerr.PolicyViolation)
		check(t, initialize(w, "first"))
		failsWith(t, initialize(w, "second"), kerr.PolicyViolation)
	}
	mentions(t, n.logs, "kanon.max.groups", "kanon.max.transactional.ids")
	failsWith(t, initialize(w, strings.Repeat("x", 1025)), kerr.InvalidRequest)
	check(t, initialize(dialWire(t, n.Broker), "the server's"))

	w.do(&kmsg.DeleteGroupsRequest{Groups: []string{"first"}})
	check(t, w.commit("second", "t", 1))
	equal(t, fmt.Sprint(n.groups.IDs()), "[second]")
}
