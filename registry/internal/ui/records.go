package ui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kanon/kanon/internal/client/recordjson"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/format/binding"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/inprocess"
	"github.com/kanon/kanon/schemas"
)

// bounds say how much of a record a page shows. A key or value of over decodedBytes is
// shown by its first bytes, and not decoded.
type bounds struct{ decodedBytes, text, headers, headerText int }

var (
	inList = bounds{decodedBytes: 1 << 20, text: 4000, headers: 20, headerText: 200}
	alone  = bounds{decodedBytes: 8 << 20, text: 16 << 20, headers: 1000, headerText: 4000}
)

// mark says what is the matter with a key or value. It is "" for one that decodes.
type mark string

const (
	tombstone     mark = "tombstone"
	unframed      mark = "unframed"
	corrupt       mark = "corrupt"
	unknownSchema mark = "unknown schema"
	// unchecked is no fault of the record's: it is too large, or needs a right or a key.
	unchecked mark = "not checked"
)

// Tone is the class that colours the mark.
func (m mark) Tone() string {
	if m == tombstone || m == unchecked {
		return "warning"
	}
	return "error"
}

// part is a record's key or value as a page shows it.
type part struct {
	Null bool
	Text string
	// Cut says that Text is only the start, and JSON that it is a decoded record.
	Cut, JSON bool
	Mark      mark
	Version   *registry.Version
	// Problem says why a framed part is not shown as a consumer would get it.
	Problem error

	name records.Name
	// These are valid only as long as the record is. document is the body of a corrupt
	// record if that looks like JSON, and so says more as text than in hexadecimal.
	decoded  recordjson.Decoded
	document []byte
}

// Coloured returns the text as one line.
func (p part) Coloured() line {
	if !p.JSON {
		return line{{Text: p.Text}}
	}
	return slices.Concat(highlight(p.Text)...)
}

type recordRow struct {
	Partition         int32
	Offset, Timestamp int64
	Key, Value        part
	Mark              mark
	Headers           []header
	MoreHeaders       int
}

type header struct{ Name, Value string }

// inspector reads one topic's records for one page, with the visitor's rights.
type inspector struct {
	*visit
	bounds
	key, value side
	// keysHaveSchema says that the topic has a subject for its keys. Without one, a key
	// that only looks framed, as a number does, is no problem.
	keysHaveSchema bool
}

// side reads keys or values, as they are stored and with their encryption undone.
type side struct {
	isKey              bool
	subject            string
	stored, decrypting *recordjson.Decoder
	schemas            map[records.Name]foundSchema
}

type foundSchema struct {
	version *registry.Version
	err     error
}

var readableText = recordjson.Options{JSON: schemas.JSONOptions{Readable: true}}

func (v *visit) newInspector(topic string, b bounds) *inspector {
	newDecoder := func(settings binding.Settings) *recordjson.Decoder {
		decoder, _ := recordjson.NewDecoder(inprocess.Registry(v.registry), settings, readableText) // Only a type can be wrong.
		return decoder
	}
	newSide := func(key bool) side {
		subject := v.subjectOf(topic, key)
		strategy := func(string, string, bool) (string, error) { return subject, nil }
		return side{
			isKey: key, subject: subject, schemas: map[records.Name]foundSchema{},
			stored:     newDecoder(binding.Settings{Key: key, Strategy: strategy, IgnoreRules: true}),
			decrypting: newDecoder(binding.Settings{Key: key, Strategy: strategy, Rules: v.decryption()}),
		}
	}
	key := newSide(true)
	return &inspector{v, b, key, newSide(false), v.latest(key.subject) != nil}
}

// subjectOf returns the subject that is associated with a topic, or else named after it.
func (v *visit) subjectOf(topic string, key bool) string {
	if subject, err := inprocess.Registry(v.registry).Associated(v.Context(), "-", topic, key); err == nil && subject != "" {
		return subject
	}
	return topic + "-" + records.Side(key)
}

// schemaOf finds a record's schema as a consumer of the topic would.
func (in *inspector) schemaOf(s side, name records.Name) (*registry.Version, error) {
	const maxRemembered = 10_000
	found, known := s.schemas[name]
	if known {
		return found.version, found.err
	}
	found.version, found.err = inprocess.Find(in.Context(), in.registry, name, records.Config{}.Hint(s.subject))
	if len(s.schemas) < maxRemembered {
		s.schemas[name] = found
	}
	return found.version, found.err
}

