package jsonata

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

func compile(expr string, settings map[string]string) (rules.Func, error) {
	return executor{}.Compile(&rules.Context{
		Rule:     contract.Rule{Name: "r", Type: "JSONATA", Kind: contract.Transform, Expr: expr},
		Contract: rules.Contract{Codec: datum.AnyJSON{}}, Settings: settings,
	})
}

const record = `{"big":9007199254740993,"exact":0.12345678901234567890,"list":[1,2],"n":3,"none":null,"s":"a b"}`

func TestResults(t *testing.T) {
	for expr, want := range map[string]string{
		`$`:       record,
		`missing`: record,
		`$merge([$sift($, function($v, $k) {$k != 'n'}), {'m': $.'n'}])`: `{"big":9007199254740993,"exact":0.12345678901234567890,"list":[1,2],"none":null,"s":"a b","m":3}`,
		`$ ~> |$|{'m': n}, ['n', 'list']|`:                               `{"big":9007199254740993,"exact":0.12345678901234567890,"none":null,"s":"a b","m":3}`,
		`{'n': none, 'gone': missing}`:                                   `{"n":null}`,
		`[1 / n, 1e-9 * n, 7 % n, -n]`:                                   `[0.3333333333333333,3.0000000000000004e-09,1,-3]`,
		`[big + 2, big - 1, -big, big > 9007199254740992]`:               `[9007199254740995,9007199254740992,-9007199254740993,true]`,
		`[$sum([1e-10, 1e-10]), $average(list)]`:                         `[2e-10,1.5]`,
		`[none = null, n = null, none != null, null in [none]]`:          `[true,false,false,true]`,
		`s ~> $substringBefore(' ') ~> $uppercase()`:                     `"A"`,
		`'see a.' & s & '/* no comment */' /* a comment */`:              `"see a.a b/* no comment */"`,
		`function($x)<n?:n>{$x}(n)`:                                      `3`,
		`$split(s, / |'/)`:                                               `["a","b"]`,
		`{'a': $lookup({'x': 1}, s), 'b': missing > 1, 'c': $not(nope)}`: `{}`,
		`$type(n) = 'string' and $length(n) > 1`:                         `false`,
		`$toMillis('2018-02-01T09:42:13.123+0000')`:                      `1517478133123`,
		`$fromMillis(1517478133123, '[Y0001]-[M01]-[D01] [H01]:[m01]')`:  `"2018-02-01 09:42"`,
		`($f := function($n) {$n = 0 ? 0 : $n + $f($n - 1)}; $f(100))`:   `5050`,
	} {
		run, err := compile(expr, nil)
		if err != nil {
			t.Errorf("%s: %v", expr, err)
			continue
		}
		// The library's ~> would change the tree in the first run.
		for range 2 {
			if got, err := run(t.Context(), []byte(record)); err != nil || string(got) != want {
				t.Errorf("%s gives %s, %v; want %s", expr, got, err, want)
			}
		}
	}
}

// In parentheses, an expression is not taken for a patch.
func TestPatchesGiveWhatTheLibraryGives(t *testing.T) {
	const record = `{"a":1,"a":[1],"b":[],"c":null,"d":{"e":[[2]]},"f":[[1,2],[3]]}`
	for _, update := range []string{`{}`, `{'x': a, 'y': $.b, 'z': c}`, `{'a': d, 'd': a, 'c': nothing, 'g': f}`, `{'x': d.e, 'a': 2 * 2}`, `{'k' & 1: a}`} {
		for _, form := range []string{
			`$merge([$, %s])`, `$merge([$sift($, function($v, $k) {$k != 'a' and $k != 'c'}), %s])`,
			`$ ~> |$|%s|`, `$ ~> |$|%s, 'a'|`, `$ ~> |$|%s, ['a', 'x']|`,
		} {
			expr := fmt.Sprintf(form, update)
			if p, err := parse(expr); err != nil || p.patch == nil {
				t.Fatalf("%s is no patch: %v", expr, err)
			}
			var results [2]any
			for i, text := range []string{expr, "(" + expr + ")"} {
				run, _ := compile(text, nil)
				out, err := run(t.Context(), []byte(record))
				if err = errors.Join(err, json.Unmarshal(out, &results[i])); err != nil {
					t.Fatalf("%s: %v", text, err)
				}
			}
			if !reflect.DeepEqual(results[0], results[1]) {
				t.Errorf("%s gives %v as a patch, and %v otherwise", expr, results[0], results[1])
			}
		}
	}
}

