package schemas

// Warning is a flaw in a schema that the registry accepts, as Confluent's does,
// but on which other programs can fail.
type Warning struct {
	// Rule is a stable name such as "PROTOC_REFUSES".
	Rule string
	// Position is the place in the schema's own text, if it is known.
	Position
	// Message says what is wrong, and Fix what to change.
	Message, Fix string
}

// Warner is a Schema that can find flaws in itself.
type Warner interface {
	// Warnings looks at the schema as it was written, and as the registry would
	// store it with or without normalize. It can cost much more than parsing.
	Warnings(normalize bool) []Warning
}
