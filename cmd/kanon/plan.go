package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
}

func addPlanFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{registry: addRegistryFlags(cmd)}
	cmd.Flags().BoolVar(&f.strict, "strict", false, "refuse hazards in every subject")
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
gives others, and levels. Nothing is written to the registry.

The exit status is 0 if the plan can be applied, 1 if a change is incompatible or
would be refused, and 2 on an error.`,
		Example: `  kanon plan schemas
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
		if err == nil && *exitCode && p.Compatible && len(p.Changes()) > 0 {
			err = &exitError{status: statusChanges}
		}
		return err == nil && p.Compatible, err
	})
	return cmd
}

// make returns a folder's plan, having shown it unless JSON is wanted.
func (f *planFlags) make(cmd *cobra.Command, client *remote.Client, dir string) (*plan.Plan, error) {
	p, err := plan.Make(cmd.Context(), client, dir, f.strict)
	if fault, ok := errors.AsType[*schemafile.Error](err); ok && f.annotations {
		annotate(cmd, compat.Error, fault.Path, fault.Position, "Invalid file", fault.Message)
	}
	if err != nil {
		return nil, err
	}
	for _, path := range p.Unused {
		warnf(cmd, "%s belongs to no subject; list it in %s", path, plan.ManifestName)
	}
	for _, step := range p.Steps {
		if step.Kept != 0 && step.Kept != step.Latest {
			warnf(cmd, "%s is version %d of %s, and version %d stays the latest", step.Path, step.Kept, step.Subject, step.Latest)
		}
		if f.annotations && step.Report != nil {
			annotateFindings(cmd, step)
		}
	}
	if f.json {
		return p, nil
	}
	return p, printTo(cmd, func(out *terminal.Printer) { printPlan(out, p) })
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
	unchanged := len(p.Steps) - len(p.Changes())
	if unchanged == len(p.Steps) {
		out.Printf("No changes: the registry has the schemas of %s.\n", terminal.Count(unchanged, "subject"))
		return
	}
	out.Printf("Plan: %d to create, %d to update, %d unchanged.\n", counts[plan.Create], counts[plan.Update]+counts[plan.Keep], unchanged)
	if refused > 0 {
		out.Printf("%s\n", terminal.Red.Of("It cannot be applied: "+terminal.Count(refused, "change")+" would be refused."))
	}
}

func printStep(out *terminal.Printer, step *plan.Step) {
	const indent = "    "
	level := cmp.Or(step.Level, string(step.PreviousLevel))
	mark, verdict := terminal.Yellow.Of("~"), terminal.Plain.Of("same schema")
	switch {
	case step.Report != nil && livecheck.OnlyRefused(*step.Report), step.Action != plan.Update && step.Report != nil && !step.Report.Compatible:
		mark, verdict = terminal.Red.Of("!"), terminal.Red.Of("would be refused")
	case step.Action == plan.Create:
		mark, verdict = terminal.Green.Of("+"), terminal.Plain.Of("new subject")
	case step.Action == plan.Update && step.Report.Compatible:
		verdict = terminal.Green.Of("new version, compatible (" + level + ")")
	case step.Action == plan.Update:
		mark, verdict = terminal.Red.Of("!"), terminal.Red.Of("new version, incompatible ("+level+")")
	}
	out.Printf("%s %s from %s: %s\n", mark, terminal.Bold.Of(step.Subject), step.Path, verdict)
	if step.Level != "" {
		out.Printf("%slevel %s -> %s\n", indent, step.PreviousLevel, step.Level)
	}
	if len(step.MovedReferences) > 0 {
		out.Printf("%srefers to another version of %s\n", indent, strings.Join(step.MovedReferences, ", "))
	}
	out.Diff(indent, step.Before, step.After)
	if step.Report != nil {
		stepView(step).printFindings(out, indent)
	}
	out.Printf("\n")
}

func annotateFindings(cmd *cobra.Command, step *plan.Step) {
	for _, finding := range step.Report.Findings {
		lines := []string{finding.Message}
		for _, detail := range stepView(step).details(finding) {
			lines = append(lines, detail.label+": "+detail.text)
		}
		annotate(cmd, finding.Severity, step.Path, finding.Position, finding.Rule+" in "+step.Subject, lines...)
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
