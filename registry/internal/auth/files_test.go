package auth

import (
	"strings"
	"testing"
)

const (
	grantLine = `grants: [{who: [user:a], right: read, subjects: ["a*"]}]` + "\n"
	userLine  = "a:{SHA}hvfkN/qlp/zhXR3cuerq6jd2Z7g=\n"
)

func TestMistakesInTheAccessFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		grantLine + "---\n" + grantLine: `goes on after a line "---"`,
		"grant: []":                     "line 1: field grant is not one of grants and nodes",
		strings.Replace(grantLine, "subjects", "subject", 1): "field subject is not one of who,",
		strings.Replace(grantLine, "user:a", "user: a", 1):   "a space after its colon",
		strings.Replace(grantLine, "[user:a]", "user:a", 1):  "where a [list] belongs",
		strings.Replace(grantLine, "user:a", "user", 1):      `"user" must be`,
		strings.Replace(grantLine, "user:a", `"cert:"`, 1):   `"cert:" must be`,
		strings.Replace(grantLine, "user:a", `"user:*"`, 1):  "is no pattern",
		strings.Replace(grantLine, `"a*"`, "*", 1):           "needs quotes",
		strings.Replace(grantLine, "a*", "", 1):              "a subject is empty",
		strings.Replace(grantLine, "a*", ":.eu:a", 1):        "must not name a context",
		`nodes: ["cert:"]`: "must be a certificate",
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

func TestAnIssuerIsAURL(t *testing.T) {
	if _, err := New(Config{AccessFile: "access.yaml", Issuer: "login.example", Audience: "a"}); err == nil || !strings.Contains(err.Error(), "must be a URL") {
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
