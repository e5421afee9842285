package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/client/impact"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde"
)

func init() { commands = append(commands, newImpactCommand) }

type impactFlags struct {
	files          *schemaFileFlags
	registry       *registryFlags
	kafka          *kafkaFlags
	topic, subject string
	key, json      bool
	conditions     []string
	ruleSet        ruleSetFlag
}

func newImpactCommand() *cobra.Command {
	var f impactFlags
	cmd := &cobra.Command{
		Use:     "impact --topic TOPIC [flags] [CANDIDATE]",
		GroupID: groupRecords,
		Short:   "Count a topic's records by schema, and try a new schema on them",
		Long: `Read a topic to its present end. Report the schema IDs in it, the records that a
CANDIDATE schema file could not read, and the consumer groups that have yet to read them.

With --condition or --rule-set, also count the records that new conditions would refuse.

The exit status is 1 if the candidate cannot read some record, or if a condition refuses one
or could not be tried on one. It is 2 on an error.`,
		Example: `  kanon impact --topic orders
  kanon impact --topic orders order-v3.avsc
  kanon impact --topic orders --condition 'message.quantity > 0'`,
		Args: takesArgs(0, 1),
		RunE: givesVerdict(f.run),
	}
	f.files, f.registry, f.kafka = addSchemaFileFlags(cmd), addRegistryFlags(cmd), addKafkaFlags(cmd, kafkaUsage)
	cmd.Flags().StringVar(&f.topic, "topic", "", "the `TOPIC` to read")
	cmd.Flags().StringVar(&f.subject, "subject", "", "the topic's `SUBJECT`, for its context and references (default TOPIC-value or TOPIC-key)")
	cmd.Flags().StringArrayVar(&f.conditions, "condition", nil, "try the CEL condition `EXPR` on each record (repeatable)")
	f.ruleSet.add(cmd, "try the write conditions of the rule set in the JSON `FILE` on each record")
	cmd.Flags().BoolVar(&f.key, "key", false, "look at keys in place of values")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the report as JSON")
	return cmd
}

func (f *impactFlags) run(cmd *cobra.Command, args []string) (bool, error) {
	if f.topic == "" {
		return false, usageErrorf("--topic is required")
	}
	byTopic, err := serde.TopicName(f.topic, "", f.key)
	if err != nil {
		return false, err
	}
	progress := terminal.NewProgress(cmd.ErrOrStderr())
	options := impact.Options{Topic: f.topic, Key: f.key, Subject: cmp.Or(f.subject, byTopic), Progress: progress.Update}
	if options.RuleSet, err = f.rules(); err != nil {
		return false, err
	}
	if options.Registry, err = f.registry.connect(); err != nil {
		return false, err
	}
	if len(args) > 0 {
		if options.Candidate, err = f.candidate(cmd.Context(), options.Registry, options.Subject, args[0]); err != nil {
			return false, err
		}
	}
	if options.Kafka, err = f.kafka.connect(cmd); err != nil {
		return false, err
	}
	defer options.Kafka.Close()
	report, err := impact.Scan(cmd.Context(), options)
	progress.Clear()
	if err != nil {
		return false, err
	}
	if report.GroupsError != "" {
		warnf(cmd, "consumer groups may be missing: %s", report.GroupsError)
	}
	conditionsHold := report.Conditions == nil || report.Conditions.Refused == 0 && len(report.Conditions.Unchecked) == 0
	return report.Unreadable == 0 && conditionsHold, printTo(cmd, func(out *terminal.Printer) {
		if f.json {
			out.JSON(report)
		} else {
			impactView{report, scopeOf(args), f.key}.print(out)
		}
	})
}

// rules returns nil if the flags name no condition.
func (f *impactFlags) rules() (*contract.RuleSet, error) {
	set, err := f.ruleSet.read()
	for _, expr := range f.conditions {
		rule := contract.Rule{Name: expr, Type: "CEL", Kind: contract.Condition, Mode: contract.Write, Expr: expr}
		set = contract.MergeRuleSets(set, &contract.RuleSet{DomainRules: []contract.Rule{rule}})
	}
	return set, err
}

