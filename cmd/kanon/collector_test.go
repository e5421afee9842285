package main

import "testing"

func TestALargeHeapGetsLessRoom(t *testing.T) {
	for live, want := range map[uint64]int{0: 50, 200 << 20: 50, 800 << 20: 50, 1250 << 20: 32, 2 << 30: 25, 100 << 30: 25} {
		if got := gcPercent(live); got != want {
			t.Errorf("a heap of %d bytes may grow by %d%%, want %d%%", live, got, want)
		}
	}
}
