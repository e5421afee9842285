package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newVersionsCommand) }

func newVersionsCommand() *cobra.Command {
	family := newAdminFamily("versions", "List, show, register, delete and undelete the versions of a subject", `  kanon versions register orders-value order.avsc
  kanon versions list orders-value
  kanon versions show orders-value 2
  kanon versions delete orders-value 1
  kanon versions undelete orders-value 1`)

	var deleted bool
	family.add("list SUBJECT", "List a subject's versions", takesArgs(1, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			versions, err := versionsOf(cmd.Context(), client, args[0], deleted)
			return versionTable(versions), err
		}).Flags().BoolVar(&deleted, "deleted", false, "include soft-deleted versions")

	var id int
	family.add("show SUBJECT [VERSION]", "Print the schema of a version, the latest by default", takesArgs(0, 2),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			version, err := versionToShow(cmd.Context(), client, id, args)
			version.SchemaType = version.Type()
			return adminAnswer{version, func(out *terminal.Printer) { out.Text(schemafile.Readable(version.Schema)) }}, err
		}).Flags().IntVar(&id, "id", 0, "print the schema with this `ID`; a SUBJECT then only selects the context")

	var registration registerFlags
	registration.register(family.add("register SUBJECT FILE", "Register a schema", takesArgs(2, 2), registration.run))

	var deletion deleteFlags
	deletion.register(family.add("delete SUBJECT VERSION", "Delete one version", takesArgs(2, 2), deletion.deleteVersion))
	family.add("undelete SUBJECT VERSION", "Bring back a soft-deleted version, with its number and ID", takesArgs(2, 2), undeleteVersion)
	return family.cmd
}

func undeleteVersion(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	number, err := parseVersionNumber(args[1])
	if err != nil {
		return adminAnswer{}, err
	}
	number, err = client.UndeleteVersion(cmd.Context(), remote.Key{Subject: args[0], Version: number})
	return sentenceAnswer(number, "Undeleted %s version %d.", args[0], number), onlyOnKanon("undelete", err)
}

func versionTable(versions []remote.Version) adminAnswer {
	var rows [][]string
	for i, v := range versions {
		versions[i].SchemaType = v.Type()
		state := "live"
		if v.Deleted {
			state = "deleted"
		}
		var references []string
		for _, reference := range v.References {
			references = append(references, fmt.Sprintf("%s@%d", reference.Subject, reference.Version))
		}
		rows = append(rows, []string{strconv.Itoa(v.Version), strconv.Itoa(v.ID), string(v.Type()), state, strings.Join(references, ", ")})
	}
	return tableAnswer(versions, []string{"VERSION", "ID", "TYPE", "STATE", "REFERENCES"}, rows)
}

func parseVersionNumber(text string) (int, error) {
	if strings.EqualFold(text, "latest") {
		return remote.Latest, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return 0, usageErrorf("%q is not a version; give a number from 1, or latest", text)
	}
	return number, nil
}

func versionToShow(ctx context.Context, client *remote.Client, id int, args []string) (remote.Version, error) {
	switch {
	case id != 0 && len(args) < 2:
		return client.ByID(ctx, id, scopeOf(args))
	case id != 0 || len(args) == 0:
		return remote.Version{}, usageErrorf("give a SUBJECT and perhaps a VERSION, or --id")
	}
	number, err := parseVersionNumber(append(args, "latest")[1])
	if err != nil {
		return remote.Version{}, err
	}
	return client.Version(ctx, remote.Key{Subject: args[0], Version: number})
}

func (f *deleteFlags) deleteVersion(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	ctx := cmd.Context()
	version, err := versionToShow(ctx, client, 0, args)
	if err != nil {
		return adminAnswer{}, err
	}
	// A read falls back on other contexts, and a delete does not. The guard must not
	// look at one version and then let another be removed.
	key := remote.Key{Subject: args[0], Version: version.Version}
	own, err := client.Numbers(ctx, key.Subject, !strings.EqualFold(args[1], "latest"))
	if err != nil {
		return adminAnswer{}, err
	}
	if !slices.Contains(own, key.Version) {
		return adminAnswer{}, fmt.Errorf("nothing was deleted: %q has no version %s, though %q has", key.Subject, args[1], version.Subject)
	}
	live, err := client.Numbers(ctx, key.Subject, false)
	if err == nil {
		err = f.guard(cmd, client, []remote.Version{version})
	}
	if err == nil {
		err = f.run(ctx, slices.Contains(live, key.Version), func(ctx context.Context, permanent bool) error {
			return client.DeleteVersion(ctx, key, permanent)
		})
	}
	return sentenceAnswer(key.Version, "%s %s version %d.", f.pastTense(), version.Subject, key.Version), err
}

