package terminal

import (
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	for name, c := range map[string]struct {
		colour bool
		print  func(*Printer)
		want   string
	}{
		"arguments are escaped, the format is not": {
			print: func(p *Printer) { p.Printf("%s|%3d|%v\n", "a\x1b[2J\n\u202eé\xff", 7, Red.Of("x\r")) },
			want:  `a\x1b[2J\n\u202eé\xff|  7|x\r` + "\n",
		},
		"colour leaves padding as it is": {
			colour: true,
			print:  func(p *Printer) { p.Printf("%-4s|", Red.Of("ab")) },
			want:   "\x1b[31mab  \x1b[0m|",
		},
		"a cell cannot start a column or a row": {
			print: func(p *Printer) { p.Table([]string{"A", "B"}, [][]string{{"x\ty\n", "é"}, {"z", ""}}) },
			want:  "A       B\nx\\ty\\n  é\nz\n",
		},
		"text keeps its lines and tabs": {
			print: func(p *Printer) { p.Text("a\r\n\tb\x07") },
			want:  "a\n\tb\\a\n",
		},
		"a diff ignores line endings": {
			print: func(p *Printer) { p.Diff(" ", "1\r\n2\r\n3\r\n4\r\n", "1\n2\n3\n::four") },
			want:  " │   2\n │   3\n │ - 4\n │ + ::four\n",
		},
		"wrapping": {
			print: func(p *Printer) {
				whole := p.Wrap("one two three", 2)
				p.width = 9
				p.Printf("%q %q", whole, p.Wrap("one two three", 2))
			},
			want: `["one two three"] ["one two" "three"]`,
		},
		"numbers": {
			print: func(p *Printer) { p.Printf("%s %s %s", Count(1, "ID"), Count(1234567, "ID"), Number(-100)) },
			want:  "1 ID 1,234,567 IDs -100",
		},
	} {
		var got strings.Builder
		printer := New(&got)
		printer.colour = printer.colour || c.colour
		if c.print(printer); got.String() != c.want {
			t.Errorf("%s: got %q, want %q", name, got.String(), c.want)
		}
	}
}
