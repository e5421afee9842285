package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
)

func init() {
	commands = append(commands, newLinksCommand)
	for _, format := range []string{"avro", "protobuf", "json-schema"} {
		linkNames["kafka-"+format+"-console-producer"] = []string{"produce", "--format", format}
		linkNames["kafka-"+format+"-console-consumer"] = []string{"consume", "--format", format}
	}
}

func newLinksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "links DIR",
		GroupID: groupRecords,
		Short:   "Link this program into a directory under Confluent's six console tool names",
		Example: "  kanon links ~/.local/bin",
		Args:    takesArgs(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "replace files that have those names")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		program, err := os.Executable()
		if err != nil {
			return err
		}
		var links []string
		for _, name := range slices.Sorted(maps.Keys(linkNames)) {
			link := filepath.Join(args[0], name)
			if _, err := os.Lstat(link); err == nil && !*force && !isSameFile(link, program) {
				return fmt.Errorf("%s exists; --force replaces it", link)
			}
			links = append(links, link)
		}
		if err := os.MkdirAll(args[0], 0o755); err != nil {
			return err
		}
		for _, link := range links {
			if err := replaceLink(link, program); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s -> %s\n", link, program)
		}
		return nil
	}
	return cmd
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func replaceLink(link, program string) error {
	if isSameFile(link, program) {
		return nil
	}
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(program, link)
}
