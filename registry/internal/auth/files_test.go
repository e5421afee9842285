package auth

import (
	"crypto/sha1"
	"encoding/base64"
	"log/slog"
	"strings"
	"testing"

	"github.com/kanon/kanon/internal/testkit/issuertest"
	"github.com/kanon/kanon/registry"
	"golang.org/x/crypto/bcrypt"
)

const (
	grantLine = `grants: [{who: [user:a], right: read, subjects: ["a*"]}]` + "\n"
	userLine  = "a:{SHA}hvfkN/qlp/zhXR3cuerq6jd2Z7g=\n"
)

func TestMistakesInTheAccessFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		grantLine + "---\n" + grantLine: `goes on after a line "---"`,
		"grant: []":                     "line 1: field grant is not one of grants, groups and nodes",
		strings.Replace(grantLine, "subjects", "subject", 1): "field subject is not one of who,",
		strings.Replace(grantLine, "user:a", "user: a", 1):   "a space after its colon",
		strings.Replace(grantLine, "[user:a]", "user:a", 1):  "where a [list] belongs",
		strings.Replace(grantLine, "user:a", "user", 1):      `"user" must be`,
		strings.Replace(grantLine, "user:a", `"cert:"`, 1):   `"cert:" must be`,
		strings.Replace(grantLine, "user:a", `"user:*"`, 1):  "is no pattern",
		strings.Replace(grantLine, `"a*"`, "*", 1):           "needs quotes",
		strings.Replace(grantLine, "a*", "", 1):              "a subject is empty",
		strings.Replace(grantLine, "a*", ":.eu:a", 1):        "must not name a context",
		`groups: {a: [alice]}`:                               `group "a": "alice" must be`,
		`groups: [a]`:                                        "where groups belong",
		`groups: {a: ["user@ci:x"]}`:                         "must be",
		`nodes: ["cert:"]`:                                   "must be a certificate",
	} {
		if _, err := parseRights(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if r, err := parseRights("---\n" + grantLine + "---\n"); err != nil || len(r.Grants) != 1 {
		t.Errorf("one document between markers gave %v", err)
	}
}

func TestAUserHasOnePassword(t *testing.T) {
	if _, err := parsePasswords(userLine + "\n" + userLine); err == nil || !strings.Contains(err.Error(), "line 3") {
		t.Errorf("got %v, want an error for line 3", err)
	}
}

func TestACommentMayFollowTheHash(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	if err != nil {
		t.Fatal(err)
	}
	digest := sha1.Sum([]byte("right"))
	p, err := parsePasswords("a:" + string(hash) + ":Alice: ops\nb:{SHA}" + base64.StdEncoding.EncodeToString(digest[:]) + ":\n")
	if err != nil {
		t.Fatal(err)
	}
	for _, user := range []string{"a", "b"} {
		if err := p.verify(t.Context(), user, "right"); err != nil || p.verify(t.Context(), user, "wrong") == nil {
			t.Errorf("%s: %v", user, err)
		}
	}
}

func TestKeysAreFetchedAgainAfterTheirLifetime(t *testing.T) {
	source := issuertest.Start(t)
	all, err := newIssuers([]Issuer{{URL: source.URL, Audience: issuertest.Audience}}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	token := source.Token(t, map[string]any{"sub": "job"})
	accepted, err := all.verify(t.Context(), token)
	if err != nil {
		t.Fatal(err)
	}
	source.Rotate(t)
	keys := all[0].keys.latest.Load()
	keys.renewAt = keys.renewAt.Add(-keyLifetime)
	if accepted.current() {
		t.Error("the token needs no new check")
	}
	if _, err := all.verify(t.Context(), token); err == nil {
		t.Error("the withdrawn key is still trusted")
	}
}

func TestAConsumerGroupIsKeptForThoseWhoAreGrantedIt(t *testing.T) {
	r, err := parseRights(`grants: [{who: [user:a], right: read, consumerGroups: ["a-*"]}, {who: [user:b], right: admin, topics: ["*"]}]`)
	if err != nil {
		t.Fatal(err)
	}
	a := new(Authority)
	a.current.Store(&files{rights: r})
	for _, c := range []struct {
		who, group string
		right      registry.Right
		want       bool
	}{{"user:a", "a-1", registry.Read, true}, {"user:a", "a-1", registry.Admin, false}, {"user:b", "a-1", registry.Read, false}, {"user:b", "b-1", registry.Read, true}} {
		if got := a.AllowsGroup(r.principal(c.who), c.right, c.group); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnIssuerIsAURL(t *testing.T) {
	if _, err := New(Config{AccessFile: "access.yaml", Issuers: []Issuer{{URL: "login.example", Audience: "a"}}}); err == nil || !strings.Contains(err.Error(), "must be a URL") {
		t.Errorf("got %v", err)
	}
}

func FuzzAccessFile(f *testing.F) {
	f.Add(grantLine)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRights(text); err == nil && r.principal(certPrefix).HasRights() != r.principal(userPrefix).HasRights() {
			t.Error("a grant names an empty name")
		}
	})
}

func FuzzPasswordFile(f *testing.F) {
	f.Add(userLine)
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parsePasswords(text); err == nil && (p.decoy == nil) != (len(p.hashes) == 0) {
			t.Error("a file with users has no decoy")
		}
	})
}
