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
	f.addType(cmd)
	cmd.Flags().StringArrayVarP(&f.include, "include", "I", nil, includeUsage)
	return f
}

func (f *schemaFileFlags) addType(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.typeName, "type", "", "the schema's `TYPE`: AVRO, PROTOBUF or JSON (default: by extension or content)")
}

func (f *schemaFileFlags) library() *schemafile.Library {
	return &schemafile.Library{Include: f.include}
}

// read reads files that belong together. One whose type is open takes that of
// the others, or else likely.
func (f *schemaFileFlags) read(likely schemas.Type, paths ...string) ([]*schemafile.File, error) {
	given := schemas.Type(strings.ToUpper(f.typeName))
	if given != "" && !slices.Contains(formats.Types(), given) {
		return nil, usageErrorf("%q is not a schema type; the types are %v", f.typeName, formats.Types())
	}
	files := make([]*schemafile.File, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = schemafile.Read(path, given); err != nil {
			return nil, err
		}
		likely = cmp.Or(files[i].Type, likely)
	}
	for _, file := range files {
		if err := file.Assume(likely); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// parseFor parses a file that is meant for a subject. References that no file
// supplies come from the registry.
func (f *schemaFileFlags) parseFor(ctx context.Context, subject *livecheck.Subject, path string) (*schemafile.File, schemas.Schema, error) {
	files, err := f.read(subject.Type(), path)
	if err != nil {
		return nil, nil, err
	}
	library := f.library()
	library.Fallback = func(name string) (*schemas.Reference, error) { return subject.Reference(ctx, name) }
	schema, err := library.Parse(files[0], subject.ParseOptions())
	return files[0], schema, err
}
