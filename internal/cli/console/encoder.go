package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/base/properties"
	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/internal/cli/schemafile"
	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/serde"
)

// encoder writes one side of each record, with a plain type or with a schema.
type encoder struct {
	side   side
	plain  *plainClass
	writer *recordjson.Writer
	// unnamed says that the user named no schema, so the latest is used.
	unnamed bool
}

func newEncoder(ctx context.Context, client connections, config Config, p *properties.Set, s side) (*encoder, error) {
	e := &encoder{side: s, plain: readPlainClass(p, s.property("serializer"), "Serializer")}
	if e.plain == nil && config.Plain {
		e.plain = asText
	}
	if e.plain != nil {
		return e, p.Err()
	}
	settings := s.settings(client, p)
	schemaType, err := s.readSchema(ctx, client.registry, p, &settings, config.Type)
	if err != nil {
		return nil, err
	}
	e.unnamed = s.readChoice(p, &settings)
	settings.Normalize = p.Enabled(false, "normalize.schemas")
	settings.Render = p.Text("", "schema.format")
	settings.IDInHeader = p.Class([]string{"PrefixSchemaIdSerializer", "HeaderSchemaIdSerializer"}, s.property("schema.id.serializer")) == "HeaderSchemaIdSerializer"
	options := recordjson.WriterOptions{Options: config.textOptions(p), Message: p.Text("", s.property("schema.full.name"))}
	options.Type = schemaType
	if p.Err() != nil {
		return nil, p.Err()
	}
	e.writer, err = recordjson.NewWriter(s.registry(client.registry, p), settings, options)
	if err != nil && config.Type == "" && schemaType == schemas.Avro {
		return nil, fmt.Errorf("%s, read as Avro for lack of --format: %w", s, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return e, nil
}

// readSchema puts the schema that the properties give, if any, into settings,
// and returns its type.
func (s side) readSchema(ctx context.Context, client *serde.Client, p *properties.Set, settings *binding.Settings, given schemas.Type) (schemas.Type, error) {
	name, text, ok := p.Lookup(s.property("schema.id"), s.property("schema"), s.property("schema.file"))
	switch {
	case !ok:
		return given, nil
	case name == s.property("schema.id"):
		id := p.Number(0, name)
		if p.Err() != nil {
			return "", p.Err()
		}
		return fetchSchema(ctx, client, id, settings, given)
	case name == s.property("schema.file"):
		if strings.HasSuffix(text, ".proto") {
			given = cmp.Or(given, schemas.Protobuf)
		}
		var err error
		if text, err = readSchemaFile(text); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	var references []serde.Reference
	readJSON(p, s.property("refs"), &references)
	readJSON(p, s.property("metadata"), &settings.Metadata)
	readJSON(p, s.property("rule.set"), &settings.RuleSet)
	serde.Schema(text, references...)(settings)
	return cmp.Or(given, schemas.Avro), nil
}

// readSchemaFile returns a file's text or, for Avro IDL or a protocol, the schema that it gives.
func readSchemaFile(path string) (string, error) {
	if !schemafile.IsIDL(path) {
		return textfile.Read(path)
	}
	file, err := schemafile.Read(path, "")
	if err != nil {
		return "", err
	}
	return file.Text, file.Assume("")
}

func readJSON(p *properties.Set, name string, into any) {
	if text := p.Text("", name); text != "" {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			p.Failf("%s is not the JSON that it should be: %w", name, err)
		}
	}
}

// fetchSchema makes a registered schema the local one. Its metadata and rules
// come along, as it would get another ID without them.
func fetchSchema(ctx context.Context, client *serde.Client, id int, settings *binding.Settings, given schemas.Type) (schemas.Type, error) {
	registered, err := client.SchemaByID(ctx, id)
	if err != nil {
		return "", err
	}
	if given != "" && given != registered.Type {
		return "", fmt.Errorf("%s has the type %s, not %s", registered, registered.Type, given)
	}
	settings.Schema, settings.Metadata, settings.RuleSet = &registered.Source, registered.Metadata, registered.RuleSet
	return registered.Type, nil
}

// readChoice takes the first rule that applies, in Confluent's order. It reports
// whether it fell back to the latest version because no schema was named.
func (s side) readChoice(p *properties.Set, settings *binding.Settings) (unnamed bool) {
	if p.Enabled(true, "auto.register", "auto.register.schemas") && settings.Schema != nil {
		return false
	}
	id, guid := p.Number(-1, "use.schema.id"), p.Text("", "use.schema.guid")
	followsLatest := readLatest(p, settings)
	strictID, strictLatest := p.Enabled(true, "id.compatibility.strict"), p.Enabled(true, "latest.compatibility.strict")
	settings.SkipCheck = !strictLatest
	switch {
	case id >= 0:
		settings.Choice, settings.ID, settings.SkipCheck = binding.ByID, id, !strictID
	case guid != "":
		settings.Choice, settings.GUID, settings.SkipCheck = binding.ByGUID, guid, !strictID
	case followsLatest:
	case settings.Schema == nil:
		settings.Choice = binding.Latest
		return true
	default:
		settings.Choice = binding.Lookup
	}
	return false
}

// prepare registers or fetches the schema before any line is read.
func (e *encoder) prepare(ctx context.Context, topic string) error {
	if e.plain != nil {
		return nil
	}
	_, err := e.writer.Target(ctx, topic)
	if e.unnamed && errors.Is(err, serde.ErrNotFound) {
		return fmt.Errorf("no %s schema is registered for topic %q; give one with --property %s=FILE", e.side, topic, e.side.property("schema.file"))
	}
	return err
}

// conversion is what one goroutine needs to fill records.
type conversion struct {
	// ahead is set while earlier records may yet fail, so that no rule may run.
	ahead bool
	// input is reused for each key and value.
	input recordjson.Input
}

// errNotInTurn says that a record cannot be converted ahead of those before it.
var errNotInTurn = errors.New("the record must wait for its turn")

// set fills the encoder's side of a record; a nil text is null. It keeps no part of text.
func (e *encoder) set(ctx context.Context, c *conversion, record *kgo.Record, text []byte) (err error) {
	switch {
	case text == nil:
	case e.plain == nil:
		err = e.setWithSchema(ctx, c, record, text)
	case e.side == keySide:
		record.Key, err = e.plain.serialize(string(text))
	default:
		record.Value, err = e.plain.serialize(string(text))
	}
	if errors.Is(err, serde.ErrBadRecord) && string(text) == "null" {
		// That is how the consumer prints a tombstone.
		err = fmt.Errorf("%w; to send null as a tombstone, give --property null.marker=null", err)
	}
	if err != nil && e.side == keySide {
		return fmt.Errorf("key: %w", err)
	}
	return err
}

func (e *encoder) setWithSchema(ctx context.Context, c *conversion, record *kgo.Record, text []byte) error {
	target, err := e.writer.Target(ctx, record.Topic)
	if err != nil {
		return err
	}
	if c.ahead && target.HasRules() {
		return errNotInTurn
	}
	c.input.Text = text
	return target.Set(ctx, record, &c.input)
}

// readLatest reports whether the properties ask for a subject's latest version,
// with some metadata or without.
func readLatest(p *properties.Set, settings *binding.Settings) bool {
	metadata, latest := p.Text("", "use.latest.with.metadata"), p.Enabled(false, "use.latest.version")
	if metadata == "" {
		if latest {
			settings.Choice = binding.Latest
		}
		return latest
	}
	settings.Choice, settings.WithMetadata = binding.ByMetadata, map[string]string{}
	for pair := range strings.SplitSeq(metadata, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			p.Failf("use.latest.with.metadata must be KEY=VALUE,..., not %q", metadata)
		}
		settings.WithMetadata[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return true
}
