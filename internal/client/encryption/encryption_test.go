package encryption

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/rules"
	"github.com/kanon/kanon/serde/rules/kms"
	"github.com/kanon/kanon/serde/rules/kms/localkms"
)

// memory is a key registry on the test's clock. The real one is tested with
// these executors in registry/server.
type memory struct {
	mu       sync.Mutex
	set      *keyset.Set
	requests int
	away     bool
}

func newMemory() *memory { return &memory{set: keyset.NewSet()} }

func answer[T any](m *memory, code int, run func() (T, bool)) (result T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	if m.away {
		return result, Classify(http.StatusServiceUnavailable, 50301, errors.New("away"))
	}
	result, ok := run()
	if !ok {
		err = Classify(code/100, code, fmt.Errorf("error %d", code))
	}
	return result, err
}

func (m *memory) KEK(_ context.Context, name string, _ bool) (keyset.KEK, error) {
	return answer(m, keyset.CodeNotFound, func() (keyset.KEK, bool) { return m.set.KEK(name) })
}

func (m *memory) DEK(_ context.Context, id keyset.DEKID, _ bool) (keyset.DEK, error) {
	return answer(m, keyset.CodeNotFound, func() (keyset.DEK, bool) {
		if id.Version == keyset.Latest {
			id.Version = len(m.set.Versions(id))
		}
		return m.set.DEK(id)
	})
}

func (m *memory) CreateKEK(_ context.Context, kek keyset.KEK) (keyset.KEK, error) {
	return answer(m, keyset.CodeExists, func() (keyset.KEK, bool) {
		_, exists := m.set.KEK(kek.Name)
		return kek, !exists && m.set.Apply(kek.Record()) == nil
	})
}

func (m *memory) CreateDEK(_ context.Context, dek keyset.DEK) (keyset.DEK, error) {
	dek.Timestamp = time.Now().UnixMilli()
	return answer(m, keyset.CodeExists, func() (keyset.DEK, bool) {
		_, exists := m.set.DEK(dek.DEKID)
		return dek, !exists && m.set.Apply(dek.Record()) == nil
	})
}

// ruleContext takes changes as both parameters of the rule and settings.
func ruleContext(mode rules.Mode, changes map[string]string) *rules.Context {
	values := map[string]string{
		keyset.ParamKEKName: "orders", keyset.ParamKMSType: "local-kms", keyset.ParamKMSKeyID: "main",
		"rule.executors._default_.param.secret": "right",
	}
	maps.Copy(values, changes)
	return &rules.Context{Rule: contract.Rule{Name: "seal", Type: keyset.PayloadRule, Params: values}, Mode: mode, Subject: "orders-value", Settings: values}
}

func ring(t testing.TB, source Source, mode rules.Mode, changes map[string]string) *keyring {
	t.Helper()
	r, err := newKeyring(ruleContext(mode, changes), source, []kms.Driver{localkms.Driver{}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func run(t testing.TB, r *keyring, input []byte) []byte {
	t.Helper()
	output, err := r.payload(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

var plain = []byte("4 Rue Émile")

func TestAlgorithms(t *testing.T) {
	for algorithm, overhead := range map[string]int{"": 28, "AES128_GCM": 28, "AES256_SIV": 16} {
		source, params := newMemory(), map[string]string{keyset.ParamAlgorithm: algorithm}
		writer, reader := ring(t, source, rules.Write, params), ring(t, source, rules.Read, params)
		sealed := run(t, writer, plain)
		if got := run(t, reader, sealed); !bytes.Equal(got, plain) || len(sealed) != len(plain)+overhead {
			t.Errorf("%s: %x reads as %q", algorithm, sealed, got)
		}
		if same := bytes.Equal(run(t, writer, plain), sealed); same != (algorithm == "AES256_SIV") {
			t.Errorf("%s: deterministic is %v", algorithm, same)
		}
		if got := run(t, reader, run(t, writer, nil)); got == nil || len(got) > 0 {
			t.Errorf("%s: an empty value reads as %#v", algorithm, got)
		}
		sealed[len(sealed)-1] ^= 1
		if _, err := reader.payload(t.Context(), sealed); err == nil || errors.Is(err, serde.ErrUnavailable) {
			t.Errorf("%s: a changed value gave %v", algorithm, err)
		}
	}
}

func TestWarmKeysCostNoRequestAndOneAllocation(t *testing.T) {
	source := newMemory()
	writer, reader := ring(t, source, rules.Write, nil), ring(t, source, rules.Read, nil)
	sealed := run(t, writer, plain)
	run(t, reader, sealed)
	before, ctx := source.requests, t.Context()
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = writer.payload(ctx, plain)
		_, _ = reader.payload(ctx, sealed)
	})
	if source.requests != before || allocations > 2 {
		t.Errorf("%d requests, and %v allocations for both ways", source.requests-before, allocations)
	}
}

func TestConcurrentFirstUseMakesOneKey(t *testing.T) {
	source := newMemory()
	sealed := make([][]byte, 32)
	var writers sync.WaitGroup
	for program := range 4 {
		writer := ring(t, source, rules.Write, nil)
		for i := range 8 {
			writers.Go(func() { sealed[program*8+i], _ = writer.payload(t.Context(), plain) })
		}
	}
	writers.Wait()
	if keks, deks := source.set.Counts(); keks != 1 || deks != 1 || source.requests > 4*6 {
		t.Errorf("%d KEKs and %d data keys after %d requests", keks, deks, source.requests)
	}
	reader := ring(t, source, rules.Read, nil)
	for _, value := range sealed {
		run(t, reader, value)
	}
}

func TestRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, params := newMemory(), map[string]string{keyset.ParamExpiryDays: "2"}
		writer, reader := ring(t, source, rules.Write, params), ring(t, source, rules.Read, params)
		var written [][]byte
		for _, step := range []struct {
			wait    time.Duration
			away    bool
			version byte
		}{{0, false, 1}, {47 * time.Hour, false, 1}, {time.Hour, false, 2}, {48 * time.Hour, true, 2}, {retryAfter, false, 3}} {
			time.Sleep(step.wait)
			source.away = step.away
			sealed := run(t, writer, plain)
			if !bytes.HasPrefix(sealed, []byte{0, 0, 0, 0, step.version}) {
				t.Errorf("%+v: the value starts with %x", step, sealed[:5])
			}
			written = append(written, sealed)
		}
		for _, sealed := range written {
			run(t, reader, sealed)
		}
	})
}

