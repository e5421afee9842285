package server_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kanon/kanon/internal/testkit/certtest"
	"github.com/kanon/kanon/registry/server"
)

func TestPagesWorkUnderAPathPrefix(t *testing.T) {
	r := start(t, server.Config{Demo: true, PathPrefix: "/tools/registry/", TrustedProxies: []string{"127.0.0.0/8"}})
	inner, err := url.Parse(r.URL())
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(inner)
	// One proxy passes the prefix on and one strips it. Each changes a subject of its own.
	for name, handler := range map[string]http.Handler{"rides-value": forward, "payments-value": http.StripPrefix("/tools/registry", forward)} {
		only := http.NewServeMux()
		only.Handle("/tools/registry/", handler)
		outer := httptest.NewServer(only)
		defer outer.Close()
		browser := r.with("Accept", "text/html").with("X-Forwarded-For", "198.51.100.7")
		browser.base = outer.URL

		addresses := regexp.MustCompile(` (?:href|src|action)="(/[^"]*)"`)
		seen := map[string]bool{}
		for queue := []string{"/tools/registry/"}; len(queue) > 0; queue = queue[1:] {
			for _, found := range addresses.FindAllStringSubmatch(browser.want("GET "+queue[0], "", 200).body, -1) {
				if path, _, _ := strings.Cut(found[1], "?"); !seen[path] && !strings.HasSuffix(path, "/confirm") {
					seen[path], queue = true, append(queue, strings.ReplaceAll(found[1], "&amp;", "&"))
				}
			}
		}
		if !seen["/tools/registry/ui/static/kanon.css"] || !seen["/tools/registry/ui/subject"] {
			t.Errorf("only %v were reached", seen)
		}
		browser.withForm().want("POST /tools/registry/ui/confirm?level=NONE&name="+name, "", 200, "NONE, set here")
		if !strings.Contains(r.log.String(), `/config/`+name+`" from=198.51.100.7`) {
			t.Errorf("the audit lacks the client's address: %s", r.log)
		}
	}
}

func TestBadProxySettingsAreNamed(t *testing.T) {
	for want, config := range map[string]server.Config{
		"path prefix":    {PathPrefix: `/a"b`},
		"trusted proxy":  {TrustedProxies: []string{"proxy.example"}},
		"allowed origin": {AllowedOrigins: []string{"https://a.example/"}},
	} {
		if _, err := server.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestMetricsShowCertificateExpiryAndAFailedReload(t *testing.T) {
	authority := certtest.NewAuthority(t)
	node := authority.Issue(t, "node")
	var broken atomic.Bool
	r := start(t, server.Config{Security: server.Security{TLS: func() (*tls.Config, error) {
		if broken.Load() {
			return nil, errors.New("half written")
		}
		return tlsOf(authority, node), nil
	}}}).over(tlsOf(authority))
	expiry := fmt.Sprintf("kanon_certificate_expiry_timestamp_seconds %g\n", float64(node.Cert.NotAfter.Unix()))
	for _, failed := range []int{0, 1, 0} {
		broken.Store(failed == 1)
		r.Reload()
		r.want("GET /metrics", "", 200, expiry, fmt.Sprintf("kanon_reload_failed %d\n", failed))
	}
}
