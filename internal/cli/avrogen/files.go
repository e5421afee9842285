package avrogen

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// FromFiles reads schema files, Avro IDL and protocols, and all of those in and below
// folders. The types that one refers to may be defined in another, beside it or in
// the included folders.
func FromFiles(paths, include []string) ([]Input, error) {
	library := &schemafile.Library{Include: slices.Clone(include)}
	isFolder := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	}
	for _, path := range paths {
		if isFolder(path) {
			library.Include = append(library.Include, path)
		}
	}
	var files []*schemafile.File
	for _, path := range paths {
		read := readFile
		if isFolder(path) {
			read = readFolder
		}
		found, err := read(library, path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no Avro record, enum or fixed type to generate", path)
		}
		files = append(files, found...)
	}
	inputs := make([]Input, len(files))
	for i, file := range files {
		schema, err := library.Parse(file, schemas.ParseOptions{})
		if err != nil {
			return nil, err
		}
		inputs[i] = Input{Origin: file.Path, Schema: schema.(*avro.Schema)}
	}
	return inputs, nil
}

func readFile(library *schemafile.Library, path string) ([]*schemafile.File, error) {
	file, err := library.Read(path, schemas.Avro)
	if err != nil {
		return nil, err
	}
	parts := file.Whole()
	library.Named = append(library.Named, parts...)
	return parts, nil
}

// readFolder leaves out other formats, and schemas without a named type, such as
// that of a string key.
func readFolder(library *schemafile.Library, dir string) ([]*schemafile.File, error) {
	paths, err := schemafile.List(dir, true)
	if err != nil {
		return nil, err
	}
	var files []*schemafile.File
	for _, path := range paths {
		file, err := library.Read(path, "")
		if err != nil {
			return nil, err
		}
		if file.Type != schemas.Avro {
			continue
		}
		// A broken .avsc file is kept, so that it is reported. A .json file may be a list of records.
		names, err := avro.Format{}.Names(file.Text)
		if len(names.Defined) > 0 || schemafile.IsIDL(path) || err != nil && filepath.Ext(path) != ".json" {
			files = append(files, file.Whole()...)
		}
	}
	return files, nil
}

// FromSubject reads a version of a subject; 0 is the latest.
func FromSubject(ctx context.Context, client *remote.Client, subject string, version int) (Input, error) {
	input := Input{Origin: fmt.Sprintf("subject %q", subject)}
	registered, err := client.Version(ctx, remote.Key{Subject: subject, Version: cmp.Or(version, remote.Latest)})
	if err != nil {
		return input, err
	}
	if format := cmp.Or(registered.SchemaType, schemas.Avro); format != schemas.Avro {
		return input, fmt.Errorf("%s holds a schema of type %s, and only AVRO can be generated", input.Origin, format)
	}
	source, err := remote.NewResolver(client).Source(ctx, registered)
	if err != nil {
		return input, err
	}
	schema, err := avro.Format{}.Parse(*source, schemas.ParseOptions{Lenient: true})
	if err != nil {
		return input, fmt.Errorf("%s: %w", input.Origin, err)
	}
	input.Schema = schema.(*avro.Schema)
	return input, nil
}

// WriteFile writes generated code, and its folder if that is missing. It
// replaces only a file that was itself generated.
func WriteFile(path string, code []byte) error {
	if old, err := os.ReadFile(path); err == nil && len(old) > 0 && !bytes.Contains(old, []byte(marker)) {
		return fmt.Errorf("%s was not written by kanon gen; remove it or choose another name", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, code, 0o666)
}
