package rest

import (
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

// shape says which of a version's members an answer has.
type shape uint8

const (
	withSubject shape = 1 << iota
	withNumber
	withID
	withRecord // ts and deleted
	withContent
	withGUID // guid, and schemaType even for Avro

	versionObject      = withSubject | withNumber | withID | withRecord | withContent | withGUID
	schemaObject       = versionObject &^ withID
	guidObject         = withRecord | withContent | withGUID
	registrationObject = withNumber | withID | withContent | withGUID
)

// legacyShapes holds what Confluent answered before 8.0.
var legacyShapes = map[shape]shape{
	versionObject:      withSubject | withNumber | withID | withContent,
	schemaObject:       withContent,
	guidObject:         withContent | withGUID,
	registrationObject: withID,
}

// versionAnswer is a version as the API shows it. Most requests end in one, so
// it is encoded by hand.
type versionAnswer struct {
	version *registry.Version
	shape   shape
	// definition is the version's, as the query wants it.
	definition registry.Definition
	highestID  int
	aliases    []string
	tags       []schemas.EntityTags
}

// show applies the format, referenceFormat and findTags parameters to a version.
func (c *call) show(v *registry.Version, shape shape) (*versionAnswer, error) {
	if c.config.LegacyAnswers {
		shape = legacyShapes[shape]
	}
	a := &versionAnswer{version: v, shape: shape, definition: v.Definition}
	if c.Request.URL.RawQuery == "" {
		return a, nil
	}
	var err error
	if tags := c.QueryValues()["findTags"]; len(tags) > 0 {
		if a.tags, err = c.registry.FindTags(c.Context(), v, tags); err != nil {
			return nil, err
		}
	}
	if c.Query("referenceFormat") == "qualified" {
		references := slices.Clone(v.References)
		for i := range references {
			references[i].Subject = subjectname.Beside(v.Subject, references[i].Subject)
		}
		a.definition.References = references
	}
	a.definition.Text, err = c.text(v)
	return a, err
}

// text returns a version's text in the format that the query asks for.
func (c *call) text(v *registry.Version) (string, error) {
	if err := c.checkFormat(); err != nil {
		return "", err
	}
	return c.registry.Render(v, c.Query("format"))
}

func (c *call) checkFormat() error {
	if c.Query("format") == "logical" {
		return notSupported("The logical format")
	}
	return nil
}

// Append implements [httpd.Appender].
func (a *versionAnswer) Append(dst []byte) []byte {
	v, start := a.version, len(dst)
	number := func(name string, n int64) { dst = strconv.AppendInt(append(dst, name...), n, 10) }
	if a.shape&withSubject != 0 {
		dst = jsontree.AppendString(append(dst, `,"subject":`...), v.Subject)
	}
	if a.shape&withNumber != 0 {
		number(`,"version":`, int64(v.Number))
	}
	if a.shape&withID != 0 {
		number(`,"id":`, int64(v.ID))
	}
	if a.shape&withGUID != 0 {
		dst = append(v.GUID.Append(append(dst, `,"guid":"`...)), '"')
	}
	if a.shape&withContent != 0 {
		if a.shape&withGUID != 0 || v.Type != schemas.Avro {
			dst = jsontree.AppendString(append(dst, `,"schemaType":`...), string(v.Type))
		}
		dst = jsontree.AppendString(append(a.definition.AppendExtras(dst), `,"schema":`...), a.definition.Text)
	}
	if a.highestID > 0 {
		number(`,"maxId":`, int64(a.highestID))
	}
	if a.shape&withRecord != 0 {
		number(`,"ts":`, v.Timestamp)
		dst = strconv.AppendBool(append(dst, `,"deleted":`...), v.Deleted)
	}
	if len(a.tags) > 0 {
		dst = jsontree.AppendAny(append(dst, `,"schemaTags":`...), a.tags)
	}
	if len(a.aliases) > 0 {
		dst = jsontree.AppendAny(append(dst, `,"aliases":`...), a.aliases)
	}
	dst[start] = '{' // in place of the first member's comma
	return append(dst, '}')
}

func (a *versionAnswer) MarshalJSON() ([]byte, error) { return a.Append(nil), nil }
