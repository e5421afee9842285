package remote

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
)

// Latest stands for a subject's highest live version.
const Latest = -1

// Key names one version of a subject.
type Key struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

func (k Key) String() string {
	if k.Version == Latest {
		return fmt.Sprintf("the latest version of %q", k.Subject)
	}
	return fmt.Sprintf("%q version %d", k.Subject, k.Version)
}

// Compare orders keys by subject, then version.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Subject, other.Subject), cmp.Compare(k.Version, other.Version))
}

func (k Key) path() string {
	if k.Version == Latest {
		return subjectname.Path(k.Subject) + "/versions/latest"
	}
	return subjectname.Path(k.Subject) + "/versions/" + strconv.Itoa(k.Version)
}

// Version is a schema as the API sends and takes it.
type Version struct {
	Subject    string               `json:"subject,omitempty"`
	Version    int                  `json:"version,omitempty"`
	ID         int                  `json:"id,omitempty"`
	GUID       string               `json:"guid,omitempty"`
	SchemaType schemas.Type         `json:"schemaType,omitempty"`
	References []contract.Reference `json:"references,omitempty"`
	Metadata   *contract.Metadata   `json:"metadata,omitempty"`
	RuleSet    *contract.RuleSet    `json:"ruleSet,omitempty"`
	Schema     string               `json:"schema"`
	Deleted    bool                 `json:"deleted,omitempty"`
}

// Key returns the version's place.
func (v Version) Key() Key { return Key{v.Subject, v.Version} }

// Type returns the schema's format, which older registries leave out for Avro.
func (v Version) Type() schemas.Type { return cmp.Or(v.SchemaType, schemas.Avro) }

// Target returns the version that one of v's references means.
func (v Version) Target(reference contract.Reference) Key {
	return Key{subjectname.Beside(v.Subject, reference.Subject), reference.Version}
}

// Version reads one version, even a soft-deleted one. Its Subject is as Spell gives it.
func (c *Client) Version(ctx context.Context, key Key) (Version, error) {
	var version Version
	if err := c.get(ctx, key.path(), flag("deleted", key.Version != Latest), &version); err != nil {
		return version, fmt.Errorf("reading %v: %w", key, err)
	}
	version.Subject = c.Spell(version.Subject)
	return version, nil
}

// ByID reads the schema with that ID, as a consumer of subject would.
func (c *Client) ByID(ctx context.Context, id int, subject string) (Version, error) {
	var version Version
	err := c.get(ctx, "/schemas/ids/"+strconv.Itoa(id), subjectHint(subject), &version)
	version.ID = id
	return version, err
}

func subjectHint(subject string) url.Values {
	if subject == "" {
		return url.Values{}
	}
	return url.Values{"subject": {subject}}
}

// ByGUID reads the schema with that GUID.
func (c *Client) ByGUID(ctx context.Context, guid string) (Version, error) {
	var version Version
	err := c.get(ctx, "/schemas/guids/"+subjectname.Segment(guid), nil, &version)
	version.GUID = guid
	return version, err
}

// Register adds a schema to its subject and returns its ID. A Version and an ID
// are sent if they are set.
func (c *Client) Register(ctx context.Context, v Version, normalize bool) (int, error) {
	var answer Version
	err := c.do(ctx, http.MethodPost, subjectname.Path(v.Subject)+"/versions", flag("normalize", normalize), v.request(), &answer)
	return answer.ID, err
}

// Lookup returns the live version that the registry takes v's schema for.
func (c *Client) Lookup(ctx context.Context, v Version) (Version, error) {
	var answer Version
	err := c.do(ctx, http.MethodPost, subjectname.Path(v.Subject), nil, v.request(), &answer)
	answer.Subject = c.Spell(answer.Subject)
	return answer, err
}

// Verdict is a registry's answer to a compatibility check.
type Verdict struct {
	Compatible bool     `json:"is_compatible"`
	Messages   []string `json:"messages"`
}

// Check asks the registry whether it would accept v in v's subject.
func (c *Client) Check(ctx context.Context, v Version) (Verdict, error) {
	var verdict Verdict
	path := "/compatibility" + subjectname.Path(v.Subject) + "/versions"
	err := c.do(ctx, http.MethodPost, path, flag("verbose", true), v.request(), &verdict)
	return verdict, err
}

// request leaves out the fields that only answers have.
func (v Version) request() Version {
	v.Subject, v.GUID, v.Deleted = "", "", false
	return v
}

// DeleteVersion deletes softly, or for good what is soft-deleted already.
func (c *Client) DeleteVersion(ctx context.Context, key Key, permanent bool) error {
	return c.do(ctx, http.MethodDelete, key.path(), flag("permanent", permanent), nil, nil)
}

// DeleteSubject does the same for all of a subject's versions, and lists them.
func (c *Client) DeleteSubject(ctx context.Context, subject string, permanent bool) ([]int, error) {
	var numbers []int
	err := c.do(ctx, http.MethodDelete, subjectname.Path(subject), flag("permanent", permanent), nil, &numbers)
	return numbers, err
}

// NumberOf returns the newest live version of a subject that has an ID. Older
// registries answer a registration with the ID alone.
func (c *Client) NumberOf(ctx context.Context, subject string, id int) (int, error) {
	numbers, err := c.Numbers(ctx, subject, false)
	if err != nil {
		return 0, err
	}
	for _, number := range slices.Backward(numbers) {
		if version, err := c.Version(ctx, Key{subject, number}); err != nil || version.ID == id {
			return number, err
		}
	}
	return 0, fmt.Errorf("the registry gave the ID %d, but no version of %q has it", id, subject)
}
