package oauthtoken

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"
)

func TestTheLifeOfAToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var grants int
		var outage error
		cache := NewCache(func() (*oauth2.Token, error) {
			grants++
			return &oauth2.Token{AccessToken: strconv.Itoa(grants), Expiry: time.Now().Add(5 * time.Minute)}, outage
		})
		after := func(wait time.Duration, want string) {
			t.Helper()
			time.Sleep(wait)
			if token, err := cache.Token(); err != nil || token.AccessToken != want {
				t.Fatalf("got %+v, %v; want token %s", token, err, want)
			}
		}
		after(0, "1")
		after(4*time.Minute-time.Second, "1")
		after(time.Second, "2")
		cache.Discard("1")
		after(0, "2")
		cache.Discard("2")
		after(0, "3")

		outage = errors.New("the issuer is away")
		after(4*time.Minute, "3")
		after(time.Second, "3")
		time.Sleep(time.Minute)
		if _, err := cache.Token(); !errors.Is(err, outage) || grants != 5 {
			t.Errorf("an expired token gave %v after %d requests, want the outage after 5", err, grants)
		}
	})
}
