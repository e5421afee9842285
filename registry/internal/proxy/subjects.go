package proxy

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/records"
	"github.com/kanon/kanon/internal/client/remote"
	"github.com/kanon/kanon/registry"
)

// A proxy that runs alone calls the registry with its own rights. This file checks a
// caller's rights on subjects as the registry would have.

// cachedQuestions bounds the answers that a directory keeps.
const cachedQuestions = 10_000

// directory asks a registry which subjects lie behind a name. Its answers are qualified.
type directory struct {
	client  *remote.Client
	config  records.Config
	answers *lru.Cache[question, answer]
}

// question is about the holders of a schema in a context, or else about an alias.
type question struct {
	schema         records.Name
	context, alias string
}

type answer struct {
	subjects []string
	at       time.Time
}

func newDirectory(client *remote.Client, config records.Config) *directory {
	answers, _ := lru.New[question, answer](cachedQuestions) // The size is valid.
	return &directory{client, config, answers}
}

// check returns the verdict of judge on an answer, which is empty if the registry will
// not tell. An answer that passes is used for userPathTTL, and while the registry is away.
func (d *directory) check(ctx context.Context, q question, judge func(subjects []string) error) error {
	last, known := d.answers.Get(q)
	if known && time.Since(last.at) < userPathTTL && judge(last.subjects) == nil {
		return nil
	}
	subjects, err := d.ask(ctx, q)
	switch {
	case err == nil || remote.Status(err) == http.StatusForbidden:
	case known && ctx.Err() == nil:
		subjects = last.subjects
	default:
		return withCause(http.StatusServiceUnavailable, err)
	}
	d.answers.Add(q, answer{subjects, time.Now()})
	return judge(subjects)
}

func (d *directory) ask(ctx context.Context, q question) (subjects []string, err error) {
	if q.alias != "" {
		config, err := d.client.Config(ctx, d.config.Spell(q.alias))
		if target := config.Text("alias"); target != "" {
			subjects = []string{subjectname.Beside(q.alias, target)}
		}
		return subjects, err
	}
	ids := map[string]int{q.context: q.schema.ID}
	if q.schema.ID == 0 {
		if ids, err = d.client.IDsOf(ctx, q.schema.GUID); err != nil {
			return nil, err
		}
	}
	for context, id := range ids {
		holders, err := d.client.Holders(ctx, id, d.config.Whole(context))
		if err != nil {
			return nil, err
		}
		for _, holder := range holders {
			subjects = append(subjects, subjectname.In(context, holder.Subject))
		}
	}
	return subjects, nil
}

// standsInForRegistry reports whether the caller has rights of which the registry knows nothing.
func (c *call) standsInForRegistry() bool {
	return c.Principal != nil && !c.config.RegistryKnowsCaller
}

// requireAll takes qualified subjects.
func (c *call) requireAll(right registry.Right, subjects ...string) error {
	for _, subject := range subjects {
		if !c.Allows(right, subject) {
			return refuse(registry.CodeForbidden, "This needs the %s right on the subject %q.", right, subject)
		}
	}
	return nil
}

// requireSubject needs the right on a subject, and on the one that it is an alias of.
func (c *call) requireSubject(right registry.Right, subject string) error {
	d := c.paths.directory
	subject = d.config.Qualify(subject)
	if err := c.requireAll(right, subject); err != nil || !c.standsInForRegistry() {
		return err
	}
	return d.check(c.ctx(), question{alias: subject}, func(target []string) error { return c.requireAll(right, target...) })
}

// requireSchema needs the read right on a subject that holds a schema, and on all that it
// refers to. If the registry names no holder, the presumed subject stands for one.
func (c *call) requireSchema(schema *records.Schema, presumed string) error {
	if !c.standsInForRegistry() {
		return nil
	}
	d := c.paths.directory
	named := d.config.Qualify(cmp.Or(schema.Subject, presumed))
	readable := func(subject string) bool { return c.Allows(registry.Read, subject) }
	if schema.Subject == "" || !readable(named) {
		err := d.check(c.ctx(), question{schema: schema.Name, context: subjectname.Context(named)}, func(holders []string) error {
			if slices.ContainsFunc(holders, readable) || len(holders) == 0 && readable(named) {
				return nil
			}
			return refuse(registry.CodeForbidden, "This needs the read right on a subject that holds %s.", schema.Name)
		})
		if err != nil {
			return err
		}
	}
	return c.requireAll(registry.Read, schema.Reached...)
}
