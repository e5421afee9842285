package main

import (
	"fmt"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/judge"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/hazard"
	"github.com/kanon/kanon/schemas"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newCheckCommand) }

type checkFlags struct {
	files                  *schemaFileFlags
	registry               *registryFlags
	subject, level, policy string
	strict, json           bool
	properties             map[string]string
	ruleSet                ruleSetFlag
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:     "check [flags] OLD... NEW",
		GroupID: groupSchemas,
		Short:   "Check a schema change, and show the record that it would break",
		Long: `Check a new schema against older files, oldest first, or against a subject of any
Confluent-compatible registry under that subject's own settings. Files that a
schema refers to are found beside it or under --include.

The exit status is 0 if the change is compatible, 1 if it is not, and 2 on an error.`,
		Example: `  kanon check order-v1.avsc order-v2.avsc
  kanon check --level FULL_TRANSITIVE --strict v1.proto v2.proto v3.proto
  kanon check --subject orders-value order.avsc`,
		RunE: givesVerdict(f.run),
	}
	f.files = addSchemaFileFlags(cmd)
	f.registry = addRegistryFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.subject, "subject", "", "check against this `SUBJECT` in place of OLD files")
	flags.StringVar(&f.level, "level", "", "compatibility `LEVEL` (default: the subject's, or BACKWARD)")
	flags.StringVar(&f.policy, "policy", "", "`POLICY` for JSON Schema properties, STRICT or LENIENT (default: the subject's, or STRICT)")
	flags.BoolVar(&f.strict, "strict", false, "refuse hazards that Confluent's rules let through (default: the subject's setting)")
	flags.StringToStringVar(&f.properties, "metadata", nil, "the new version's metadata properties, as `KEY=VALUE`")
	f.ruleSet.add(cmd, "the new version's rules, as a JSON `FILE` (default: those of the subject's latest version)")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	return cmd
}

func (f *checkFlags) run(cmd *cobra.Command, args []string) (bool, error) {
	check := f.againstFiles
	if f.subject != "" && len(args) == 1 {
		check = f.againstSubject
	} else if f.subject != "" || len(args) < 2 {
		return false, usageErrorf("give OLD and NEW files, or --subject and one NEW file")
	}
	view, err := check(cmd, args)
	if err != nil {
		return false, err
	}
	return view.report.Compatible, printTo(cmd, func(out *terminal.Printer) {
		if f.json {
			out.JSON(view.report)
		} else {
			view.print(out)
		}
	})
}

// assumptions returns the settings that the command line gives.
func (f *checkFlags) assumptions(cmd *cobra.Command) (assume kanonapi.Assumptions, err error) {
	if cmd.Flags().Changed("strict") {
		assume.Strict = &f.strict
	}
	assume.Policy = compat.Policy(strings.ToUpper(f.policy))
	if f.policy != "" && assume.Policy != compat.PolicyStrict && assume.Policy != compat.PolicyLenient {
		return assume, usageErrorf("%q is not a policy; the policies are STRICT and LENIENT", f.policy)
	}
	if f.level != "" {
		assume.Level, err = compat.ParseLevel(f.level)
	}
	return assume, err
}

func (f *checkFlags) againstFiles(cmd *cobra.Command, paths []string) (*reportView, error) {
	assume, err := f.assumptions(cmd)
	if err != nil {
		return nil, err
	}
	options := assume.Over(compat.Options{Level: compat.Backward})
	files, err := f.files.readVersions(cmd, paths)
	if err != nil {
		return nil, err
	}
	library, old, file := f.files.library(), files[:len(files)-1], files[len(files)-1]
	earlier := make([]compat.Version, len(old))
	for i, oldFile := range old {
		if earlier[i].Schema, err = library.Parse(oldFile, schemas.ParseOptions{Lenient: true}); err != nil {
			return nil, err
		}
		if len(old) > 1 {
			earlier[i].Number = i + 1
		}
	}
	proposed, err := library.Parse(file, schemas.ParseOptions{})
	if err != nil {
		return nil, err
	}
	warnAll(cmd, file.Warnings(new(proposed.Source())))
	view := &reportView{file: file, level: options.Level, against: old[len(old)-1].Path}
	view.nameOf = func(number int) string { return old[max(number, 1)-1].Path }
	if len(old) > 1 && options.Level.Transitive() {
		view.against = terminal.Count(len(old), "earlier version")
	} else if len(old) > 1 {
		warnf(cmd, "%s compares only with the last OLD file; a _TRANSITIVE level compares with all", options.Level)
	}
	previous := earlier[len(earlier)-1]
	rules, err := f.ruleSet.read()
	if err != nil {
		return nil, err
	}
	view.report, err = judge.Explain(hazard.Change{
		New: hazard.Version{Schema: proposed, RuleSet: rules}, Previous: &hazard.Version{Number: previous.Number, Schema: previous.Schema}, Options: options,
	}, earlier)
	return view, err
}

func (f *checkFlags) againstSubject(cmd *cobra.Command, paths []string) (*reportView, error) {
	ctx := cmd.Context()
	client, err := f.registry.connect()
	if err != nil {
		return nil, err
	}
	subject, err := livecheck.Load(ctx, client, remote.NewResolver(client), f.subject)
	if err != nil {
		return nil, err
	}
	assume, err := f.assumptions(cmd)
	if err != nil {
		return nil, err
	}
	// Under other options, the question is no longer whether registering would work.
	assume.AsNew = assume.Over(subject.Options) != subject.Options
	file, proposed, err := f.files.parseFor(ctx, subject, paths[0])
	if err != nil {
		return nil, err
	}
	warnAll(cmd, file.Warnings(new(proposed.Source())))
	question := livecheck.Question{File: file, Source: proposed.Source(), Properties: f.properties, Assume: assume, ForOthers: true}
	if question.RuleSet, err = f.ruleSet.read(); err != nil {
		return nil, err
	}
	decision, err := subject.Decide(ctx, question)
	if err != nil {
		return nil, err
	}
	return decisionView(subject.Name, file, decision), nil
}

func decisionView(subject string, file *schemafile.File, decision *livecheck.Decision) *reportView {
	view := &reportView{report: decision.Report, file: file, level: decision.Level, nameOf: versionNamer(subject)}
	switch compared := decision.Compared; {
	case decision.Held != 0:
		view.remark = "is registered already, as " + view.nameOf(decision.Held)
	case len(compared) == 0:
		view.remark = fmt.Sprintf("has no version of %s to be compared with (%s)", subject, view.level)
	case len(compared) == 1:
		view.against = view.nameOf(compared[0])
	default:
		view.against = fmt.Sprintf("%d versions of %s", len(compared), subject)
	}
	return view
}

func versionNamer(subject string) func(int) string {
	return func(number int) string { return fmt.Sprintf("%s version %d", subject, number) }
}
