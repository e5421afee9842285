package schemafile

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kanon/kanon/schemas"
)

// This file is about Confluent's clients. They load a schema's references, and those
// of its references, into one flat map by name, where Kanon keeps each text's apart.

// resolveName resolves a $ref against the address of the document that holds it.
// Both may be relative, and then so is the result.
func resolveName(base, name string) string {
	from, baseErr := url.Parse(base)
	to, err := url.Parse(name)
	switch {
	case base == "" || baseErr != nil || err != nil || to.IsAbs():
		return name
	case from.IsAbs() || strings.HasPrefix(name, "/"):
		return from.ResolveReference(to).String()
	}
	return path.Join(path.Dir(base), name)
}

// address returns what a JSON Schema's own $refs are resolved against: its $id, or
// else the name that it was reached by.
func address(reached string, names schemas.Names) string {
	if len(names.Defined) == 0 {
		return reached
	}
	return resolveName(reached, names.Defined[0])
}

// Aliases returns the further references that a JSON Schema needs for Confluent's
// clients. They look a $ref up by its resolved address, so size.json in
// parts/part.json has to be known as parts/size.json too.
func (f *File) Aliases(source *schemas.Source) []schemas.Reference {
	if f.Type != schemas.JSON {
		return nil
	}
	var aliases []schemas.Reference
	root := address("", f.Names())
	known := map[string]*schemas.Source{}
	var visit func(holder *schemas.Source, base string, needed []string)
	visit = func(holder *schemas.Source, base string, needed []string) {
		for _, reference := range holder.References {
			wanted := resolveName(base, reference.Name)
			if known[wanted] != nil || !slices.Contains(needed, reference.Name) {
				continue
			}
			known[wanted] = reference.Source
			names := namesOf(schemas.JSON, reference.Source.Text)
			// Java resolves a reference's name against the top $id, and Python also knows each text's $id.
			foundByID := slices.Contains(names.Defined, wanted) && resolveName(root, reference.Name) == wanted
			direct := slices.ContainsFunc(source.References, func(r schemas.Reference) bool { return r.Name == wanted })
			if wanted != reference.Name && !foundByID && !direct {
				reference.Name = wanted
				aliases = append(aliases, reference)
			}
			visit(reference.Source, address(wanted, names), names.Needed)
		}
	}
	visit(source, root, f.Names().Needed)
	return aliases
}

// Warnings says why a client may fail to load the file with these references, although
// a registry takes it: one name stands for two schemas.
func (f *File) Warnings(source *schemas.Source) []string {
	if f.Type == schemas.Avro {
		return nil
	}
	var warnings []string
	texts, seen := map[string]string{}, map[*schemas.Source]bool{}
	var visit func(holder *schemas.Source)
	visit = func(holder *schemas.Source) {
		if seen[holder] {
			return
		}
		seen[holder] = true
		for _, reference := range holder.References {
			if text, ok := texts[reference.Name]; ok && text != reference.Source.Text {
				warnings = append(warnings, fmt.Sprintf("%s reaches two different schemas by the name %q, of which Confluent's clients keep only one; "+
					"rename one of the files", f.Path, reference.Name))
			}
			texts[reference.Name] = reference.Source.Text
			visit(reference.Source)
		}
	}
	visit(source)
	return slices.Compact(warnings)
}
