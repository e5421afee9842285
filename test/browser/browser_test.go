package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

const patience = 90 * time.Second

// tab is a browser tab that fails its test at the first step that goes wrong.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)); err != nil {
		t.Fatal(err)
	}
	return tab{t, ctx}
}

func run[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// leaving wraps an action that leads to another page. That page may arrive before the old one has
// answered, and the browser then reports the lost answer as an error, although the action ran.
func leaving(action chromedp.Action[chromedp.Void]) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := action(ctx, target)
		var refusal *cdproto.Error
		if errors.As(err, &refusal) && refusal.Message == "Inspected target navigated or closed" {
			return nil
		}
		return err
	})
}

// load runs an action that leads to another page, and checks what holds for every page.
func (b tab) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, leaving(action)); err != nil {
		b.t.Fatal(err)
	}
	b.holds("users' text stays text", `!document.querySelector("main img, main script, .injected")`)
	b.holds("every control has a name", `[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].every(e => e.ariaLabel || e.labels.length)`)
}

func (b tab) visit(url string) { b.t.Helper(); b.load(chromedp.Navigate(url)) }

// back returns to the page before. It cannot use load: a page that the browser has kept does not load again.
func (b tab) back() {
	b.t.Helper()
	left := run(b, chromedp.Location())
	run(b, leaving(chromedp.Evaluate[chromedp.Void](`history.back()`)))
	b.awaits(fmt.Sprintf(`location.href != %q && document.readyState == "complete"`, left))
}

// follow presses the first link or button whose text starts so.
func (b tab) follow(text string) {
	b.t.Helper()
	b.load(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
		`[...document.querySelectorAll("main a, main button")].find(e => e.textContent.trim().startsWith(%q)).dispatchEvent(new MouseEvent("click"))`, text)))
}

func (b tab) fill(name, value string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
		`{ const e = document.getElementsByName(%q)[0]; e.value = %q; for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true})) }`, name, value)))
}

func (b tab) holds(what, expression string) {
	b.t.Helper()
	if !run(b, chromedp.Evaluate[bool](expression)) {
		b.t.Fatalf("on %s it is not true that %s", run(b, chromedp.Location()), what)
	}
}

// awaits waits until an expression is true. It may fail meanwhile, as one page gives way to another.
func (b tab) awaits(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); holds {
			return
		}
	}
	b.holds(expression, expression)
}

// sees waits until the page is at rest and shows each text, or after "!" does not.
func (b tab) sees(texts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		shown := run(b, chromedp.Evaluate[string](`document.querySelector("[aria-busy]") ? "" : document.querySelector("main").innerText`))
		if shown == "" && time.Now().Before(deadline) {
			continue
		}
		for _, text := range texts {
			if text, absent := strings.CutPrefix(text, "!"); strings.Contains(shown, text) == absent {
				b.t.Fatalf("%q (absent: %v) on %s, which shows:\n%s", text, absent, run(b, chromedp.Location()), shown)
			}
		}
		return
	}
}

// inView checks that a text is on a phone's screen without scrolling.
func (b tab) inView(selector, text string) {
	b.t.Helper()
	b.holds(text+" is in view", fmt.Sprintf(`{ const e = document.querySelector(%q), r = e.getBoundingClientRect();
		e.textContent.includes(%q) && r.top >= 0 && r.bottom <= innerHeight && r.left >= 0 && r.right <= innerWidth }`, selector, text))
}

// looksRight checks that the page fits a narrow screen, and saves its pictures if asked to.
func (b tab) looksRight(name string) {
	b.t.Helper()
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", 390}, {"narrow-dark", "dark", 390}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		run(b, chromedp.EmulateViewport(look.width, 800))
		b.holds("the page does not scroll sideways", `document.documentElement.scrollWidth <= innerWidth`)
		dir := os.Getenv("KANON_SCREENSHOTS")
		if dir == "" {
			continue
		}
		scheme := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, scheme); err != nil {
			b.t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name+"-"+look.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
