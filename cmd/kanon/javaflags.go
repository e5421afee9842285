package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// javaFlags annotates a command that stands in for one of Kafka's tools.
const javaFlags = "java-flags"

// withTwoDashes rewrites "-topic" as "--topic" for a command that stands in for one
// of Kafka's tools, whose parser takes both. It leaves the values of flags alone.
func withTwoDashes(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args[:min(len(args), 1)])
	if err != nil || cmd.Annotations[javaFlags] == "" {
		return args
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	args = slices.Clone(args)
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		flag := cmd.Flags().Lookup(name)
		if flag == nil || !strings.HasPrefix(args[i], "-") {
			continue
		}
		args[i] = "--" + strings.TrimLeft(args[i], "-")
		if !hasValue && flag.NoOptDefVal == "" {
			i++
		}
	}
	return args
}
