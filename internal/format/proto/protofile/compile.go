package protofile

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kanon/kanon/schemas"
)

// maxCompiledBytes bounds the text, with that of all references, that is given
// to protocompile, which needs far more memory for it than our parser does.
const maxCompiledBytes = 1 << 20

var errTooLargeToCompile = fmt.Errorf("it has more than %d KiB of text with its references", maxCompiledBytes>>10)

// compile compiles text in the place of the root file, by protoc's rules. It
// reports the first fault that protoc would as a *schemas.SyntaxError.
func (s *Set) compile(text string) (protoreflect.FileDescriptor, error) {
	size := len(text)
	for file := range s.origins {
		size += len(file.Text)
	}
	if size > maxCompiledBytes {
		return nil, errTooLargeToCompile
	}
	textAt := func(path string) string {
		if path == rootPath {
			return text
		}
		if file := s.byPath[path]; file != nil {
			return file.Text
		}
		return confluentFiles[path]
	}
	find := func(path string) (protocompile.SearchResult, error) {
		switch {
		case path == rootPath || textAt(path) != "":
			return protocompile.SearchResult{Source: strings.NewReader(textAt(path))}, nil
		case googleFiles[path] != nil:
			return protocompile.SearchResult{Desc: googleFiles[path]}, nil
		}
		return protocompile.SearchResult{}, fmt.Errorf("no reference supplies the import %q", path)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find)), MaxParallelism: 1}
	files, err := compiler.Compile(context.Background(), rootPath)
	if err == nil {
		return files[0], nil
	}
	placed, ok := errors.AsType[reporter.ErrorWithPos](err)
	if !ok {
		return nil, &schemas.SyntaxError{Message: err.Error()}
	}
	place := placed.GetPosition()
	fault := syntaxError(strings.TrimPrefix(textAt(place.Filename), "\ufeff"), place.Offset, "%.500v", placed.Unwrap())
	if place.Filename != rootPath {
		fault.Reference = place.Filename
	}
	return nil, fault
}

// CheckEdition refuses a root file that has an edition and that protoc would
// refuse. Confluent's registry takes no such file, so there is no laxness to match.
func (s *Set) CheckEdition() error {
	if s.Root.Edition == "" {
		return nil
	}
	_, err := s.compile(s.Root.Text)
	if fault, ok := errors.AsType[*schemas.SyntaxError](err); err == nil || ok && fault.Reference == "" {
		return err
	}
	// The file is too large, or a reference is one that only the registry takes.
	// Warnings says so. Its records must be readable all the same.
	return s.CheckUsable()
}

// CheckUsable refuses what would keep a message from being read or written.
func (s *Set) CheckUsable() error {
	runtime, err := s.Runtime()
	if err != nil {
		return err
	}
	return runtime.Fault()
}

// Warnings says if protoc would refuse the root file, or would not take the
// text that the registry stores for it to mean the same.
func (s *Set) Warnings(normalize bool) []schemas.Warning {
	warn := func(rule, fix, format string, args ...any) []schemas.Warning {
		return []schemas.Warning{{Rule: rule, Message: fmt.Sprintf(format, args...), Fix: fix}}
	}
	if s.Root.lostEdition {
		return warn("STORED_TEXT_DIFFERS", "Register the file's text instead of its descriptor.",
			"The descriptor has an edition, but is stored as proto2, as Confluent stores it, so its features have no effect")
	}
	written, err := s.compile(s.Root.Text)
	if fault, ok := errors.AsType[*schemas.SyntaxError](err); ok {
		return []schemas.Warning{s.refusalWarning(*fault)}
	}
	if err != nil {
		return warn("PROTOC_NOT_RUN", "Compile the file with protoc or buf.", "The schema was not checked by protoc's rules, because %v", err)
	}

	stored, name, fix := s.Root.Canonical(), "stored text", "Write this part in another way: the stored text decides the GUID, so it must stay Confluent's."
	if normalize {
		stored, name = s.Normalized(), "normalized text"
		fix = "Register it without normalize, or write this part in another way, such as a custom option as one { … } value."
	}
	reprinted, err := s.compile(stored)
	if fault, ok := errors.AsType[*schemas.SyntaxError](err); ok {
		return warn("STORED_TEXT_DIFFERS", fix, "The schema is valid, but its %s, which follows Confluent's rules, is not, and clients that compile it fail: %s", name, fault.Message)
	}
	if err != nil {
		return warn("PROTOC_NOT_RUN", "Compile it with protoc or buf.", "The schema's %s was not checked by protoc's rules, because %v", name, err)
	}
	if changed := firstChange(written, reprinted); changed != "" {
		return warn("STORED_TEXT_DIFFERS", fix, "In the schema's %s, which follows Confluent's rules, %s is missing or has another number or default", name, changed)
	}
	return nil
}

func (s *Set) refusalWarning(fault schemas.SyntaxError) schemas.Warning {
	warning := schemas.Warning{Rule: "PROTOC_REFUSES", Fix: "Correct the schema, since programs that compile it, such as confluent-kafka-go, cannot use it."}
	if fault.Reference == "" {
		if !s.Root.Printed {
			warning.Position = fault.Position
		}
		fault.Position = schemas.Position{}
	}
	warning.Message = "The registry takes this schema, but protoc would refuse it: " + fault.Error()
	return warning
}

// firstChange names a field or enum constant that two forms of one file do not
// agree on, or gives "".
func firstChange(before, after protoreflect.FileDescriptor) protoreflect.FullName {
	meanings := map[protoreflect.FullName]string{}
	eachMeaning(after, func(name protoreflect.FullName, meaning string) { meanings[name] = meaning })
	var changed protoreflect.FullName
	eachMeaning(before, func(name protoreflect.FullName, meaning string) {
		if changed == "" && meanings[name] != meaning {
			changed = name
		}
	})
	return changed
}

func eachMeaning(file protoreflect.FileDescriptor, visit func(name protoreflect.FullName, meaning string)) {
	_ = walk.Descriptors(file, func(d protoreflect.Descriptor) error { // it fails only if this function does
		switch d := d.(type) {
		case protoreflect.FieldDescriptor:
			visit(d.FullName(), fmt.Sprint(d.Number(), d.Default()))
		case protoreflect.EnumValueDescriptor:
			visit(d.FullName(), fmt.Sprint(d.Number()))
		}
		return nil
	})
}