func (f *impactFlags) candidate(ctx context.Context, client *remote.Client, name, path string) (schemas.Schema, error) {
	subject, err := livecheck.Load(ctx, client, remote.NewResolver(client), name)
	if err != nil {
		return nil, err
	}
	_, schema, err := f.files.parseFor(ctx, subject, path)
	return schema, err
}

type impactView struct {
	*impact.Report
	// candidate is the path of the schema that was tried, if one was.
	candidate string
	key       bool
}

func (v impactView) print(out *terminal.Printer) {
	null := "tombstone"
	if v.key {
		null = "null key"
	}
	out.Printf("%s: %s in %s; %s, %s without a schema\n", v.Topic, terminal.Count(v.Records, "record"),
		terminal.Count(v.Partitions, "partition"), terminal.Count(v.Tombstones, null), terminal.Number(v.Unframed))
	var schemaRows, groupRows [][]string
	for _, usage := range v.Schemas {
		schemaRows = append(schemaRows, []string{usageName(usage), usageHolders(usage), terminal.Number(usage.Records), terminal.Number(usage.Unreadable)})
	}
	for _, group := range v.Groups {
		var ids []string
		for _, id := range slices.Sorted(maps.Keys(group.ByID)) {
			ids = append(ids, strconv.Itoa(id))
		}
		groupRows = append(groupRows, []string{group.Name, terminal.Number(group.Unread), strings.Join(ids, ", "), terminal.Number(group.Unreadable)})
	}
	v.table(out, []string{"ID", "REGISTERED AS", "RECORDS", "UNREADABLE"}, schemaRows)
	v.table(out, []string{"GROUP", "UNREAD", "OF IDS", "UNREADABLE"}, groupRows)
	switch {
	case v.candidate == "":
	case v.Unreadable == 0:
		out.Printf("\n%s\n", terminal.Green.Of(v.candidate+" reads every record that has a schema."))
	default:
		out.Printf("\n%s\n", terminal.Red.Of(fmt.Sprintf("%s cannot read %s, such as:", v.candidate, terminal.Count(v.Unreadable, "record"))))
		for _, usage := range v.Schemas {
			for _, example := range usage.Examples {
				out.Printf("  partition %d, offset %d (ID %s): %s\n", example.Partition, example.Offset, usageName(usage), example.Reason)
			}
		}
	}
	if v.Conditions != nil {
		printConditions(out, v.Conditions)
	}
}

func printConditions(out *terminal.Printer, c *impact.Conditions) {
	out.Printf("\n")
	for _, name := range slices.Sorted(maps.Keys(c.ByRule)) {
		out.Printf("%s\n", terminal.Red.Of(fmt.Sprintf("The condition %q would refuse %s.", name, terminal.Count(c.ByRule[name], "record"))))
	}
	for _, example := range c.Examples {
		out.Printf("  partition %d, offset %d: %s\n", example.Partition, example.Offset, example.Reason)
	}
	for _, reason := range slices.Sorted(maps.Keys(c.Unchecked)) {
		out.Printf("Not tried on %s: %s.\n", terminal.Count(c.Unchecked[reason], "record"), reason)
	}
	if c.Refused == 0 && len(c.Unchecked) == 0 {
		out.Printf("%s\n", terminal.Green.Of("The conditions hold for every record that has a schema."))
	}
}

// table drops the last column, which concerns the candidate, if there is none.
func (v impactView) table(out *terminal.Printer, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	if v.candidate == "" {
		header = header[:len(header)-1]
		for i := range rows {
			rows[i] = rows[i][:len(header)]
		}
	}
	out.Printf("\n")
	out.Table(header, rows)
}

func usageName(usage *impact.Usage) string {
	if usage.ID == 0 && usage.GUID != "" {
		return usage.GUID
	}
	return strconv.Itoa(usage.ID)
}

func usageHolders(usage *impact.Usage) string {
	if len(usage.Versions) == 0 {
		return usage.Problem
	}
	first := versionNamer(usage.Versions[0].Subject)(usage.Versions[0].Version)
	if len(usage.Versions) > 1 {
		return fmt.Sprintf("%s and %d more", first, len(usage.Versions)-1)
	}
	return first
}
