package avro_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kanon/kanon/compat"
	rules "github.com/kanon/kanon/compat/avro"
	"github.com/kanon/kanon/test/internal/kanontest"
)

// direction is one pair of the corpus, checked one way.
type direction struct {
	name           string
	reader, writer []string
	compatible     bool
	report         compat.Report
}

func explain(name string, level compat.Level, old, proposed []string, compatible bool) direction {
	earlier := []compat.Version{{Schema: must(parse(old...))}}
	report := must(compat.Explain(rules.Checker{}, must(parse(proposed...)), earlier, compat.Options{Level: level}))
	if level == compat.Forward {
		old, proposed = proposed, old
	}
	return direction{name + " " + string(level), proposed, old, compatible, report}
}

func corpus(t *testing.T) (directions []direction) {
	for line := range bytes.Lines(must(os.ReadFile(kanontest.Shared(t, "conformance", "compat", "avro.jsonl")))) {
		var c struct {
			Name, Old, New    string
			References        map[string][]struct{ Schema string }
			Backward, Forward bool
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		texts := func(side, text string) (all []string) {
			for _, reference := range c.References[side] {
				all = append(all, reference.Schema)
			}
			return append(all, text)
		}
		old, proposed := texts("old", c.Old), texts("new", c.New)
		directions = append(directions,
			explain(c.Name, compat.Backward, old, proposed, c.Backward), explain(c.Name, compat.Forward, old, proposed, c.Forward))
	}
	return directions
}

// confirm has Java read every counterexample, and returns its answers.
func confirm(t *testing.T, directions []direction) []answer {
	t.Helper()
	examples := func(d direction) []compat.Finding {
		return slices.DeleteFunc(slices.Clone(d.report.Findings), func(f compat.Finding) bool { return f.Example == nil })
	}
	var questions []question
	for _, d := range directions {
		q := question{Reader: d.reader, Writer: d.writer}
		for _, f := range examples(d) {
			q.Data = append(q.Data, f.Example.Hex)
		}
		questions = append(questions, q)
	}
	answers := askJava(t, questions)
	for i, d := range directions {
		if answers[i].Refused != "" {
			t.Errorf("%s: %s", d.name, answers[i].Refused)
			continue
		}
		for j, f := range examples(d) {
			got := answers[i].Readings[j]
			broke := got.Read == ""
			switch {
			case strings.Contains(f.Example.Outcome, "do not compare the names"):
				broke = true // it is for other readers, which TestOtherReaders asks
			case !strings.HasPrefix(f.Example.Outcome, "The reader fails"):
				broke = got.Read != "" && (!sameJSON(got.Read, got.Written) || got.Meant != got.Understood)
			}
			if !broke || !sameJSON(got.Written, f.Example.JSON) {
				t.Errorf("%s: %s: Java does not confirm %+v: %+v", d.name, f.Rule, *f.Example, got)
			}
		}
	}
	return answers
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	directions := corpus(t)
	answers := confirm(t, directions)
	var refused, shown, repaired int
	for i, d := range directions {
		if d.report.Compatible != d.compatible {
			t.Errorf("%s: compatible is %t: %+v", d.name, d.report.Compatible, d.report.Findings)
		}
		errs := slices.DeleteFunc(d.report.Findings, func(f compat.Finding) bool { return f.Severity != compat.Error })
		for _, f := range errs {
			if f.Rule != "AMBIGUOUS_FIELD_ALIAS" && !slices.Contains(answers[i].Findings, f.Rule+" "+f.Path+" "+f.Detail) {
				t.Errorf("%s: %s %s %s is not among Java's %q", d.name, f.Rule, f.Path, f.Detail, answers[i].Findings)
			}
			if f.Fix == "" || f.Line == 0 || (f.Example == nil) == (f.NoExample == "") {
				t.Errorf("%s: not explained: %+v", d.name, f)
			}
		}
		if d.compatible {
			continue
		}
		if refused++; d.report.Repaired != "" {
			repaired++
		}
		if slices.ContainsFunc(errs, func(f compat.Finding) bool { return f.Example != nil }) {
			shown++
		} else {
			t.Logf("%s: %s: %s", d.name, errs[0].Rule, errs[0].NoExample)
		}
	}
	t.Logf("%d refusals: %d with a counterexample, %d repaired", refused, shown, repaired)
	if shown*100 < refused*98 {
		t.Errorf("%d of %d refusals have a counterexample, which is under 98%%", shown, refused)
	}
}

func TestHazardsBreakJava(t *testing.T) {
	t.Parallel()
	const (
		decimal = `{"type":"bytes","logicalType":"decimal","precision":10,"scale":`
		p       = `{"type":"record","name":"a.P","fields":[{"name":"x","type":"int"}]}`
		id      = `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}`
		tree    = `{"type":"record","name":"R","fields":[{"name":"b","type":["null",{"type":"array","items":"R"},{"type":"record","name":"Z","fields":[
			{"name":"a","type":["null","R",{"type":"enum","name":"x.E","symbols":["A"]}]},{"name":"n","type":"int"}]}]}]}`
	)
	var directions []direction
	for _, c := range [][2]string{
		{decimal + `2}`, decimal + `4}`},
		{`{"type":"long","logicalType":"timestamp-millis"}`, `{"type":"long","logicalType":"timestamp-micros"}`},
		{`{"type":"int","logicalType":"date"}`, `{"type":"long","logicalType":"timestamp-millis"}`},
		{`"long"`, `"float"`},
		{`"bytes"`, `"string"`},
		{`[` + p + `]`, `[` + strings.Replace(p, "int", "boolean", 1) + `,` + strings.Replace(p, "a.P", "b.P", 1) + `]`},
		{id + `]}`, id + `,{"name":"x","type":"int","aliases":["id"]}]}`},
		{tree, strings.NewReplacer("x.E", "y.E", `"int"`, `"long"`).Replace(tree)},
	} {
		d := explain(c[0]+" to "+c[1], compat.Backward, c[:1], c[1:], true)
		if !d.report.Compatible || len(d.report.Findings) != 1 || d.report.Findings[0].Example == nil {
			t.Errorf("%s: want one warning with a counterexample, got %+v", d.name, d.report)
		}
		directions = append(directions, d)
	}
	confirm(t, directions)
}
