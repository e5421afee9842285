package auth

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/tg123/go-htpasswd"
)

// passwords is an htpasswd file.
type passwords struct {
	hashes map[string]htpasswd.EncodedPasswd
	// decoy is checked for an unknown user, who then takes as long as a known one.
	decoy htpasswd.EncodedPasswd
}

// hashing bounds the processors that guessing at passwords can keep busy.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// maxPasswordBytes matters because SHA-crypt takes time quadratic in the length.
const maxPasswordBytes = 1024

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

var hashFormats = []htpasswd.PasswdParser{htpasswd.AcceptBcrypt, htpasswd.AcceptCryptSha, htpasswd.AcceptMd5, htpasswd.AcceptSha}

// parsePasswords never quotes a line in its error.
func parsePasswords(text string) (*passwords, error) {
	p := &passwords{hashes: map[string]htpasswd.EncodedPasswd{}}
	for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		// Apache and nginx allow a comment after a second colon.
		user, rest, _ := strings.Cut(line, ":")
		encoded, _, _ := strings.Cut(rest, ":")
		if p.hashes[user] != nil {
			return nil, fmt.Errorf("line %d gives the user %q a second password", i+1, user)
		}
		for _, parse := range hashFormats {
			if hash, err := parse(encoded); err == nil && hash != nil {
				p.hashes[user], p.decoy = hash, hash
			}
		}
		if p.hashes[user] == nil {
			return nil, fmt.Errorf("line %d is not a user, a colon and a bcrypt, SHA or MD5 hash", i+1)
		}
	}
	return p, nil
}

func (p *passwords) verify(ctx context.Context, user, password string) error {
	if p.decoy == nil {
		return errors.New("this registry takes no passwords")
	}
	if len(password) > maxPasswordBytes {
		return fmt.Errorf("the password is longer than %d bytes", maxPasswordBytes)
	}
	select {
	case hashing <- struct{}{}:
		defer func() { <-hashing }()
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
	hash, known := p.hashes[user]
	if !known {
		hash = p.decoy
	}
	if !hash.MatchesPassword(password) || !known {
		return errors.New("the user name or the password is wrong")
	}
	return nil
}
