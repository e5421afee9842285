package ui

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/metrics"
)

func TestSendToAKafkaThatHangsKeepsTheTextAndSaysWhatIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, err := kgo.NewClient(kgo.Dialer(func(ctx context.Context, _, _ string) (net.Conn, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}))
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		schemas := registry.New(registry.Options{})
		schemas.Apply([]registry.Record{{
			Key:   []byte(`{"keytype":"SCHEMA","subject":"t-value","version":1,"magic":1}`),
			Value: []byte(`{"subject":"t-value","version":1,"id":1,"schema":"\"string\""}`),
		}})
		pages := httpd.New(httpd.Config{Metrics: metrics.New(), Bodies: httpd.NewBodies(1<<20, 0), Logger: slog.New(slog.DiscardHandler)})
		Mount(pages, Config{Registry: schemas, Kafka: func() (*kgo.Client, error) { return client, nil }})
		request, answer := httptest.NewRequest(http.MethodPost, "/ui/topic?name=t", strings.NewReader("value=%22typed%22")), httptest.NewRecorder()
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		pages.ServeHTTP(answer, request)
		if body := answer.Body.String(); answer.Code != http.StatusGatewayTimeout || !strings.Contains(body, "typed") || !strings.Contains(body, "may have been written") {
			t.Errorf("got %d %s", answer.Code, body)
		}
	})
}
