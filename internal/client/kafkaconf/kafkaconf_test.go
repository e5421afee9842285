package kafkaconf

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kanon/kanon/internal/testkit/certtest"
)

type props = map[string]string

const secret = "hunter2"

func TestReadFile(t *testing.T) {
	text := "# comment\n\na = 1 \nb:${a}\nsasl.jaas.config=Module required \\\n    username=\"é\";\n"
	want := props{"a": "1", "b": "${a}", "sasl.jaas.config": `Module required username="é";`}
	for name, saved := range map[string]string{"plain": text, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if got, err := ReadFile(certtest.File(t, []byte(saved))); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	_, err := ReadFile(certtest.File(t, []byte("a=1\npassword="+secret+`\uZZ`)))
	if err == nil || !strings.Contains(err.Error(), "Line 2") || strings.Contains(err.Error(), secret) {
		t.Errorf("a bad escape gave %v", err)
	}
}

func clientFrom(t *testing.T, p props) (*kgo.Client, []string) {
	t.Helper()
	opts, unused, err := Options(p)
	if err != nil {
		t.Fatal(err)
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client, unused
}

func TestOptions(t *testing.T) {
	client, unused := clientFrom(t, props{
		"bootstrap.servers": "PLAINTEXT://127.0.0.1:1, 127.0.0.1:2,", "client.id": "mine",
		"request.timeout.ms": "30000", "connections.max.idle.ms": "-1", "metadata.max.age.ms": "1",
		"linger.ms": "5", "ssl.truststore.location": "unread without SSL",
	})
	got := fmt.Sprint(client.OptValue(kgo.SeedBrokers), client.OptValue(kgo.RequestTimeoutOverhead), client.OptValue(kgo.ConnIdleTimeout))
	if want := fmt.Sprint([]string{"127.0.0.1:1", "127.0.0.1:2"}, 30*time.Second, 15*time.Minute); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if id := client.OptValue(kgo.ClientID); id != "mine" {
		t.Errorf("the client ID is %v", id)
	}
	if want := []string{"linger.ms", "ssl.truststore.location"}; !slices.Equal(unused, want) {
		t.Errorf("unused: %q, want %q", unused, want)
	}
}

func withSASL(mechanism string, p props) props {
	p["security.protocol"], p["sasl.mechanism"] = "sasl_plaintext", mechanism
	return p
}

func mechanismFrom(t *testing.T, p props) sasl.Mechanism {
	t.Helper()
	client, unused := clientFrom(t, p)
	if len(unused) > 0 {
		t.Errorf("unused: %q", unused)
	}
	return client.OptValue(kgo.SASL).([]sasl.Mechanism)[0]
}

func TestSASL(t *testing.T) {
	for _, c := range []struct {
		props       props
		name, first string
	}{
		{withSASL("PLAIN", props{"sasl.jaas.config": `a.b.PlainLoginModule required username="u" password="p\"; \\w";`}), "PLAIN", "\x00u\x00p\"; \\w"},
		{withSASL("PLAIN", props{"sasl.jaas.config": `M Required username = u password='a"b'`}), "PLAIN", "\x00u\x00a\"b"},
		{props{"security.protocol": "SASL_SSL", "sasl.mechanisms": "plain", "sasl.username": "u", "sasl.password": "p"}, "PLAIN", "\x00u\x00p"},
		{withSASL("SCRAM-SHA-256", props{"sasl.username": "u", "sasl.password": "p"}), "SCRAM-SHA-256", "n,,n=u,r="},
		{withSASL("SCRAM-SHA-512", props{"sasl.username": "u", "sasl.password": "p"}), "SCRAM-SHA-512", "n,,n=u,r="},
		{
			withSASL("OAUTHBEARER", props{"sasl.oauthbearer.token.endpoint.url": "file://" + certtest.File(t, []byte("tok\n"))}),
			"OAUTHBEARER", "n,,\x01auth=Bearer tok\x01\x01",
		},
	} {
		mechanism := mechanismFrom(t, c.props)
		_, first, err := mechanism.Authenticate(t.Context(), "")
		if err != nil || mechanism.Name() != c.name || !strings.HasPrefix(string(first), c.first) {
			t.Errorf("%q: %s sends %q, %v", c.props, mechanism.Name(), first, err)
		}
	}
}

func TestClientCredentials(t *testing.T) {
	var granted atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, password, _ := r.BasicAuth()
		if id != "kanon" || password != secret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka" {
			http.Error(w, "refused "+r.Form.Encode(), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, granted.Add(1))
	}))
	defer issuer.Close()
	login := func(id string) sasl.Mechanism {
		return mechanismFrom(t, withSASL("OAUTHBEARER", props{
			"sasl.oauthbearer.token.endpoint.url": issuer.URL,
			"sasl.jaas.config":                    `M required clientId="` + id + `" clientSecret="` + secret + `" scope="kafka" extension_cluster="c1";`,
		}))
	}

	mechanism := login("kanon")
	for range 2 {
		_, first, err := mechanism.Authenticate(t.Context(), "")
		if want := "n,,\x01auth=Bearer t1\x01cluster=c1\x01\x01"; err != nil || string(first) != want {
			t.Errorf("sent %q, %v; want %q", first, err, want)
		}
	}
	_, _, err := login("stranger").Authenticate(t.Context(), "")
	if err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), secret) {
		t.Errorf("a refused grant gave %v", err)
	}
}

