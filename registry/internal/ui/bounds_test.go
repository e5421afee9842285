package ui

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/throttle"
)

func TestCostlyPageWaitsOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, v := make(throttle.Gate, 1), &visit{r: httptest.NewRequestWithContext(t.Context(), http.MethodGet, Home, nil)}
		show := inTurn(gate, func(*visit) (page, error) { return page{Title: "made"}, nil })
		if p, err := show(v); err != nil || p.Title != "made" {
			t.Fatalf("got %+v, %v", p, err)
		}
		gate <- struct{}{}
		if _, err := show(v); statusOf(err) != http.StatusServiceUnavailable {
			t.Errorf("got %v, want a 503", err)
		}
	})
}

func TestGridStopsComparingWhenItsTimeIsUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if outcome, reason := new(visit).reads(ctx, &registry.Version{}, &registry.Version{}, ""); outcome != "unknown" || !strings.Contains(reason, "ran out") {
		t.Errorf("got %s: %s", outcome, reason)
	}
}

func TestHugeTextIsNotIndented(t *testing.T) {
	text := "[" + strings.Repeat("0,", maxIndentedBytes/2) + "0]"
	if got := readable(text); got != text {
		t.Errorf("%d bytes became %d", len(text), len(got))
	}
}
