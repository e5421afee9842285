package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/kanon/kanon/internal/client/remote"
	rt "github.com/kanon/kanon/internal/testkit/remotetest"
	"github.com/kanon/kanon/registry/registrytest"
)

func runTool(t *testing.T, args ...string) error {
	root := newRootCommand()
	root.SetOut(io.Discard)
	root.SetArgs(args)
	return root.ExecuteContext(t.Context())
}

func TestToolsOutlastARateLimit(t *testing.T) {
	url, folder := registrytest.Start(t).URL, t.TempDir()
	rt.Register(t, rt.Client(t, url), remote.Version{Subject: "a", Schema: `"int"`})
	for _, command := range []string{"pull", "plan"} {
		var refused sync.Map
		limited := rt.Behind(t, url, func(r *http.Request) int {
			if _, before := refused.LoadOrStore(r.URL.Path, true); !before {
				return http.StatusTooManyRequests
			}
			return 0
		})
		rt.Must(t, runTool(t, command, "--registry", limited.String(), folder))
	}
}

func TestARedirectedWriteFails(t *testing.T) {
	moved := httptest.NewServer(http.RedirectHandler(registrytest.Start(t).URL+"/mode", http.StatusMovedPermanently))
	defer moved.Close()
	if err := runTool(t, "mode", "set", "READONLY", "--registry", moved.URL); err == nil || !strings.Contains(err.Error(), "would turn it into a GET") {
		t.Errorf("got %v, want the redirect refused", err)
	}
}
