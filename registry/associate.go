package registry

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kanon/kanon/internal/base/subjectname"
)

// Resource is what an association binds to a subject.
type Resource struct {
	// Name is the topic's, and Namespace is usually the ID of its Kafka cluster.
	Name      string `json:"resourceName,omitempty"`
	Namespace string `json:"resourceNamespace,omitempty"`
	// ID tells a topic from an earlier one of the same name.
	ID string `json:"resourceId,omitempty"`
	// Type is "topic", which is also the default.
	Type string `json:"resourceType,omitempty"`
}

// AssociationOp is what an AssociationChange does.
type AssociationOp string

// The operations. An association never changes once it exists, so Upsert differs
// from Create only in that it cannot make a strong one outside IMPORT mode.
const (
	CreateAssociation AssociationOp = "CREATE"
	UpsertAssociation AssociationOp = "UPSERT"
	DeleteAssociation AssociationOp = "DELETE"
)

// AssociationChange makes or removes one association of a resource.
type AssociationChange struct {
	Op AssociationOp
	// Type is "key" or "value". Empty means "value", or in a delete both.
	Type string
	// Subject is needed for a weak association. A strong one has the resource's own.
	Subject string
	// Lifecycle is Strong if there is a Schema, and otherwise Weak by default.
	Lifecycle string
	// Frozen, if given, must be true for Strong and false for Weak.
	Frozen *bool
	// Schema is registered in a strong association's subject. Its Subject is ignored.
	Schema *Registration
	// Cascade lets a delete remove a strong association, and its subject for good.
	Cascade bool
}

// Associated is an association that was made or removed, with the version that
// holds its Schema if it had one.
type Associated struct {
	*Association
	Version *Version
}

// ChangeAssociations makes all of a resource's changes or none. It returns what it
// changed, or with dryRun what it would change, so a repeat returns nothing.
//
// It needs the Write right on each subject. An association also turns a topic's
// serializers away from the subject named after the topic, so it needs Admin on that.
func (c Caller) ChangeAssociations(ctx context.Context, resource Resource, changes []AssociationChange, dryRun bool) (changed []Associated, err error) {
	resource.Type = cmp.Or(resource.Type, "topic")
	if err := resource.validate(changes, dryRun); err != nil {
		return nil, err
	}
	op := c.begin(ctx)
	steps := make([]associationStep, len(changes))
	for i, change := range changes {
		steps[i] = associationStep{operation: op, resource: resource, AssociationChange: change}
		if err := steps[i].prepare(); err != nil {
			return nil, err
		}
	}
	decide := func(s *state) (all []entry, err error) {
		s, changed = c.registry.fork(s), nil
		for _, step := range steps {
			made, entries, err := step.decide(s)
			if err != nil {
				return nil, err
			}
			s.stage(entries)
			changed, all = append(changed, made...), append(all, entries...)
		}
		return all, nil
	}
	if dryRun {
		_, err = decide(c.freshest(ctx))
	} else {
		err = op.write(decide)
	}
	return changed, explained(ctx, err)
}

func invalidAssociation(format string, args ...any) error {
	return fail(CodeInvalidAssociation, "Invalid association: "+format+".", args...)
}

// A counted repetition of these large classes would take megabytes to compile.
var resourceNameCharacters = regexp.MustCompile(`^[\pL\p{Nd}_-]+$`)

func isResourceName(name string) bool {
	return utf8.RuneCountInString(name) <= 256 && resourceNameCharacters.MatchString(name)
}

func (r Resource) validate(changes []AssociationChange, dryRun bool) error {
	made := map[string]bool{}
	for _, change := range changes {
		associationType := cmp.Or(change.Type, "value")
		switch {
		case !slices.Contains([]AssociationOp{CreateAssociation, UpsertAssociation, DeleteAssociation}, change.Op):
			return invalidAssociation("the opType must be CREATE, UPSERT or DELETE")
		case associationType != "key" && associationType != "value":
			return invalidAssociation("the associationType must be key or value")
		case change.Op == DeleteAssociation:
			clear(made)
		case !isResourceName(r.Name) || !isResourceName(r.Namespace):
			return invalidAssociation("the resourceName and resourceNamespace must each be 1 to 256 letters, digits, '_' or '-'")
		case made[associationType]:
			return invalidAssociation("the associationType %s appears twice", associationType)
		default:
			made[associationType] = true
		}
	}
	switch {
	case r.ID == "" && !dryRun:
		return invalidAssociation("the resourceId is missing")
	case r.Type != "topic":
		return invalidAssociation("the resourceType must be topic")
	case len(changes) == 0 || len(changes) > maxAssociationChanges:
		return invalidAssociation("a resource takes 1 to %d changes at a time", maxAssociationChanges)
	}
	return nil
}

