package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/plan"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
)

func init() { commands = append(commands, newPlanCommand) }

// statusChanges is the exit status of "plan --exit-code" for a plan that would change something.
const statusChanges = 3

// planFlags are shared by plan and apply.
type planFlags struct {
	registry                  *registryFlags
	strict, json, annotations bool
	failOn, include           []string
	part                      plan.Part
}

func addPlanFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{registry: addRegistryFlags(cmd)}
	cmd.Flags().BoolVar(&f.strict, "strict", false, "refuse hazards in every subject")
	cmd.Flags().StringArrayVarP(&f.include, "include", "I", nil, includeUsage)
	cmd.Flags().StringSliceVar(&f.failOn, "fail-on", nil, "fail on these `KINDS` of warning: drift, revert, unused, orphan, lowered, unsupported, unloadable, or all")
	cmd.Flags().StringArrayVar(&f.part.Paths, "only", nil, "take only the subjects whose files are at or under `PATH` in the folder (repeatable)")
	cmd.Flags().StringArrayVar(&f.part.Subjects, "subjects", nil, "take only the subjects that match `PATTERN`, in which * is any text (repeatable)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the outcome as JSON")
	cmd.Flags().BoolVar(&f.annotations, "annotations", os.Getenv("GITHUB_ACTIONS") == "true",
		"write findings to stderr as GitHub annotations (on by itself in GitHub Actions)")
	return f
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [flags] DIR",
		GroupID: groupSchemas,
		Short:   "Show what a folder of schemas would change in a registry",
		Long: `Compare the schema files in DIR with the registry, and show each change with its
verdict. Files such as orders-value.avsc name their own subjects; DIR/kanon.yaml
gives others, with their settings, metadata and rules. Nothing is written to the
registry.

The exit status is 0 if the plan can be applied, 1 if a change is incompatible or
would be refused or a warning fails it, and 2 on an error.`,
		Example: `  kanon plan schemas
  kanon plan schemas --only billing --fail-on revert,unused,lowered
  kanon plan schemas --output plan.json && kanon apply plan.json`,
		Args: takesArgs(1, 1),
	}
	f := addPlanFlags(cmd)
	path := cmd.Flags().StringP("output", "o", "", "save the plan to `FILE`, for 'kanon apply'")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 if the plan is compatible and has changes")
	cmd.RunE = givesVerdict(func(cmd *cobra.Command, args []string) (bool, error) {
		client, err := f.registry.connect()
		if err != nil {
			return false, err
		}
		p, err := f.make(cmd, client, args[0])
		if err == nil && *path != "" {
			err = p.Save(*path)
		}
		if err == nil && f.json {
			err = printTo(cmd, func(out *terminal.Printer) { out.JSON(p) })
		}
		if err == nil && *exitCode && p.Compatible && p.HasChanges() {
			err = &exitError{status: statusChanges}
		}
		return err == nil && p.Compatible, err
	})
	return cmd
}

// make returns a folder's plan, having shown it unless JSON is wanted.
func (f *planFlags) make(cmd *cobra.Command, client *remote.Client, dir string) (*plan.Plan, error) {
	failOn, err := plan.ParseKinds(f.failOn)
	if err != nil {
		return nil, usageErrorf("--fail-on: %w", err)
	}
	p, err := plan.Make(cmd.Context(), client, dir, plan.Options{Strict: f.strict, FailOn: failOn, Part: f.part, Include: f.include})
	if fault, ok := errors.AsType[*schemafile.Error](err); ok && f.annotations {
		annotate(cmd, compat.Error, fault.Path, fault.Position, "Invalid file", fault.Message)
	}
	if err != nil {
		return nil, err
	}
	f.showWarnings(cmd, p.Warnings)
	for _, step := range p.Steps {
		if f.annotations && step.Report != nil {
			annotateFindings(cmd, step)
		}
	}
	if f.json {
		return p, nil
	}
	return p, printTo(cmd, func(out *terminal.Printer) { printPlan(out, p) })
}

// mostOrphans bounds the orphans that are shown, since a registry that is shared by
// many folders may have thousands.
const mostOrphans = 10

func (f *planFlags) showWarnings(cmd *cobra.Command, warnings []plan.Warning) {
	orphans := 0
	for _, w := range warnings {
		if w.Kind == plan.Orphan {
			orphans++
		}
		if w.Kind == plan.Orphan && orphans > mostOrphans {
			continue
		}
		warnf(cmd, "%s [%s]", w.Message, w.Kind)
		if f.annotations && w.Fails {
			annotate(cmd, compat.Error, w.Path, schemas.Position{}, string(w.Kind), w.Message)
		}
	}
	if orphans > mostOrphans {
		warnf(cmd, "%d more have no file; --json lists them all [%s]", orphans-mostOrphans, plan.Orphan)
	}
}

func stepView(step *plan.Step) *reportView {
	return &reportView{report: *step.Report, file: step.File, nameOf: versionNamer(step.Subject)}
}

