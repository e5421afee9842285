package protofile

import (
	"cmp"
	"slices"
)

// edition2023 is the only edition that protocompile compiles.
const edition2023 = "2023"

// feature returns the value that a declaration's options, or else the file's,
// give a feature. It gives "" for the edition's default, and in a file that has
// no edition. The features that bear on records cannot be set on a message.
func (f *File) feature(own []option, name string) string {
	if f.Edition == "" {
		return ""
	}
	return cmp.Or(featureIn(own, name), featureIn(f.options, name))
}

func featureIn(options []option, name string) string {
	for _, o := range options {
		if o.custom {
			continue
		}
		if o.name == "features."+name {
			return o.value.text
		}
		entries := o.value.entries
		if i := slices.IndexFunc(entries, func(e option) bool { return e.name == name }); i >= 0 && o.name == "features" {
			return entries[i].value.text
		}
	}
	return ""
}

// IsRequired reports whether the field is required, by its label or by a feature.
func (f *Field) IsRequired() bool {
	return f.Label == Required || f.legacyRequired
}

// IsDelimited reports whether a feature has a field of this message encoded as
// a group, provided that the field's type is a message.
func (m *Message) IsDelimited(f *Field) bool {
	return f.Key == "" && m.File.feature(f.options, "message_encoding") == "DELIMITED"
}

// isOpen reports whether a field of the enum holds numbers that it does not list.
func (e *Enum) isOpen() bool {
	return e.File.IsProto3() || e.File.Edition != "" && e.File.feature(e.options, "enum_type") != "CLOSED"
}