// maxAssociationChanges is ample for a resource, which has at most two associations.
const maxAssociationChanges = 16

// associationStep is one change at work.
type associationStep struct {
	*operation
	resource Resource
	AssociationChange
	// proposal is nil unless the change has a Schema.
	proposal *proposal
}

// ownSubject is the subject of a strong association.
func (a *associationStep) ownSubject() string {
	return subjectname.Join("."+a.resource.Namespace, a.resource.Name+"-"+a.Type)
}

func (a *associationStep) prepare() (err error) {
	if a.Op == DeleteAssociation {
		return nil
	}
	a.Type, a.Lifecycle, a.Subject = cmp.Or(a.Type, "value"), strings.ToUpper(a.Lifecycle), subjectname.Clean(a.Subject)
	if a.Schema == nil {
		return nil
	}
	a.Lifecycle, a.Schema = cmp.Or(a.Lifecycle, Strong), new(*a.Schema)
	a.Schema.Subject = a.ownSubject()
	a.proposal, err = a.propose(a.Schema.Request)
	if err != nil {
		return err
	}
	return a.proposal.applyTagEdits(a.Schema)
}

// current returns the resource's associations. A dry run may leave out the ID.
func (a *associationStep) current(s *state) []*Association {
	return s.findAssociations(func(other *Association) bool {
		sameName := other.ResourceName == a.resource.Name && other.ResourceNamespace == a.resource.Namespace
		return other.ResourceType == a.resource.Type && (other.ResourceID == a.resource.ID || a.resource.ID == "" && sameName)
	})
}

func (a *associationStep) decide(s *state) ([]Associated, []entry, error) {
	if a.Op == DeleteAssociation {
		return a.remove(s)
	}
	var existing *Association
	current := a.current(s)
	for _, other := range current {
		if other.AssociationType == a.Type {
			existing = other
		}
	}
	wanted, err := a.wanted(s, existing)
	if err != nil {
		return nil, nil, err
	}
	if err := a.requireMayChange(s, wanted); err != nil {
		return nil, nil, err
	}
	if existing != nil {
		return nil, nil, a.requireRepeat(s, existing, wanted)
	}
	if len(current) > 0 && current[0].Lifecycle != wanted.Lifecycle {
		return nil, nil, invalidAssociation("all associations of a resource must have one lifecycle, and this one's is %s", current[0].Lifecycle)
	}
	if err := a.requireAvailable(s, wanted); err != nil {
		return nil, nil, err
	}
	made := Associated{Association: wanted}
	var entries []entry
	if a.proposal != nil {
		made.Version, entries, err = a.proposal.register(s, a.Schema)
	}
	return []Associated{made}, append(entries, wanted.entry()), err
}

// wanted fills in what the change leaves out, from the existing association if the
// change is an upsert, and checks that its parts agree.
func (a *associationStep) wanted(s *state, existing *Association) (*Association, error) {
	lifecycle, subject := a.Lifecycle, s.dealias(a.Subject)
	if existing != nil && a.Op == UpsertAssociation {
		lifecycle, subject = cmp.Or(lifecycle, existing.Lifecycle), cmp.Or(subject, existing.Subject)
	}
	if lifecycle == "" && enabled(a.Frozen, false) && subject == "" {
		lifecycle = Strong
	}
	lifecycle = cmp.Or(lifecycle, Weak)
	strong, own := lifecycle == Strong, a.ownSubject()
	switch {
	case !strong && lifecycle != Weak:
		return nil, invalidAssociation("the lifecycle must be WEAK or STRONG")
	case enabled(a.Frozen, strong) != strong:
		return nil, invalidAssociation("a STRONG association is always frozen, and a WEAK one never is")
	case strong && cmp.Or(subject, own) != own:
		return nil, invalidAssociation("a STRONG association must use the subject '%s'", own)
	case !strong && a.Schema != nil:
		return nil, invalidAssociation("a WEAK association cannot bring a schema")
	case !strong && cmp.Or(subject, own) == own:
		return nil, invalidAssociation("a WEAK association needs a subject other than '%s'", own)
	}
	r := a.resource
	return &Association{
		Subject: cmp.Or(subject, own), AssociationType: a.Type, Lifecycle: lifecycle, Frozen: strong,
		ResourceName: r.Name, ResourceNamespace: r.Namespace, ResourceID: r.ID, ResourceType: r.Type,
	}, nil
}