// inspect decodes a key or value. It gives a text only to one that decodes.
func (in *inspector) inspect(s side, record *kgo.Record) (p part) {
	data := *records.Part(record, s.isKey)
	if data == nil {
		return part{Null: true, Mark: tombstone}
	}
	if len(data) > in.decodedBytes {
		return part{Mark: unchecked, Problem: fmt.Errorf("it has over %d MiB, so only its start is shown", in.decodedBytes>>20)}
	}
	frame, err := records.ParseRecord(record, s.isKey)
	if err != nil {
		return part{Mark: unframed}
	}
	p.name = frame.Name
	p.Version, p.Problem = in.schemaOf(s, p.name)
	if statusOf(p.Problem) == http.StatusNotFound {
		p.Mark = unknownSchema
		return p
	} else if p.Problem != nil {
		p.Mark = unchecked
		return p
	}
	if encrypts(p.Version) {
		err := p.decode(in.Context(), s.decrypting, record)
		if err == nil {
			return p
		}
		p.Mark, p.Problem = markOf(err), fmt.Errorf("shown as it is stored, encrypted: %w", err)
	}
	if err := p.decode(in.Context(), s.stored, record); err != nil && p.Problem == nil {
		p.Mark, p.Problem = markOf(err), err
		if bytes.HasPrefix(frame.Payload, []byte("{")) {
			p.document = frame.Payload
		}
	}
	return p
}

func markOf(err error) mark {
	if errors.Is(err, records.ErrBadRecord) {
		return corrupt
	}
	return unchecked
}

func (p *part) decode(ctx context.Context, decoder *recordjson.Decoder, record *kgo.Record) (err error) {
	if p.decoded, err = decoder.Decode(ctx, record); err != nil {
		return err
	}
	text, err := p.decoded.AppendJSON(nil)
	p.Text, p.JSON = string(text), err == nil
	return err
}

// judge returns a record's value, and the mark of the record as a whole.
func (in *inspector) judge(record *kgo.Record) (part, mark) {
	value := in.inspect(in.value, record)
	if value.Mark == "" && in.keysHaveSchema && record.Key != nil {
		return value, in.inspect(in.key, record).Mark
	}
	return value, value.Mark
}

// row copies what a page shows of a record.
func (in *inspector) row(record *kgo.Record) recordRow {
	row := recordRow{Partition: record.Partition, Offset: record.Offset, Timestamp: record.Timestamp.UnixMilli(), Key: in.inspect(in.key, record)}
	row.Value, row.Mark = in.judge(record)
	row.Key.detach(record.Key, in.bounds.text)
	row.Value.detach(record.Value, in.bounds.text)
	shown := record.Headers[:min(len(record.Headers), in.headers)]
	for _, h := range shown {
		value, _ := rawText(h.Value, in.headerText)
		if h.Value == nil {
			value = "null"
		}
		row.Headers = append(row.Headers, header{clip(in.headerText, h.Key), value})
	}
	row.MoreHeaders = len(record.Headers) - len(shown)
	return row
}

// detach gives a part a text of bounded size, and lets go of the record's memory.
func (p *part) detach(data []byte, most int) {
	if p.document != nil {
		data = p.document
	}
	p.decoded, p.document = recordjson.Decoded{}, nil
	if whole := p.Text; p.JSON {
		p.Text = clip(most, whole)
		p.Cut = p.Text != whole
	} else {
		p.Text, p.Cut = rawText(data, most)
	}
}

// rawText shows the first bytes of some data as text, or else in hexadecimal.
func rawText(data []byte, most int) (text string, cut bool) {
	const maxBytes, charactersPerByte = 1 << 20, 3
	isText := utf8.Valid(data) && !slices.Contains(data, 0)
	if !isText {
		most /= charactersPerByte
	}
	start := data[:min(len(data), most, maxBytes)]
	if isText {
		text = strings.ToValidUTF8(string(start), "")
	} else {
		text = fmt.Sprintf("% x", start)
	}
	if len(start) < len(data) {
		return text + "…", true
	}
	return text, false
}