func TestWhatCannotRunIsAnError(t *testing.T) {
	doubling := "($a := [1];" + strings.Repeat("$a := [[$a], [$a]];", 60) + "$string($a))"
	for expr, want := range map[string]string{
		`n ?? 1`:                                 "does not compile",
		`function($x)<n~>{1}`:                    "signature",
		`list.%.n`:                               "does not compile",
		`list#$i.$i`:                             "@ and # are not supported",
		`$formatInteger(n, 'w')`:                 "$formatInteger is not supported",
		`$eval('1')`:                             "$eval is not supported",
		`$toMillis('13:45', '[H]:[m]')`:          "picture is not supported",
		`$now('[Yw]')`:                           "marker that is not supported",
		`$formatNumber(0, '0.0e0')`:              "cannot give an exponent",
		`null`:                                   "gave null",
		`{'f': $sum}`:                            "holds a function",
		`$length(list)`:                          "argument 1 of $length has the wrong type",
		`s + 1`:                                  "must be numbers",
		`n / 0`:                                  "not a number",
		`($f := function($x) {$f($x)}; $f(1))`:   "jsonata.max.depth",
		`[1..1000000000]`:                        "jsonata.cost.limit",
		`[1..999].[1..999].[1..999]`:             "jsonata.cost.limit",
		`$pad(s, 1e12)`:                          "jsonata.cost.limit",
		`s.$pad(1e12)`:                           "jsonata.cost.limit",
		`$join([1..9999].('a'), $pad(s, 99999))`: "jsonata.cost.limit",
		`s` + strings.Repeat(".($ & $)", 60):     "jsonata.cost.limit",
		doubling:                                 "jsonata.cost.limit",
	} {
		run, err := compile(expr, map[string]string{"jsonata.cost.limit": "1000000"})
		if err == nil {
			_, err = run(t.Context(), []byte(record))
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "a b") {
			t.Errorf("%.60s gives %v; want %q, and no value of the record", expr, err, want)
		}
	}
}

func TestTimeLimitAndCancellation(t *testing.T) {
	const endless = `$count([1..9999].([1..9999][$ < 0]))`
	run, _ := compile(endless, map[string]string{"jsonata.timeout.ms": "1", "jsonata.cost.limit": "2000000000"})
	if _, err := run(t.Context(), []byte(record)); err == nil || !strings.Contains(err.Error(), "jsonata.timeout.ms") {
		t.Errorf("got %v; want the time limit", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	run, _ = compile(endless, nil)
	if _, err := run(ctx, []byte(record)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v; want the context's error", err)
	}
}

func TestConcurrentRecordsDoNotMix(t *testing.T) {
	run, _ := compile(`s.$uppercase()`, nil)
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for range 500 {
				got, err := run(t.Context(), fmt.Appendf(nil, `{"s":"w%d"}`, worker))
				if want := fmt.Sprintf(`"W%d"`, worker); err != nil || string(got) != want {
					t.Errorf("got %s, %v; want %s", got, err, want)
					return
				}
			}
		})
	}
	group.Wait()
}

func FuzzRule(f *testing.F) {
	f.Add(`$ ~> |$|{'m': n * 2}, ['n']|`, record)
	f.Add(`$.'s'.$pad(9) & $string(list^(>$))`, `{"s":"\u00e9","list":[1e400]}`)
	f.Fuzz(func(t *testing.T, expr, text string) {
		run, err := compile(expr, map[string]string{"jsonata.cost.limit": "100000"})
		if err != nil {
			return
		}
		if out, err := run(t.Context(), []byte(text)); err == nil && (datum.AnyJSON{}).Validate(out) != nil {
			t.Errorf("the result %q is not JSON", out)
		}
	})
}
