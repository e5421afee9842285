package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/cli/livecheck"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/schemas"
)

const includeUsage = "a `DIR` with files that the schemas refer to; repeatable"

// schemaFileFlags say how to read the schema files on a command line.
type schemaFileFlags struct {
	typeName string
	include  []string
}

func addSchemaFileFlags(cmd *cobra.Command) *schemaFileFlags {
	f := &schemaFileFlags{}
	f.add(cmd, includeUsage)
	return f
}

func (f *schemaFileFlags) add(cmd *cobra.Command, includes string) {
	cmd.Flags().StringArrayVarP(&f.include, "include", "I", nil, includes)
	cmd.Flags().StringVar(&f.typeName, "type", "", "the schema's `TYPE`: AVRO, PROTOBUF or JSON (default: by extension or content)")
}

func (f *schemaFileFlags) library() *schemafile.Library {
	return &schemafile.Library{Include: f.include}
}

func (f *schemaFileFlags) open(path string) (*schemafile.File, error) {
	given := schemas.Type(strings.ToUpper(f.typeName))
	if given != "" && !slices.Contains(formats.Types(), given) {
		return nil, usageErrorf("%q is not a schema type; the types are %v", f.typeName, formats.Types())
	}
	return f.library().Read(path, given)
}

// read reads one file, which has the likely type if its own is open.
func (f *schemaFileFlags) read(likely schemas.Type, path string) (*schemafile.File, error) {
	file, err := f.open(path)
	if err != nil {
		return nil, err
	}
	return file, file.Assume(likely)
}

// readVersions reads the versions of a file. One whose type is open takes that of the others.
func (f *schemaFileFlags) readVersions(cmd *cobra.Command, paths []string) ([]*schemafile.File, error) {
	var likely schemas.Type
	files := make([]*schemafile.File, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = f.open(path); err != nil {
			return nil, err
		}
		likely = cmp.Or(files[i].Type, likely)
	}
	for _, name := range schemafile.Align(files) {
		warnf(cmd, "%s is not in every file, so it is not compared", name)
	}
	for _, file := range files {
		if err := file.Assume(likely); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func warnAll(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		warnf(cmd, "%s", warning)
	}
}

// parseFor parses a file that is meant for a subject. References that no file
// supplies come from the registry.
func (f *schemaFileFlags) parseFor(ctx context.Context, subject *livecheck.Subject, path string) (*schemafile.File, schemas.Schema, error) {
	file, err := f.read(subject.Type(), path)
	if err != nil {
		return nil, nil, err
	}
	library := f.library()
	library.Fallback = func(name string) (*schemas.Reference, error) { return subject.Reference(ctx, name) }
	schema, err := library.Parse(file, subject.ParseOptions())
	return file, schema, err
}
