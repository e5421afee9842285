package protobuf

// Confluent's refusals.
const (
	packageChanged     = "PACKAGE_CHANGED"
	messageRemoved     = "MESSAGE_REMOVED"
	kindChanged        = "FIELD_KIND_CHANGED"
	scalarKindChanged  = "FIELD_SCALAR_KIND_CHANGED"
	namedTypeChanged   = "FIELD_NAMED_TYPE_CHANGED"
	labelChanged       = "FIELD_NUMERIC_LABEL_CHANGED"
	requiredAdded      = "REQUIRED_FIELD_ADDED"
	requiredRemoved    = "REQUIRED_FIELD_REMOVED"
	oneofFieldRemoved  = "ONEOF_FIELD_REMOVED"
	movedToOneof       = "MULTIPLE_FIELDS_MOVED_TO_ONEOF"
	movedToExistingOne = "FIELD_MOVED_TO_EXISTING_ONEOF"
)

// The hazards that Confluent lets through.
const (
	rangeNarrowed      = "FIELD_RANGE_NARROWED"
	bytesToString      = "FIELD_BYTES_TO_STRING"
	repeatedToSingular = "FIELD_REPEATED_TO_SINGULAR"
	becameRequired     = "FIELD_BECAME_REQUIRED"
	becameExclusive    = "FIELDS_BECAME_EXCLUSIVE"
	encodingChanged    = "FIELD_ENCODING_CHANGED"
	defaultChanged     = "FIELD_DEFAULT_CHANGED"
	fieldRenumbered    = "FIELD_RENUMBERED"
	constantRenumbered = "ENUM_CONST_RENUMBERED"
	constantUnknown    = "CLOSED_ENUM_CONST_MISSING"
	enumReplaced       = "FIELD_ENUM_REPLACED"
	reservedReused     = "RESERVED_NUMBER_REUSED"
	presenceChanged    = "FIELD_PRESENCE_CHANGED"
	utf8Enforced       = "FIELD_UTF8_ENFORCED"
	enumClosed         = "ENUM_BECAME_CLOSED"
	schemaUnusable     = "SCHEMA_NOT_USABLE"
)

type rule struct {
	// message takes the path, the reader's side, the writer's, and a detail.
	message string
	// fix is the advice when the new schema reads. forwardFix, if there is one,
	// is that when it writes.
	fix, forwardFix string
}

const (
	keepType    = "Keep the field's old type, and add a field with a new number for the new one."
	keepLabel   = "Keep the field's old label, and add a field with a new number if you need the other."
	keepNumber  = "Give the name its old number back, since records hold numbers and not names."
	keepApart   = "Keep the existing fields where they were; only new fields, or a single old one, can form a oneof."
	keepInOneof = "Keep the fields in one oneof until no consumer uses the old schema."
	fixImport   = "Correct the change inside the imported message, or keep referring to the earlier version of its file."
	addOptional = "Make the new field optional."
	keepNeeded  = "Keep the required field, and mark it [deprecated = true] if it is no longer wanted."
)