type registerFlags struct {
	files      schemaFileFlags
	references []string
	properties map[string]string
	ruleSet    ruleSetFlag
	normalize  bool
}

func (f *registerFlags) register(cmd *cobra.Command) {
	cmd.Long = `Register a schema. A reference that --reference does not give is the one that the
subject's latest version has under that name, or else the subject of that name.`
	f.files.add(cmd, "a `DIR` with files that Avro IDL imports; repeatable")
	cmd.Flags().StringArrayVar(&f.references, "reference", nil, "a reference, as `NAME=SUBJECT[@VERSION]`; repeatable")
	cmd.Flags().StringToStringVar(&f.properties, "metadata", nil, "metadata properties, as `KEY=VALUE`")
	f.ruleSet.add(cmd, "the version's rules, as a JSON `FILE` (default: those of the latest version)")
	cmd.Flags().BoolVar(&f.normalize, "normalize", false, "have the registry normalize the schema")
}

func (f *registerFlags) run(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	ctx := cmd.Context()
	subject, err := livecheck.Load(ctx, client, remote.NewResolver(client), args[0])
	if err != nil {
		return adminAnswer{}, err
	}
	file, err := f.files.read(subject.Type(), args[1])
	if err != nil {
		return adminAnswer{}, err
	}
	given, err := parseReferences(f.references)
	if err != nil {
		return adminAnswer{}, err
	}
	proposed, err := subject.ParseRegistered(ctx, file, given)
	if err != nil {
		return adminAnswer{}, err
	}
	source := proposed.Source()
	if len(given) == 0 {
		source.References = append(source.References, file.Aliases(&source)...)
	}
	warnAll(cmd, file.Warnings(&source))
	question := livecheck.Question{File: file, Source: source, Properties: f.properties, Normalize: f.normalize}
	if question.RuleSet, err = f.ruleSet.read(); err != nil {
		return adminAnswer{}, err
	}
	warnings := reportView{file: file, nameOf: versionNamer(subject.Name)}
	warnings.report.Findings = compat.SchemaWarnings(proposed, f.normalize || subject.Options.Normalize)
	if question.RuleSet != nil || subject.Latest().RuleSet != nil {
		// The hazards of a contract can be found only before it is the latest version.
		if decision, err := subject.Decide(ctx, question); err == nil && decision.Held == 0 {
			warnings.report = decision.Report
		}
	}
	request, _ := subject.Request(question)
	id, err := client.Register(ctx, request, f.normalize)
	if remote.Status(err) == http.StatusConflict {
		decision, failure := subject.Decide(ctx, question)
		if failure == nil && !decision.Report.Compatible {
			decisionView(subject.Name, file, decision).print(terminal.New(cmd.ErrOrStderr()))
			return adminAnswer{}, &exitError{status: statusRefused}
		}
	}
	if err != nil {
		return adminAnswer{}, err
	}
	warnings.printFindings(terminal.New(cmd.ErrOrStderr()), "")
	number, err := client.NumberOf(ctx, subject.Name, id)
	verb := "Registered"
	if number <= subject.Latest().Version {
		verb = "Already registered as"
	}
	return sentenceAnswer(kanonapi.Result{Subject: subject.Name, Version: number, ID: id}, "%s %s version %d, ID %d.", verb, subject.Name, number, id), err
}

func parseReferences(flags []string) ([]kanonapi.Reference, error) {
	var references []kanonapi.Reference
	for _, text := range flags {
		name, subject, _ := strings.Cut(text, "=")
		if name == "" || subject == "" {
			return nil, usageErrorf("--reference %q is not NAME=SUBJECT or NAME=SUBJECT@VERSION", text)
		}
		reference := kanonapi.Reference{Name: name, Subject: subject, Version: remote.Latest}
		if at := strings.LastIndexByte(subject, '@'); at > 0 {
			if number, err := parseVersionNumber(subject[at+1:]); err == nil {
				reference.Subject, reference.Version = subject[:at], number
			}
		}
		references = append(references, reference)
	}
	return references, nil
}
