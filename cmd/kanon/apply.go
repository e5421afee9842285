package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/plan"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newApplyCommand) }

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply [flags] DIR|PLAN",
		GroupID: groupSchemas,
		Short:   "Register a folder of schemas, or carry out a saved plan",
		Long: `Plan DIR as 'kanon plan' does and make the changes, or make those of a saved PLAN.
Kanon makes all of them or none, and refuses if a subject that the plan read has
changed since. Any other registry takes them one by one.

The exit status is 0 on success, 1 if a change is incompatible or the plan is out
of date, and 2 on an error.`,
		Example: "  kanon apply schemas",
		Args:    takesArgs(1, 1),
	}
	cmd.RunE = givesVerdict(addPlanFlags(cmd).apply)
	return cmd
}

// maxPlans bounds how often a folder is planned if its subjects keep changing.
const maxPlans = 5

type applyOutcome struct {
	Applied bool              `json:"applied"`
	Atomic  bool              `json:"atomic"`
	Results []kanonapi.Result `json:"results"`
	Plan    *plan.Plan        `json:"plan"`
}

func (f *planFlags) apply(cmd *cobra.Command, args []string) (bool, error) {
	client, err := f.registry.connect()
	if err != nil {
		return false, err
	}
	p, err := f.loadOrMake(cmd, client, args[0])
	if err != nil {
		return false, err
	}
	if !p.Atomic() && p.Compatible && len(p.Changes()) > 0 {
		warnf(cmd, "this registry is not Kanon, or an early one, so the changes are made step by step, and a failure leaves the earlier ones in place")
	}
	results, err := p.Apply(cmd.Context(), client)
	for attempt := 1; errors.Is(err, plan.ErrStale) && isFolder(args[0]) && attempt < maxPlans; attempt++ {
		warnf(cmd, "a subject changed while the plan was being made; planning again")
		if p, err = f.make(cmd, client, args[0]); err != nil {
			return false, err
		}
		results, err = p.Apply(cmd.Context(), client)
	}
	outcome := applyOutcome{err == nil, p.Atomic(), append([]kanonapi.Result{}, results...), p}
	if errors.Is(err, plan.ErrStale) || !p.Compatible {
		err = &exitError{statusRefused, err}
	}
	return true, cmp.Or(err, printTo(cmd, func(out *terminal.Printer) {
		if f.json {
			out.JSON(outcome)
		} else {
			outcome.print(out)
		}
	}))
}

// isFolder also takes a missing path for one, so that planning reports it.
func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.IsDir()
}

func (f *planFlags) loadOrMake(cmd *cobra.Command, client *remote.Client, path string) (*plan.Plan, error) {
	if isFolder(path) {
		return f.make(cmd, client, path)
	}
	if f.strict || len(f.failOn)+len(f.part.Paths)+len(f.part.Subjects) > 0 {
		return nil, usageErrorf("a saved plan is not checked again; give --strict, --fail-on, --only and --subjects to 'kanon plan'")
	}
	return plan.Load(path)
}

func (o applyOutcome) print(out *terminal.Printer) {
	changes := o.Plan.Changes()
	for i, result := range o.Results {
		switch {
		case result.ID != 0:
			out.Printf("Registered %s version %d, ID %d.\n", result.Subject, result.Version, result.ID)
		case len(changes[i].Config) > 0 || changes[i].Strict != nil:
			out.Printf("Changed the settings of %s.\n", result.Subject)
		default:
			out.Printf("Set the level of %s.\n", result.Subject)
		}
	}
	if !o.Applied {
		return
	}
	if !o.Plan.HasChanges() {
		out.Printf("Nothing to apply.\n")
	}
	if len(o.Results) > 0 {
		manner := "step by step"
		if o.Atomic {
			manner = "atomically"
		}
		out.Printf("%s\n", terminal.Green.Of("Applied "+terminal.Count(len(o.Results), "change")+" "+manner+"."))
	}
	for _, d := range o.Plan.Readers {
		out.Printf("Declared the %s.\n", d.Reader.String())
	}
}
