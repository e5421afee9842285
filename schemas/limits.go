package schemas

import "cmp"

// Limits bound the work that a schema or a record can cause. A zero field
// means its default.
type Limits struct {
	// SchemaDepth is the deepest nesting in a schema; 256 by default.
	SchemaDepth int
	// SchemaParts is the most parts in a schema with all its references;
	// 500,000 by default. A part is a JSON value, a JSON Schema's subschema, or
	// a Protobuf declaration or option. The default does not apply under
	// ParseOptions.Lenient, because a stored schema must load.
	SchemaParts int
	// References is the most schemas reached from one; 1,000 by default.
	References int
	// RecordDepth is the deepest nesting in a record; 1,000 by default.
	RecordDepth int
	// RecordBytes is the memory to decode one record; 64 MiB by default.
	RecordBytes int
}

// WithDefaults fills in every zero field.
func (l Limits) WithDefaults() Limits {
	return Limits{
		SchemaDepth: cmp.Or(l.SchemaDepth, 256),
		SchemaParts: cmp.Or(l.SchemaParts, 500_000),
		References:  cmp.Or(l.References, 1000),
		RecordDepth: cmp.Or(l.RecordDepth, 1000),
		RecordBytes: cmp.Or(l.RecordBytes, 64<<20),
	}
}
