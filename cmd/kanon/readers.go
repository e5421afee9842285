package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/client/readercheck"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/internal/format/hazard"
)

func init() { commands = append(commands, newReadersCommand) }

func newReadersCommand() *cobra.Command {
	family := newAdminFamily("readers", "Declare the schemas that applications read a subject with", `  kanon readers add orders-value billing order.avsc
  kanon readers list orders-value
  kanon readers remove orders-value billing`)

	var files *schemaFileFlags
	files = addSchemaFileFlags(family.add("add SUBJECT NAME FILE", "Declare that the application NAME reads a subject with that schema", takesArgs(3, 3),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			return addReader(cmd, client, files, readerset.Key{Subject: args[0], Name: args[1]}, args[2])
		}))

	family.add("list [SUBJECT]", "List the declared readers of a subject, or of all", takesArgs(0, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			readers, err := client.Readers(cmd.Context(), scopeOf(args))
			var rows [][]string
			for _, r := range readers {
				version := "-"
				if r.Version > 0 {
					version = strconv.Itoa(r.Version)
				}
				rows = append(rows, []string{r.Subject, r.Name, version, cmp.Or(r.Owner, "-"), r.DeclaredAt.Format(time.RFC3339)})
			}
			return tableAnswer(readers, []string{"SUBJECT", "NAME", "VERSION", "OWNER", "DECLARED"}, rows), err
		})

	family.add("remove SUBJECT NAME", "Remove a declared reader", takesArgs(2, 2),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			key := readerset.Key{Subject: args[0], Name: args[1]}
			return sentenceAnswer(key, "Removed the %v.", key), onlyOnKanon("declared readers", client.RemoveReader(cmd.Context(), key))
		})
	return family.cmd
}

func addReader(cmd *cobra.Command, client *remote.Client, files *schemaFileFlags, key readerset.Key, path string) (adminAnswer, error) {
	ctx := cmd.Context()
	if err := readerset.CheckName(key.Name); err != nil {
		return adminAnswer{}, usageErrorf("%w", err)
	}
	subject, err := livecheck.Load(ctx, client, remote.NewResolver(client), key.Subject)
	if err != nil {
		return adminAnswer{}, err
	}
	_, schema, err := files.parseFor(ctx, subject, path)
	if err != nil {
		return adminAnswer{}, err
	}
	stored, err := client.DeclareReader(ctx, readerset.New(key, schema))
	if err != nil {
		return adminAnswer{}, onlyOnKanon("declared readers", err)
	}
	warnOfBrokenReader(cmd, subject, hazard.Reader{Name: key.Name, Type: stored.SchemaType, Source: schema.Source()})
	return sentenceAnswer(stored, "Declared the %v.", stored.Key), nil
}

// warnOfBrokenReader points out a declaration that is probably a slip.
func warnOfBrokenReader(cmd *cobra.Command, subject *livecheck.Subject, reader hazard.Reader) {
	latest := subject.Latest()
	if latest.Version == 0 {
		warnf(cmd, "the subject %q has no version yet", subject.Name)
		return
	}
	written, err := subject.Parse(cmd.Context(), latest)
	if err != nil {
		warnf(cmd, "the reader was not tried on %v: %v", latest.Key(), err)
		return
	}
	change := hazard.Change{New: hazard.Version{Schema: written}, Readers: []hazard.Reader{reader}, Options: subject.Options}
	for _, finding := range readercheck.Find(change) {
		warnf(cmd, "%v is the latest. %s", latest.Key(), finding.Message)
	}
}
