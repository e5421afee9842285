package ui

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/metrics"
)

func TestHiddenTopicsAreNeitherShownNorWritten(t *testing.T) {
	pages := httpd.New(httpd.Config{Metrics: metrics.New(), Bodies: httpd.NewBodies(1, 0), Logger: slog.New(slog.DiscardHandler)})
	Mount(pages, Config{Registry: registry.New(registry.Options{}), HideTopics: true})
	for _, line := range []string{"GET /ui/topics", "GET /ui/topic?name=orders", "POST /ui/topic?name=orders"} {
		method, path, _ := strings.Cut(line, " ")
		answer := httptest.NewRecorder()
		if pages.ServeHTTP(answer, httptest.NewRequest(method, path, nil)); answer.Code != http.StatusForbidden {
			t.Errorf("%s gives %d", line, answer.Code)
		}
	}
}

func TestAPageThatRunsOutOfTimeNamesItsLimit(t *testing.T) {
	err := kafkaFailure(fmt.Errorf("reading: %w", context.DeadlineExceeded))
	if statusOf(err) != http.StatusGatewayTimeout || !strings.Contains(err.Error(), "10s") {
		t.Errorf("got %v", err)
	}
}
