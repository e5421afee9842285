package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

func init() { commands = append(commands, newCheckCommand) }

type checkFlags struct {
	files                  *schemaFileFlags
	registry               *registryFlags
	subject, level, policy string
	strict, json           bool
	properties             map[string]string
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
	flags.StringToStringVar(&f.properties, "metadata", nil, "the new version's metadata, as `KEY=VALUE`, for a subject with a compatibility group")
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

// override puts what the command line says over options.
func (f *checkFlags) override(cmd *cobra.Command, options compat.Options) (compat.Options, error) {
	if cmd.Flags().Changed("strict") {
		options.Strict = f.strict
	}
	if f.policy != "" {
		options.Policy = compat.Policy(strings.ToUpper(f.policy))
		if options.Policy != compat.PolicyStrict && options.Policy != compat.PolicyLenient {
			return options, usageErrorf("%q is not a policy; the policies are STRICT and LENIENT", f.policy)
		}
	}
	var err error
	options.Level, err = compat.ParseLevel(cmp.Or(f.level, string(options.Level)))
	return options, err
}

func (f *checkFlags) againstFiles(cmd *cobra.Command, paths []string) (*reportView, error) {
	options, err := f.override(cmd, compat.Options{Level: compat.Backward})
	if err != nil {
		return nil, err
	}
	files, err := f.files.read("", paths...)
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
	format, err := formats.For(file.Type)
	if err != nil {
		return nil, err
	}
	view := &reportView{file: file, level: options.Level, against: old[len(old)-1].Path}
	view.nameOf = func(number int) string { return old[max(number, 1)-1].Path }
	if len(old) > 1 && options.Level.Transitive() {
		view.against = terminal.Count(len(old), "earlier version")
	} else if len(old) > 1 {
		warnf(cmd, "%s compares only with the last OLD file; a _TRANSITIVE level compares with all", options.Level)
	}
	view.report, err = compat.Explain(format.Checker, proposed, earlier, options)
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
	own := subject.Options
	if subject.Options, err = f.override(cmd, own); err != nil {
		return nil, err
	}
	file, proposed, err := f.files.parseFor(ctx, subject, paths[0])
	if err != nil {
		return nil, err
	}
	view := &reportView{file: file, level: subject.Options.Level, nameOf: versionNamer(subject.Name)}
	// Under other options, the question is no longer whether registering would work.
	asRegistration := subject.Options == own
	if asRegistration && len(f.properties) == 0 {
		holder, err := subject.Holder(ctx, file.Type, proposed.Source())
		if err != nil {
			return nil, err
		}
		if holder != nil {
			view.report = compat.Report{Compatible: true, Findings: []compat.Finding{}}
			view.remark = "is registered already, as " + view.nameOf(holder.Version)
			return view, nil
		}
	}
	var earlier []compat.Version
	if view.report, earlier, err = subject.Explain(ctx, proposed, f.properties); err != nil {
		return nil, err
	}
	switch len(earlier) {
	case 0:
		view.remark = fmt.Sprintf("has no version of %s to be compared with (%s)", subject.Name, view.level)
	case 1:
		view.against = view.nameOf(earlier[0].Number)
	default:
		view.against = fmt.Sprintf("%d versions of %s", len(earlier), subject.Name)
	}
	if asRegistration {
		err = subject.Confirm(ctx, proposed, f.properties, &view.report)
	}
	return view, err
}

func versionNamer(subject string) func(int) string {
	return func(number int) string { return fmt.Sprintf("%s version %d", subject, number) }
}