func (a *associationStep) requireMayChange(s *state, association *Association) error {
	subject, named := subjectname.Clean(association.Subject), association.ResourceName+"-"+association.AssociationType
	return cmp.Or(
		a.require(Write, subject), a.require(Admin, named),
		a.requireTopAdmin(s, named, "changing the association of the topic of"), s.requireWritable(subject),
	)
}

// requireRepeat accepts a change that asks for what exists.
func (a *associationStep) requireRepeat(s *state, existing, wanted *Association) error {
	same := subjectname.Clean(existing.Subject) == wanted.Subject && existing.Lifecycle == wanted.Lifecycle
	if same && a.proposal != nil {
		holder, _, err := a.proposal.lookup(s, wanted.Subject, isLive)
		if err != nil {
			return err
		}
		same = holder != nil
	}
	switch {
	case same:
		return nil
	case a.Op == UpsertAssociation:
		return invalidAssociation("an association cannot be changed; delete it and make another")
	}
	return fail(CodeResourceAssociated, "The %s %q already has another %s association.", existing.ResourceType, existing.ResourceName, existing.AssociationType)
}

// requireAvailable checks that the subject can take a new association.
func (a *associationStep) requireAvailable(s *state, wanted *Association) error {
	subject := wanted.Subject
	mode, _ := s.effectiveMode(subject)
	latest, others := s.version(subject, Latest), s.associationsOf(subject)
	switch {
	case mode.imports() && a.Schema != nil:
		return invalidAssociation("the subject '%s' is in IMPORT mode, so its schema must be imported first", subject)
	case isStrong(wanted) && !mode.imports() && (a.Op == UpsertAssociation || a.Schema == nil):
		return invalidAssociation("a STRONG association must be created with its schema")
	case a.Schema == nil && latest == nil:
		return fail(CodeNoLiveVersion, "Subject '%s' has no live version.", subject)
	case !isStrong(wanted) && slices.ContainsFunc(others, isStrong):
		return fail(CodeSubjectOwned, "Subject '%s' has a strong association.", subject)
	case !isStrong(wanted):
		return nil
	case s.dealias(subject) != subject:
		return invalidAssociation("the subject '%s' is an alias", subject)
	}
	if a.Schema != nil && latest != nil {
		holder, _, err := a.proposal.lookup(s, subject, isLive)
		if err != nil {
			return err
		}
		if holder == nil || latest.Number != 1 {
			return invalidAssociation("the subject '%s' already has other schemas", subject)
		}
	}
	if len(others) > 0 {
		return fail(CodeSubjectAssociated, "Subject '%s' already has an association.", subject)
	}
	return a.requireNoOutsideReferrer(s, subject)
}

func (c Caller) requireNoOutsideReferrer(s *state, subject string) error {
	for v := range s.newestFirst(subject) {
		if err := c.requireUnreferenced(s, v, func(referrer *Version) bool { return referrer.Subject != subject }); err != nil {
			return err
		}
	}
	return nil
}

func (a *associationStep) remove(s *state) (removed []Associated, entries []entry, err error) {
	for _, association := range a.current(s) {
		if association.AssociationType != cmp.Or(a.Type, association.AssociationType) {
			continue
		}
		if err := a.requireMayChange(s, association); err != nil {
			return nil, nil, err
		}
		subject := subjectname.Clean(association.Subject)
		if association.Frozen && !a.Cascade {
			return nil, nil, fail(CodeAssociationFrozen, "The association with subject '%s' is frozen. cascadeLifecycle=true deletes it, and the subject for good.", subject)
		}
		removed, entries = append(removed, Associated{Association: association}), append(entries, tombstone(associationKind, association.key))
		if mode, _ := s.effectiveMode(subject); !a.Cascade || !isStrong(association) || mode.imports() {
			continue
		}
		if err := cmp.Or(a.require(Admin, subject), a.requireRemovable(s, subject), a.requireNoOutsideReferrer(s, subject)); err != nil {
			return nil, nil, err
		}
		entries = append(entries, s.removalOf(subject, s.versions(subject, isAny))...)
	}
	return removed, entries, nil
}
