package readers

import (
	"bytes"
	"cmp"
	_ "embed"
	"slices"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/readerset"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/auth"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// Limits on declarations. One must fit the 1 MB that Kafka takes by default, and each
// check of a subject compares the new version with all of its readers.
const (
	maxReaderBytes = 512 << 10
	maxPerSubject  = 200
	maxTotalBytes  = 64 << 20
)

const codeReaderNotFound = 40480

//go:embed components.yaml
var components []byte

// Mount adds the routes, which take bodies and give answers in those media types.
func (s *Service) Mount(handler *httpd.Handler, consumes, produces []string) {
	const one = "/kanon/v1/subjects/{subject}/readers/{name}"
	httpd.Mount(handler, httpd.Family[*httpd.Call]{
		Begin: httpd.Plain, Components: components, Consumes: consumes, Produces: produces, InContexts: true, CatchUp: s.log.CatchUp,
		Routes: []httpd.Route[*httpd.Call]{
			{Method: httpd.Get, Path: "/kanon/v1/subjects/{subject}/readers", Handle: s.listOfSubject, Summary: "List a subject's declared readers", Answer: "[Reader]"},
			{Method: httpd.Put, Path: one, Handle: s.declare, Summary: "Declare the schema that an application reads a subject with", Body: "Reader", Answer: "Reader"},
			{Method: httpd.Post, Path: one + "/dry-run", Handle: s.tryDeclaring, Summary: "Tell whether a reader could be declared", Body: "Reader", Answer: "Reader"},
			{Method: httpd.Delete, Path: one, Handle: s.remove, Summary: "Remove a declared reader"},
			{Method: httpd.Get, Path: "/kanon/v1/readers", Handle: s.listAll, Summary: "List the declared readers of all subjects", Query: "complete", Answer: "[Reader]"},
			{Method: httpd.Post, Path: "/kanon/v1/readers", Handle: s.importAll, Summary: "Store declared readers with the owners that they have", Body: "ReaderChanges"},
		},
	})
}

func (s *Service) listOfSubject(c *httpd.Call) (any, error) {
	return s.registry.For(c).Readers(c.Context(), c.Qualify(c.Var("subject")))
}

// listAll gives what the caller may read. Under complete it refuses instead of leaving
// any out, so that no backup lacks a part.
func (s *Service) listAll(c *httpd.Call) (any, error) {
	if !c.Flag("complete") {
		return s.registry.For(c).Readers(c.Context(), "")
	}
	all, err := s.of(c.Context(), "")
	if slices.ContainsFunc(all, func(reader readerset.Reader) bool { return !c.Allows(registry.Read, reader.Subject) }) {
		return nil, httpd.Errorf(registry.CodeForbidden, "This needs the read right on every subject that has declared readers.")
	}
	return all, err
}

func (s *Service) keyOf(c *httpd.Call) (readerset.Key, error) {
	subject, err := s.registry.For(c).Resolve(c.Context(), c.Qualify(c.Var("subject")))
	return readerset.Key{Subject: subject, Name: c.Var("name")}, err
}

// callerName is "" while access control is off.
func callerName(c *httpd.Call) string {
	if c.Principal == nil {
		return ""
	}
	return c.Principal.Name
}

// owns reports whether the caller may replace a declaration. One that was made
// without access control goes to whoever declares it next.
func owns(c *httpd.Call, held readerset.Reader) bool {
	return c.Principal == nil || held.Owner == "" || held.Owner == c.Principal.Name
}

// received returns the declaration in a request, as it would be stored.
func (s *Service) received(c *httpd.Call) (reader readerset.Reader, err error) {
	key, err := s.keyOf(c)
	if err != nil {
		return reader, err
	}
	if err := c.DecodeBody(&reader); err != nil {
		return reader, err
	}
	reader.Key, reader.Owner, reader.Version = key, callerName(c), 0
	if err := requireSize(reader); err != nil {
		return reader, err
	}
	err = s.registry.For(c).PrepareReader(c.Context(), &reader)
	return reader, err
}

// decide dates a declaration and returns the record that stores it, or none if the set has it.
func (s *Service) decide(c *httpd.Call, set *readerset.Set, reader *readerset.Reader) ([]registry.Record, error) {
	key := reader.Key
	held, heldBytes := set.Get(key)
	if !owns(c, held) {
		return nil, httpd.Errorf(registry.CodeForbidden, "The %v belongs to %s. Choose another name, or have the subject's admin remove it.", key, held.Owner)
	}
	reader.DeclaredAt = held.DeclaredAt
	if bytes.Equal(reader.RecordValue(), held.RecordValue()) {
		return nil, nil
	}
	reader.DeclaredAt = time.Now().UTC().Truncate(time.Second)
	record := registry.Record{Key: key.RecordKey(), Value: reader.RecordValue()}
	if heldBytes == 0 && len(set.Of(key.Subject)) >= maxPerSubject {
		return nil, httpd.Errorf(registry.CodeTooLarge, "A subject may have at most %d declared readers.", maxPerSubject)
	}
	return []registry.Record{record}, cmp.Or(s.registry.For(c).RequirePrimary(), requireSize(*reader), requireRoom(set, len(record.Value)-heldBytes))
}

// tryDeclaring answers as declare would, and writes nothing.
func (s *Service) tryDeclaring(c *httpd.Call) (any, error) {
	reader, err := s.received(c)
	if err != nil {
		return nil, err
	}
	if err := s.log.CatchUp(c.Context()); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, err = s.decide(c, &s.set, &reader)
	return reader, err
}

func (s *Service) declare(c *httpd.Call) (any, error) {
	reader, err := s.received(c)
	if err != nil {
		return nil, err
	}
	changed, err := s.write(c.Context(), func(set *readerset.Set) ([]registry.Record, error) { return s.decide(c, set, &reader) })
	if changed {
		c.Audit(auth.Changed, "change", "reader.declared", "subject", reader.Subject, "reader", reader.Name)
	}
	return reader, err
}

func requireSize(reader readerset.Reader) error {
	if len(reader.RecordValue()) > maxReaderBytes {
		return httpd.Errorf(registry.CodeTooLarge, "The %v is larger than the limit of %d bytes, with its imports.", reader.Key, maxReaderBytes)
	}
	return nil
}

func requireRoom(set *readerset.Set, growth int) error {
	if growth > 0 && set.Bytes()+growth > maxTotalBytes {
		return httpd.Errorf(registry.CodeTooLarge, "All declared readers together may take at most %d bytes; remove some.", maxTotalBytes)
	}
	return nil
}

func (s *Service) remove(c *httpd.Call) (any, error) {
	key, err := s.keyOf(c)
	if err != nil {
		return nil, err
	}
	var held readerset.Reader
	changed, err := s.write(c.Context(), func(set *readerset.Set) ([]registry.Record, error) {
		var heldBytes int
		held, heldBytes = set.Get(key)
		if heldBytes == 0 {
			return nil, httpd.Errorf(codeReaderNotFound, "There is no %v.", key)
		}
		if held.Owner != callerName(c) && !c.Allows(registry.Admin, key.Subject) {
			return nil, httpd.Errorf(registry.CodeForbidden, "The %v is not yours, so removing it needs the admin right on the subject.", key)
		}
		return []registry.Record{{Key: key.RecordKey()}}, s.registry.For(c).RequirePrimary()
	})
	if changed {
		c.Audit(auth.Changed, "change", "reader.removed", "subject", key.Subject, "reader", key.Name, "owner", held.Owner)
	}
	return nil, err
}

// importAll serves restores and migrations, and is the one write that a standby takes.
// Like stored schemas, the declarations are not parsed.
func (s *Service) importAll(c *httpd.Call) (any, error) {
	if !c.Allows(registry.Admin, subjectname.AllContexts) {
		return nil, httpd.Errorf(registry.CodeForbidden, "This needs the admin right on %q.", subjectname.AllContexts)
	}
	var changes readerset.Changes
	if err := c.DecodeBody(&changes); err != nil {
		return nil, err
	}
	for _, reader := range changes.Put {
		if err := cmp.Or(reader.Validate(), requireSize(reader)); err != nil {
			return nil, httpd.Errorf(registry.CodeInvalidSchema, "Nothing was stored: %v.", err)
		}
	}
	changed, err := s.write(c.Context(), func(set *readerset.Set) (records []registry.Record, _ error) {
		growth := 0
		for _, key := range changes.Remove {
			if _, heldBytes := set.Get(key); heldBytes > 0 {
				records = append(records, registry.Record{Key: key.RecordKey()})
			}
		}
		for _, reader := range changes.Put {
			held, heldBytes := set.Get(reader.Key)
			if value := reader.RecordValue(); !bytes.Equal(value, held.RecordValue()) {
				records, growth = append(records, registry.Record{Key: reader.RecordKey(), Value: value}), growth+len(value)-heldBytes
			}
		}
		return records, requireRoom(set, growth)
	})
	if changed {
		c.Audit(auth.Changed, "change", "readers.imported", "put", len(changes.Put), "removed", len(changes.Remove))
	}
	return nil, err
}