func TestARefusalIsRememberedBrieflyAndAnOutageNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := newMemory()
		sealed := run(t, ring(t, source, rules.Write, nil), plain)
		reader := ring(t, source, rules.Read, map[string]string{"rule.executors.seal.param.secret": "wrong"})
		for _, step := range []struct {
			wait     time.Duration
			away     bool
			want     error
			requests int
		}{{0, true, serde.ErrUnavailable, 1}, {0, false, serde.ErrUnauthorized, 2}, {time.Second, false, serde.ErrUnauthorized, 0}, {time.Second, false, serde.ErrUnauthorized, 2}} {
			time.Sleep(step.wait)
			source.away, source.requests = step.away, 0
			if _, err := reader.payload(t.Context(), sealed); !errors.Is(err, step.want) || source.requests != step.requests {
				t.Errorf("%+v: got %v after %d requests", step, err, source.requests)
			}
		}
	})
}

func TestCacheExpiryEndsTheUseOfADeletedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := newMemory()
		sealed := run(t, ring(t, source, rules.Write, nil), plain)
		reader := ring(t, source, rules.Read, map[string]string{"cache.expiry.secs": "60"})
		run(t, reader, sealed)
		source.set = keyset.NewSet()
		run(t, reader, sealed)
		time.Sleep(time.Minute)
		if _, err := reader.payload(t.Context(), sealed); !errors.Is(err, errNoKey) {
			t.Errorf("got %v", err)
		}
		if keks, _ := source.set.Counts(); keks > 0 {
			t.Error("a reader created a key")
		}
	})
}

func TestPassThrough(t *testing.T) {
	source := newMemory()
	sealed, err := ring(t, source, rules.Write, nil).text(t.Context(), "secret")
	if err != nil {
		t.Fatal(err)
	}
	reader := ring(t, source, rules.Read, map[string]string{"encrypt.nonshared.kek.passthrough": "true"})
	if got, err := reader.text(t.Context(), sealed); got != sealed || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// regional works only with the key ID "west".
type regional struct{ localkms.Driver }

func (r regional) Wrap(ctx context.Context, key kms.Key, plain []byte) ([]byte, error) {
	if key.ID != "west" || key.Settings["ssl.keystore.location"] != "" {
		return nil, errors.New("it is down")
	}
	return r.Driver.Wrap(ctx, key, plain)
}

func TestAlternateKeyIDs(t *testing.T) {
	wrapper := Wrapper{Drivers: []kms.Driver{regional{}}, Settings: map[string]string{"secret": "s", keyset.AlternateKeyIDs: "north"}}
	kek := keyset.KEK{KMSType: "local-kms", KMSKeyID: "east"}
	if _, err := wrapper.Wrap(t.Context(), kek, plain); !strings.Contains(fmt.Sprint(err), "east: it is down") || !strings.Contains(fmt.Sprint(err), "north: it is down") {
		t.Errorf("got %v", err)
	}
	kek.KMSProps = map[string]string{keyset.AlternateKeyIDs: "south, west", "ssl.keystore.location": "named-by-the-registry"}
	if _, err := wrapper.Wrap(t.Context(), kek, plain); err != nil {
		t.Error(err)
	}
}

func TestRulesThatCannotRun(t *testing.T) {
	source := newMemory()
	run(t, ring(t, source, rules.Write, nil), plain)
	for want, changes := range map[string]map[string]string{
		"encrypt.kek.name":             {keyset.ParamKEKName: "9"},
		`not "ROT13"`:                  {keyset.ParamAlgorithm: "ROT13"},
		`number of days, not "-1"`:     {keyset.ParamExpiryDays: "-1"},
		`the rule names "other"`:       {keyset.ParamKMSKeyID: "other"},
		`the rule names "hcvault"`:     {keyset.ParamKMSType: "hcvault"},
		"to create it":                 {keyset.ParamKEKName: "new", keyset.ParamKMSType: ""},
		`no driver for the KMS type "`: {keyset.ParamKEKName: "vault", keyset.ParamKMSType: "hcvault"},
	} {
		write, err := Executors(source, localkms.Driver{})[1].Compile(ruleContext(rules.Write, changes))
		if err == nil {
			_, err = write(t.Context(), plain)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v: got %v, want %q", changes, err, want)
		}
	}
}

func FuzzDecrypt(f *testing.F) {
	source, params := newMemory(), map[string]string{keyset.ParamExpiryDays: "1"}
	sealed, err := ring(f, source, rules.Write, params).text(f.Context(), "secret")
	if err != nil {
		f.Fatal(err)
	}
	reader := ring(f, source, rules.Read, params)
	for _, seed := range []string{sealed, "", "AAAA", "AP////8=", sealed[:12]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if got, err := reader.text(t.Context(), value); err == nil && got != "secret" {
			t.Errorf("%q decrypts to %q", value, got)
		}
	})
}
