package httpd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kanon/kanon/registry/internal/metrics"
)

// mounted returns a handler without a registry, as the proxy has one, and its log.
func mounted(config Config, routes ...Route[*Call]) (*Handler, *strings.Builder) {
	log := new(strings.Builder)
	config.Metrics, config.Logger = metrics.New(), slog.New(slog.NewTextHandler(log, nil))
	if config.Bodies == nil {
		config.Bodies = NewBodies(1<<20, 0)
	}
	h := New(config)
	Mount(h, Family[*Call]{Begin: Plain, Routes: routes, Produces: []string{"application/json"}})
	return h, log
}

// ask sends "METHOD /path" with headers as pairs of name and value.
func ask(h *Handler, line string, body io.Reader, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request, answer := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	h.ServeHTTP(answer, request)
	return answer
}

func wantAnswer(t *testing.T, got *httptest.ResponseRecorder, status int, part string) {
	t.Helper()
	if got.Code != status || !strings.Contains(got.Body.String(), part) {
		t.Errorf("got %d %s, want %d with %s", got.Code, got.Body, status, part)
	}
}

func TestThreeVariables(t *testing.T) {
	for _, hot := range []bool{false, true} {
		h, _ := mounted(Config{}, Route[*Call]{Method: Get, Path: "/a/{x}/b/{y}/{z}", Hot: hot, Handle: func(c *Call) (any, error) {
			return []string{c.Var("z"), c.Var("y"), c.Var("x"), c.Var("other")}, nil
		}})
		wantAnswer(t, ask(h, "GET /a/1%2F2/b/%2525/../", nil), 200, `["..","%25","1/2",""]`)
		wantAnswer(t, ask(h, "PUT /a/1/b/2/3", nil), 405, "takes GET")
		for _, path := range []string{"/a/1/b/2", "/a//b/2/3", "/a/1/b/2/3/4", "/contexts/eu/a/1/b/2/3"} {
			wantAnswer(t, ask(h, "GET "+path, nil), 404, "no such route")
		}
	}
}

func FuzzShortcutAgreesWithRouter(f *testing.F) {
	const template = "/a/{x}/b/{y}"
	plain, hot := newRouter(), newRouter()
	plain.add(&endpoint{Route: Route[*Call]{Method: Get, Path: template}})
	hot.add(&endpoint{Route: Route[*Call]{Method: Get, Path: template, Hot: true}})
	for _, seed := range []string{"/a/1/b/2", "/a/%2F/b/\n", "/a//b/2", "/a/1/b/2/", "/a/\xff/b/{y}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		slow, want := plain.find(Get, path, nil)
		fast, got := hot.find(Get, path, nil)
		if (slow == nil) != (fast == nil) || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, and through the router %q", path, got, want)
		}
	})
}

func TestPanicIsA500AndIsLogged(t *testing.T) {
	h, log := mounted(Config{}, Route[*Call]{Method: Get, Path: "/", Handle: func(*Call) (any, error) { panic("secret cause") }})
	got := ask(h, "GET /", nil, "X-Request-Id", "r1")
	wantAnswer(t, got, 500, "request ID r1")
	if strings.Contains(got.Body.String(), "secret") || !strings.Contains(log.String(), "secret cause") {
		t.Errorf("answer %s, log %s", got.Body, log)
	}
}

func TestPathPrefixIsOptional(t *testing.T) {
	base := func(c *Call) (any, error) { return c.BaseURL() + " " + c.target(), nil }
	h, _ := mounted(Config{PathPrefix: "/kanon"}, Route[*Call]{Method: Get, Path: "/kanon/v1/{x}", Handle: base})
	for _, path := range []string{"/kanon/v1/a%2Fb?q=1", "/kanon/kanon/v1/a%2Fb?q=1"} {
		wantAnswer(t, ask(h, "GET "+path, nil), 200, `"http://example.com/kanon /kanon/v1/a%2Fb?q=1"`)
	}
	wantAnswer(t, ask(h, "GET /kanonx/kanon/v1/a", nil), 404, "")
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	route := Route[*Call]{Method: Get, Path: "/", Handle: func(c *Call) (any, error) { return Text(c.ClientAddr() + " " + c.BaseURL()), nil }}
	// httptest's requests come from 192.0.2.1.
	behind, _ := mounted(Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}, route)
	direct, _ := mounted(Config{}, route)
	for sent, client := range map[string]string{
		"198.51.100.7": "198.51.100.7", "203.0.113.9, 198.51.100.7, 192.0.2.5": "198.51.100.7",
		"[2001:db8::1]:99": "[2001:db8::1]:99", "198.51.100.7, <b>": "192.0.2.1:1234", "": "192.0.2.1:1234",
	} {
		headers := []string{"X-Forwarded-For", sent, "X-Forwarded-Proto", "https", "X-Forwarded-Host", "outer.example"}
		wantAnswer(t, ask(behind, "GET /", nil, headers...), 200, client+" https://outer.example")
		wantAnswer(t, ask(direct, "GET /", nil, headers...), 200, "192.0.2.1:1234 http://example.com")
	}
}