// rules has Confluent's wording for its refusals, the double space included.
var rules = map[string]rule{
	packageChanged: {
		message: "The package at '%[1]s' in the %[2]s schema does not match the package in the %[3]s schema",
		fix:     "Keep the old package, and use an option such as go_package or java_package to move the generated code.",
	},
	messageRemoved: {
		message:    "The %[2]s schema is missing a MESSAGE type at path '%[1]s' in the %[3]s schema",
		fix:        "Keep the message under its old name, even if nothing uses it.",
		forwardFix: "Define the new message in another file and import it as a reference, or use the level BACKWARD.",
	},
	kindChanged: {
		message: "The type of a field at path '%[1]s' in the %[2]s schema does not match the %[3]s schema",
		fix:     keepType,
	},
	scalarKindChanged: {
		message: "The kind of a SCALAR field at path '%[1]s' in the %[2]s schema does not match its kind in the %[3]s schema",
		fix:     keepType,
	},
	namedTypeChanged: {
		message: "The type of a MESSAGE field at path '%[1]s' in the %[2]s schema does not match its type in the %[3]s schema",
		fix:     keepType,
	},
	labelChanged: {
		message: "The label for a NUMERIC field at path '%[1]s' in the %[2]s schema does not match its label in the %[3]s schema",
		fix:     keepLabel,
	},
	requiredAdded: {
		message: "A required field  at path '%[1]s' in the %[2]s schema is missing in the %[3]s schema",
		fix:     addOptional, forwardFix: keepNeeded,
	},
	requiredRemoved: {
		message: "The %[2]s schema is missing a required field at path: '%[1]s' in the %[3]s schema",
		fix:     keepNeeded, forwardFix: addOptional,
	},
	oneofFieldRemoved: {
		message:    "The %[2]s schema is missing a oneof field at path '%[1]s' in the %[3]s schema",
		fix:        "Keep the field in its oneof, and mark it [deprecated = true] if it is no longer wanted.",
		forwardFix: "Add the new field outside the oneof, or use the level BACKWARD and upgrade consumers first.",
	},
	movedToOneof: {
		message: "Multiple fields in the oneof at path '%[1]s' in the %[2]s schema are outside a oneof in the %[3]s schema",
		fix:     keepApart, forwardFix: keepInOneof,
	},
	movedToExistingOne: {
		message: "A field in the oneof at path '%[1]s' in the %[2]s schema is outside an existing oneof in the %[3]s schema",
		fix:     keepApart, forwardFix: keepInOneof,
	},

	rangeNarrowed: {
		message: "The field at path '%[1]s' cannot hold in the %[2]s schema every value that it can in the %[3]s schema (%[4]s)",
		fix:     keepType,
	},
	bytesToString: {
		message: "The field at path '%[1]s' is a string in the %[2]s schema, but its bytes in the %[3]s schema need not be UTF-8",
		fix:     keepType,
	},
	repeatedToSingular: {
		message: "The field at path '%[1]s' holds one value in the %[2]s schema and any number in the %[3]s schema",
		fix:     keepLabel,
	},
	becameRequired: {
		message: "The field at path '%[1]s' is required in the %[2]s schema and can be left out in the %[3]s schema",
		fix:     "Make the field optional.", forwardFix: "Keep the field required until no consumer uses the old schema.",
	},
	becameExclusive: {
		message: "The oneof at path '%[1]s' in the %[2]s schema holds fields that can be set together in the %[3]s schema",
		fix:     keepApart, forwardFix: keepInOneof,
	},
	encodingChanged: {
		message: "The field at path '%[1]s' is encoded differently in the %[2]s schema and the %[3]s schema (%[4]s)",
		fix:     keepType,
	},
	defaultChanged: {
		message: "The field at path '%[1]s' has another default in the %[2]s schema than in the %[3]s schema (%[4]s)",
		fix:     "Keep the old default, which for an enum is its first constant, since records do not hold it.",
	},
	fieldRenumbered: {
		message: "The field at path '%[1]s' in the %[3]s schema has another number in the %[2]s schema (%[4]s)",
		fix:     keepNumber,
	},
	constantRenumbered: {
		message: "The enum constant at path '%[1]s' in the %[3]s schema has another number in the %[2]s schema (%[4]s)",
		fix:     keepNumber,
	},
	constantUnknown: {
		message:    "The closed enum of the %[2]s schema cannot hold the constant at path '%[1]s' in the %[3]s schema (%[4]s)",
		fix:        "Keep the constant, and mark it [deprecated = true] if it is no longer wanted.",
		forwardFix: "Upgrade every consumer before a producer writes the new constant.",
	},
	enumReplaced: {
		message: "The field at path '%[1]s' has an enum with other meanings in the %[2]s schema than in the %[3]s schema (%[4]s)",
		fix:     keepType,
	},
	reservedReused: {
		message: "The number at path '%[1]s' in the %[2]s schema is reserved in the %[3]s schema, so earlier records may hold something else under it",
		fix:     "Keep the number reserved, and take one that has never been used.",
	},
	presenceChanged: {
		message: "The field at path '%[1]s' tells unset from zero in only one of the %[2]s schema and the %[3]s schema",
		fix:     "Set features.field_presence so that the field keeps its presence; that of a plain proto3 field is IMPLICIT.",
	},
	utf8Enforced: {
		message: "The string at path '%[1]s' must be UTF-8 in the %[2]s schema, but need not be in the %[3]s schema",
		fix:     "Set features.utf8_validation as it was; that of proto2 is NONE, and that of proto3 is VERIFY.",
	},
	enumClosed: {
		message: "The field at path '%[1]s' holds only the listed constants in the %[2]s schema, and any number in the %[3]s schema",
		fix:     "Set features.enum_type as it was; that of proto2 is CLOSED, and that of proto3 is OPEN.",
	},
	schemaUnusable: {
		message: "Records at path '%[1]s' cannot be read or written under the new schema: %[4]s",
		fix:     "Correct the schema so that protoc would compile it.",
	},
}
