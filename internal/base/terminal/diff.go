package terminal

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// diffContext is how many unchanged lines stand around a change.
const diffContext = 2

// Diff writes the lines that differ between two texts, each behind indent and
// a bar, so that no line of the texts can pass for other output.
func (p *Printer) Diff(indent, before, after string) {
	before, after = withUnixLines(before), withUnixLines(after)
	diff, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), diffContext)
	if err != nil {
		p.err = err
		return
	}
	for i, hunk := range diff.Hunks {
		if i > 0 {
			p.Printf("%s%s\n", indent, Dim.Of("⋮"))
		}
		for _, line := range hunk.Lines {
			mark, style := " ", Plain
			switch line.Kind {
			case udiff.Delete:
				mark, style = "-", Red
			case udiff.Insert:
				mark, style = "+", Green
			}
			text := strings.TrimRight(" "+mark+" "+strings.ReplaceAll(line.Content, "\t", "    "), " \n")
			p.Printf("%s%s%s\n", indent, Dim.Of("│"), style.Of(text))
		}
	}
}

func withUnixLines(text string) string {
	if text == "" {
		return ""
	}
	return strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n") + "\n"
}