func printPlan(out *terminal.Printer, p *plan.Plan) {
	counts, refused := make(map[plan.Action]int), 0
	for _, step := range p.Changes() {
		printStep(out, step)
		counts[step.Action]++
		if step.Report != nil && !step.Report.Compatible {
			refused++
		}
	}
	for _, d := range p.Readers {
		printDeclaration(out, d)
		counts[d.Action]++
		if d.Refusal != "" {
			refused++
		}
	}
	unchanged := len(p.Steps) - len(p.Changes())
	if p.HasChanges() {
		out.Printf("Plan: %d to create, %d to update, %d unchanged.\n", counts[plan.Create], counts[plan.Update]+counts[plan.Keep], unchanged)
	} else {
		out.Printf("No changes: the registry has the schemas of %s.\n", terminal.Count(unchanged, "subject"))
	}
	if refused > 0 {
		out.Printf("%s\n", terminal.Red.Of("It cannot be applied: "+terminal.Count(refused, "change")+" would be refused."))
	}
	failing := slices.DeleteFunc(slices.Clone(p.Warnings), func(w plan.Warning) bool { return !w.Fails })
	if len(failing) > 0 {
		out.Printf("%s\n", terminal.Red.Of("It fails on "+terminal.Count(len(failing), "warning")+", as --fail-on asks."))
	}
}

func printDeclaration(out *terminal.Printer, d *plan.Declaration) {
	mark, verdict := terminal.Yellow.Of("~"), terminal.Plain.Of("new schema")
	if d.Refusal != "" {
		mark, verdict = terminal.Red.Of("!"), terminal.Red.Of("would be refused: "+d.Refusal)
	} else if d.Action == plan.Create {
		mark, verdict = terminal.Green.Of("+"), terminal.Plain.Of("new reader")
	}
	out.Printf("%s %s from %s: %s\n", mark, terminal.Bold.Of(d.Reader.String()), d.Path, verdict)
	if d.Action == plan.Update {
		out.Diff(stepIndent, d.Before, schemafile.Readable(d.Reader.Schema))
	}
	out.Printf("\n")
}

// stepIndent sets the details of a change off from its first line.
const stepIndent = "    "

func printStep(out *terminal.Printer, step *plan.Step) {
	level := cmp.Or(step.Level, string(step.PreviousLevel))
	mark, verdict := terminal.Yellow.Of("~"), terminal.Plain.Of("same schema")
	switch {
	case step.Report != nil && livecheck.OnlyRefused(*step.Report), step.Action != plan.Update && step.Report != nil && !step.Report.Compatible:
		mark, verdict = terminal.Red.Of("!"), terminal.Red.Of("would be refused")
	case step.Config["alias"] != nil:
		verdict = terminal.Plain.Of("alias")
	case step.Action == plan.Create:
		mark, verdict = terminal.Green.Of("+"), terminal.Plain.Of("new subject")
	case step.Action == plan.Update && step.Report.Compatible:
		verdict = terminal.Green.Of("new version, compatible (" + level + ")")
	case step.Action == plan.Update:
		mark, verdict = terminal.Red.Of("!"), terminal.Red.Of("new version, incompatible ("+level+")")
	}
	out.Printf("%s %s from %s: %s\n", mark, terminal.Bold.Of(step.Subject), step.Path, verdict)
	for _, change := range step.SettingChanges {
		out.Printf("%s%s %s -> %s\n", stepIndent, change.Name, cmp.Or(change.From, "none"), cmp.Or(change.To, "none"))
	}
	if len(step.MovedReferences) > 0 {
		out.Printf("%srefers to another version of %s\n", stepIndent, strings.Join(step.MovedReferences, ", "))
	}
	for _, rule := range step.InheritedRules {
		source := "the config"
		if rule.Version != 0 {
			source = fmt.Sprint("version ", rule.Version)
		}
		out.Printf("%sinherits the rule %s (%s, %s) from %s\n", stepIndent, rule.Name, rule.Type, rule.Mode, source)
	}
	out.Diff(stepIndent, step.Before, step.After)
	out.Diff(stepIndent, step.TermsBefore, step.TermsAfter)
	if step.Report != nil {
		stepView(step).printFindings(out, stepIndent)
	}
	out.Printf("\n")
}

func annotateFindings(cmd *cobra.Command, step *plan.Step) {
	for _, finding := range step.Report.Findings {
		lines := []string{finding.Message}
		for _, detail := range stepView(step).details(finding) {
			lines = append(lines, detail.label+": "+detail.text)
		}
		path, position := step.File.Origin(finding.Position)
		annotate(cmd, finding.Severity, path, position, finding.Rule+" in "+step.Subject, lines...)
	}
}

var annotationProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")

// annotate writes a workflow command, which GitHub shows beside that line of a pull request.
func annotate(cmd *cobra.Command, severity compat.Severity, path string, at schemas.Position, title string, lines ...string) {
	properties := "file=" + annotationProperty.Replace(filepath.ToSlash(path))
	if at.Line > 0 {
		properties += fmt.Sprintf(",line=%d,col=%d", at.Line, max(at.Column, 1))
	}
	for i, line := range lines {
		lines[i] = strings.ReplaceAll(line, "%", "%25")
	}
	terminal.New(cmd.ErrOrStderr()).Printf("::%s %s,title=%s::%s\n", severity, properties, annotationProperty.Replace(title), strings.Join(lines, "%0A"))
}
