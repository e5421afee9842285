// Package terminal writes for people: tables, diffs and progress, in colour
// where that is welcome. No text from outside reaches a terminal as a control
// sequence.
package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Style is a way to set text apart.
type Style string

// The styles, as the parameters of ANSI's graphic rendition.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Styled is an argument of Printf that is shown in a style.
type Styled struct {
	style Style
	text  string
}

// Of returns text in the style.
func (s Style) Of(text string) Styled { return Styled{s, text} }

// Printer writes to one stream and remembers the first failure.
type Printer struct {
	w      io.Writer
	colour bool
	// width is a terminal's, and 0 for any other stream.
	width int
	err   error
}

// New returns a printer that uses colour if w is a terminal and NO_COLOR is not set.
func New(w io.Writer) *Printer {
	p := &Printer{w: w, colour: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
	if file, ok := w.(*os.File); ok {
		p.width, _, _ = term.GetSize(int(file.Fd())) // It fails for all but a terminal.
	}
	return p
}

// IsTerminal reports whether w is a terminal that takes control sequences.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// Err returns the first error that writing met.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, text)
	}
}

// Printf formats like fmt.Printf, with control characters in the arguments escaped.
func (p *Printer) Printf(format string, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		shown[i] = argument{arg, p.colour}
	}
	p.write(fmt.Sprintf(format, shown...))
}

// argument formats a value of Printf.
type argument struct {
	value  any
	colour bool
}

func (a argument) Format(state fmt.State, verb rune) {
	value, style := a.value, Plain
	if styled, ok := value.(Styled); ok {
		value, style = styled.text, styled.style
	}
	text := Escape(fmt.Sprintf(fmt.FormatString(state, verb), value))
	if a.colour && style != Plain {
		text = "\x1b[" + string(style) + "m" + text + "\x1b[0m"
	}
	fmt.Fprint(state, text)
}

// Text writes lines, such as a schema, keeping their breaks and tabs.
func (p *Printer) Text(text string) {
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		for i, cell := range cells {
			cells[i] = Escape(cell)
		}
		p.write(strings.Join(cells, "\t") + "\n")
	}
}

// Wrap breaks a sentence at spaces into lines that fit a terminal behind a margin.
// On any other stream it stays whole, so that it can be searched for.
func (p *Printer) Wrap(text string, margin int) []string {
	if p.width <= margin {
		return []string{text}
	}
	words := strings.Split(text, " ")
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; margin+utf8.RuneCountInString(*last+word) < p.width {
			*last += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Table writes rows in columns under a header.
func (p *Printer) Table(header []string, rows [][]string) {
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		for _, cell := range row {
			fmt.Fprint(columns, Escape(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	style := Bold
	for line := range strings.Lines(aligned.String()) {
		p.Printf("%s\n", style.Of(strings.TrimRight(line, " \n")))
		style = Plain
	}
}

// JSON writes a value as indented JSON.
func (p *Printer) JSON(value any) {
	encoder := json.NewEncoder(p.w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if p.err == nil {
		p.err = encoder.Encode(value)
	}
}

// Escape spells out, as Go would, the characters of text that could move the
// cursor, start a line or reorder what is shown.
func Escape(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == utf8.RuneError && size == 1 {
			escaped.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

// Count words an amount, as in "1 record" and "12,000 records".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number groups the digits of n in threes.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
