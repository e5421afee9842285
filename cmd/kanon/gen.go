package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/cli/avrogen"
)

func init() { commands = append(commands, newGenCommand) }

func newGenCommand() *cobra.Command {
	var packageName, output string
	var subjects, include []string
	var version int
	var options avrogen.Options
	cmd := &cobra.Command{
		Use:     "gen [FILE|DIR...]",
		GroupID: groupSchemas,
		Short:   "Generate Go types from Avro schemas",
		Long: `Generate one Go file with a type for every record, enum and fixed in the given
files, folders and subjects. Files may be schemas, Avro IDL or protocols. The types
bring their own encoders and decoders, which serde/avro uses by itself.`,
		Example: `  kanon gen --package shop --output shop/avro.go order.avsc refund.avsc
  kanon gen --package shop --subject orders-value --version 3
  kanon gen --package shop --json --constructors --go-type uuid=github.com/google/uuid.UUID schemas
  //go:generate kanon gen --output avro.go order.avsc`,
	}
	flags := cmd.Flags()
	flags.StringVar(&packageName, "package", "", "the Go package's `NAME` (default: that of go:generate, or the output's folder)")
	flags.StringVarP(&output, "output", "o", "", "the `FILE` to write (default: standard output)")
	flags.StringArrayVar(&subjects, "subject", nil, "a `SUBJECT` to read from the registry; repeatable")
	flags.IntVar(&version, "version", 0, "the `VERSION` of a single subject (default: the latest)")
	flags.StringArrayVarP(&include, "include", "I", nil, includeUsage)
	flags.BoolVar(&options.JSON, "json", false, "add json tags, and use types for decimals, dates and times of day that read well in JSON")
	flags.BoolVar(&options.Constructors, "constructors", false, "add a New function for each record, which fills in its defaults")
	flags.BoolVar(&options.ConnectTimes, "connect-times", false, "make times of the numbers that Kafka Connect and Debezium mark as dates and times")
	flags.StringToStringVar(&options.Names, "name", nil, "the Go name of a type or field, as `FULLNAME=NAME` or NAMESPACE.*=PREFIX*; repeatable")
	flags.StringToStringVar(&options.Types, "go-type", nil, "the Go type for uuid, decimal or a marked string, as `KIND=IMPORTPATH.TYPE`; repeatable")
	registry := addRegistryFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		packageName = cmp.Or(packageName, packageAt(output))
		switch {
		case len(paths)+len(subjects) == 0:
			return usageErrorf("give a schema file or --subject")
		case flags.Changed("version") && (len(subjects) != 1 || version < 1):
			return usageErrorf("--version takes a number from 1, and needs exactly one --subject")
		case packageName == "":
			return usageErrorf("give --package or --output")
		}
		inputs, err := avrogen.FromFiles(paths, include)
		if err != nil {
			return err
		}
		for _, subject := range subjects {
			client, err := registry.connect()
			if err != nil {
				return err
			}
			input, err := avrogen.FromSubject(cmd.Context(), client, subject, version)
			if err != nil {
				return err
			}
			inputs = append(inputs, input)
		}
		code, err := avrogen.Generate(packageName, inputs, options)
		if err != nil {
			return err
		}
		if output != "" {
			return avrogen.WriteFile(output, code)
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s", code)
		return err
	}
	return cmd
}

// packageAt names the package that a file will be in: the one that a
// generate directive runs in, or else the file's folder. It returns "" if neither is known.
func packageAt(path string) string {
	if generating := os.Getenv("GOPACKAGE"); path == "" || generating != "" && filepath.Dir(path) == "." {
		return generating
	}
	absolute, _ := filepath.Abs(path) // Without a working folder, the name is refused later.
	return filepath.Base(filepath.Dir(absolute))
}
