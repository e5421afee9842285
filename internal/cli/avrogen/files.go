package avrogen

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/avro"
)

// FromFiles reads schema files. The types that one refers to may be defined
// beside it or in the included folders.
func FromFiles(paths, include []string) ([]Input, error) {
	var inputs []Input
	library := schemafile.Library{Include: include}
	for _, path := range paths {
		file, err := schemafile.Read(path, schemas.Avro)
		if err != nil {
			return nil, err
		}
		schema, err := library.Parse(file, schemas.ParseOptions{})
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, Input{Origin: path, Schema: schema.(*avro.Schema)})
	}
	return inputs, nil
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