func TestATokenWithoutALifetimeIsKeptUntilItIsRefused(t *testing.T) {
	var granted atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d"}`, granted.Add(1))
	}))
	defer issuer.Close()
	mechanism := mechanismFrom(t, withSASL("OAUTHBEARER", props{
		"sasl.oauthbearer.token.endpoint.url": issuer.URL, "sasl.oauthbearer.client.id": "kanon", "sasl.oauthbearer.client.secret": secret,
	}))
	const accepted, challenged, errorCode = "", `{"status":"invalid_token"}`, "no challenge"
	for i, login := range []struct{ token, answer string }{
		{"t1", accepted}, {"t1", challenged}, {"t2", accepted}, {"t2", errorCode}, {"t3", accepted}, {"t3", accepted},
	} {
		session, first, err := mechanism.Authenticate(t.Context(), "")
		if err == nil && login.answer != errorCode {
			_, _, err = session.Challenge([]byte(login.answer))
		}
		if err != nil || !strings.Contains(string(first), "Bearer "+login.token) {
			t.Fatalf("login %d sent %q, %v; want %s", i+1, first, err, login.token)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for want, p := range map[string]props{
		"security.protocol must be":    {"security.protocol": "TLS"},
		"request.timeout.ms must be":   {"request.timeout.ms": "30s"},
		`or OAUTHBEARER, not "GSSAPI"`: withSASL("GSSAPI", props{}),
		"needs a username":             withSASL("PLAIN", props{"sasl.password": secret}),
		"from character 24":            withSASL("PLAIN", props{"sasl.jaas.config": `M required username="u" password="` + secret}),
		"needs a URL":                  withSASL("OAUTHBEARER", props{}),
		"needs clientId":               withSASL("OAUTHBEARER", props{"sasl.oauthbearer.token.endpoint.url": "https://127.0.0.1:1"}),
	} {
		if _, _, err := Options(p); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzJAAS(f *testing.F) {
	f.Add("user", `pa"ss\ ;`)
	f.Fuzz(func(t *testing.T, noise, password string) {
		_, _ = ParseJAAS(noise) // It must only not panic.
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password)
		if options, err := ParseJAAS(`M required password="` + quoted + `";`); err != nil || options["password"] != password {
			t.Errorf("%q was read as %q, %v", password, options["password"], err)
		}
	})
}
