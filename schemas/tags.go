package schemas

// Tagger is a Schema whose records and fields can carry tags inside its text. Rules
// choose the fields that they act on by such tags. All three formats are Taggers.
type Tagger interface {
	// Tags lists the records and fields that have tags, in reading order.
	Tags() ([]EntityTags, error)
	// EditTags returns the schema's text with tags added and then others removed.
	// Removing a tag that is not there is harmless, but an unknown entity is an error.
	EditTags(add, remove []EntityTags) (string, error)
}

// EntityTags are some tags of one record or field, in the JSON form of the REST API.
type EntityTags struct {
	Entity Entity   `json:"schemaEntity"`
	Tags   []string `json:"tags"`
}

// Entity names a record or a field.
type Entity struct {
	// Path is "shop.Order.id" in Avro, where the namespace may be left out. In Protobuf
	// it has no package: "Order.Line.sku". In JSON Schema it names each step through the
	// schema: "object.lines.array.object.sku".
	Path string     `json:"entityPath"`
	Type EntityType `json:"entityType"`
}

// EntityType says whether an Entity is a record or a field.
type EntityType string

// The types of Entity. A Protobuf message and a JSON object count as records.
const (
	RecordEntity EntityType = "sr_record"
	FieldEntity  EntityType = "sr_field"
)