func TestAllowedOrigins(t *testing.T) {
	const allowed = "https://portal.example"
	h, _ := mounted(Config{AllowedOrigins: []string{allowed}}, Route[*Call]{Method: Put, Path: "/", Handle: func(*Call) (any, error) { return 1, nil }})
	for origin, statuses := range map[string][2]int{allowed: {204, 200}, "https://portal.example.org": {405, 403}} {
		for i, method := range []string{"OPTIONS", "PUT"} {
			got := ask(h, method+" /", nil, "Origin", origin, "Sec-Fetch-Site", "cross-site", "Access-Control-Request-Method", "PUT")
			if got.Code != statuses[i] || (got.Header().Get("Access-Control-Allow-Origin") == origin) != (origin == allowed) {
				t.Errorf("%s from %s: %d %v", method, origin, got.Code, got.Header())
			}
		}
	}
	for text, valid := range map[string]bool{allowed: true, "http://localhost:3000": true, allowed + "/": false, "*": false, "portal.example": false, "https://*.example": false} {
		if err := CheckOrigin(text); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestBodyOfUnknownLengthIsBounded(t *testing.T) {
	h, _ := mounted(Config{}, Route[*Call]{Method: Post, Path: "/", Body: "Text", Handle: func(c *Call) (any, error) { return len(c.Body), nil }})
	unknown := func(n int) io.Reader { return io.MultiReader(strings.NewReader(strings.Repeat("x", n))) }
	wantAnswer(t, ask(h, "POST /", unknown(1<<20)), 200, "1048576")
	wantAnswer(t, ask(h, "POST /", unknown(1<<20+1)), 413, "max-request-bytes")
	if held := h.config.Bodies.held.Load(); held != 0 {
		t.Errorf("%d bytes stay counted", held)
	}
}

func TestADeadlineHoldsUntilItIsMoved(t *testing.T) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	client, err := net.Dial("tcp", tcp.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := NewListener(tcp).Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a read from a silent client gave %v", err)
	}
	if _, err := conn.Write([]byte("x")); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a late write gave %v", err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Hour))
	fmt.Fprint(client, "x")
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Errorf("a read within the new deadline gave %v", err)
	}
}

func TestDuplexStreamAnswersEachLineAndEndsWithTheServer(t *testing.T) {
	h, _ := mounted(Config{}, Route[*Call]{Method: Post, Path: "/", Body: "Text", Duplex: true, Handle: func(c *Call) (any, error) {
		return Streamed(func(ctx context.Context, w *Stream) {
			for lines := bufio.NewScanner(c.Request.Body); w.Flush() == nil && lines.Scan(); {
				fmt.Fprintln(w, "got", lines.Text())
			}
			fmt.Fprintln(w, ctx.Err())
		}), nil
	}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(h)
	go func() { _ = server.Serve(NewListener(listener)) }()
	body, send := io.Pipe()
	defer send.Close()
	response, err := http.Post("http://"+listener.Addr().String(), "", body)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answers := bufio.NewScanner(response.Body)
	for _, line := range []string{"one", "two"} {
		fmt.Fprintln(send, line)
		if !answers.Scan() || answers.Text() != "got "+line {
			t.Fatalf("%s: %q, %v", line, answers.Text(), answers.Err())
		}
	}
	if err := server.Close(); err != nil {
		t.Error(err)
	}
	if !answers.Scan() || answers.Text() != context.Canceled.Error() {
		t.Errorf("at the end: %q, %v", answers.Text(), answers.Err())
	}
}
