package main

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/dependants"
)

func init() { commands = append(commands, newUsageCommand) }

func newUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "usage [SUBJECT]",
		GroupID: groupSchemas,
		Short:   "Show who uses each version",
		Long: `Show for each version the topics that hold it, the consumer groups that have yet to
read it, its declared readers, the schemas that refer to it, and who last fetched or
registered it. The registry looks under your rights, and says what it left out.`,
		Example: "  kanon usage orders-value\n  kanon usage --unused\n  kanon usage --prefix orders- --json",
		Args:    takesArgs(0, 1),
	}
	registry := addRegistryFlags(cmd)
	prefix := cmd.Flags().String("prefix", "", "only the subjects that start with `PREFIX`")
	onlyUnused := cmd.Flags().Bool("unused", false, "only the versions that nothing was found to use")
	records := cmd.Flags().Int64("scan-records", 10_000_000, "the `NUMBER` of records that all topics share")
	asJSON := cmd.Flags().Bool("json", false, "print the answer as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *records < 0 || *prefix != "" && len(args) > 0 {
			return usageErrorf("give either a SUBJECT or --prefix, and a --scan-records that is not negative")
		}
		client, err := registry.connect()
		if err != nil {
			return err
		}
		usage := dependants.Usage{Report: &dependants.Report{}}
		query := url.Values{"ofSubject": {scopeOf(args)}, "subjectPrefix": {*prefix}, "scanRecords": {strconv.FormatInt(*records, 10)}}
		if err := client.Usage(cmd.Context(), query, &usage); err != nil {
			return onlyOnKanon("usage report", err)
		}
		if *onlyUnused {
			usage.Versions = slices.DeleteFunc(usage.Versions, func(v *dependants.Version) bool { return !v.Unused() })
		}
		if *asJSON {
			return printTo(cmd, func(out *terminal.Printer) { out.JSON(usage) })
		}
		return printTo(cmd, func(out *terminal.Printer) { printUsage(out, usage) })
	}
	return cmd
}

func printUsage(out *terminal.Printer, usage dependants.Usage) {
	for _, v := range usage.Versions {
		printVersionUsage(out, v)
	}
	if len(usage.Unused) > 0 {
		out.Printf("In what was looked at, no record, declared reader or referring schema uses:\n")
	}
	for _, key := range usage.Unused {
		out.Printf("  %s version %d\n", key.Subject, key.Version)
	}
	out.Printf("Read %s in full. Not looked at:\n", terminal.Count(usage.TopicsRead, "topic"))
	for _, gap := range usage.Gaps {
		out.Printf("  %s\n", gap.Text)
	}
	if !usage.Since.IsZero() {
		out.Printf("  fetches and registrations before %s\n", usage.Since.Format(time.RFC3339))
	}
	out.Printf("  other clusters, and subjects and topics that are hidden from you or from the registry\n")
}

func printVersionUsage(out *terminal.Printer, v *dependants.Version) {
	state := ""
	if v.Deleted {
		state = ", soft-deleted"
	}
	out.Printf("%s version %d (ID %d%s)\n", terminal.Bold.Of(v.Subject), v.Version, v.ID, state)
	line := func(label, text string) { out.Printf("  %-12s %s\n", label, text) }
	for _, topic := range v.Topics {
		text := fmt.Sprintf("%s: %s", topic.Name, terminal.Count(topic.Records, "record"))
		if len(topic.Groups) > 0 {
			text += ", yet to be read by " + strings.Join(topic.Groups, ", ")
		}
		line("Topic", text)
	}
	for _, name := range v.Readers {
		line("Reader", name)
	}
	for _, referrer := range v.Referrers {
		line("Referred by", fmt.Sprintf("%s version %d", referrer.Subject, referrer.Version))
	}
	line("Fetched", describeAccess(v.LastFetched))
	line("Registered", describeAccess(v.LastRegistered))
	out.Printf("\n")
}

func describeAccess(access *dependants.Access) string {
	if access == nil {
		return "not seen"
	}
	return access.At.Format(time.RFC3339) + " by " + access.By
}
