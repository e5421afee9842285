package protobuf

import (
	"strings"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kanon/kanon/internal/format/proto/protofile"
	"github.com/kanon/kanon/schemas"
)

// source prints a file and, once each, the files that it imports.
func (c *config) source(file protoreflect.FileDescriptor, textOf func(*descriptorpb.FileDescriptorProto) string, done map[string]*schemas.Source) *schemas.Source {
	if source := done[file.Path()]; source != nil {
		return source
	}
	descriptor := protodesc.ToFileDescriptorProto(file)
	dropUsualJSONNames(descriptor.GetExtension(), descriptor.GetMessageType())
	source := &schemas.Source{Text: textOf(descriptor)}
	done[file.Path()] = source
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i).FileDescriptor
		if imported.IsPlaceholder() || protofile.IsBuiltIn(imported.Path()) && !c.registerBuiltIns {
			continue
		}
		subject := imported.Path()
		if c.referenceSubject != nil {
			subject = c.referenceSubject(subject)
		}
		source.References = append(source.References, schemas.Reference{Name: imported.Path(), Subject: subject, Source: c.source(imported, textOf, done)})
	}
	return source
}

// reachesEdition reports whether a file, or one that it imports, has an edition.
func reachesEdition(file protoreflect.FileDescriptor, seen map[string]bool) bool {
	seen[file.Path()] = true
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i).FileDescriptor
		if !seen[imported.Path()] && reachesEdition(imported, seen) {
			return true
		}
	}
	return file.Syntax() == protoreflect.Editions
}

// dropUsualJSONNames removes the names that protoc fills in for Go's generator
// and that the author never wrote.
func dropUsualJSONNames(fields []*descriptorpb.FieldDescriptorProto, messages []*descriptorpb.DescriptorProto) {
	for _, f := range fields {
		words := strings.Split(f.GetName(), "_")
		for i := 1; i < len(words); i++ {
			if words[i] != "" {
				words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
			}
		}
		if f.GetJsonName() == strings.Join(words, "") {
			f.JsonName = nil
		}
	}
	for _, m := range messages {
		dropUsualJSONNames(m.GetField(), m.GetNestedType())
		dropUsualJSONNames(m.GetExtension(), nil)
	}
}
