package remote

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/base/subjectname"
)

const (
	// roundLength divides the lengths at which registries are known to cut a list.
	roundLength = 100
	// numberReach is how many unused version numbers in a row end the search
	// beyond a list of versions that looks cut.
	numberReach = 20
	// apicurioContext is the one entry of /contexts in Apicurio, which has no contexts.
	apicurioContext = ":.:"
)

func looksCut(length int) bool { return length > 0 && length%roundLength == 0 }

// Contexts lists the registry's contexts. One that has no such thing lists none.
func (c *Client) Contexts(ctx context.Context) ([]string, error) {
	contexts, _, err := list(ctx, c, "/contexts", nil, everything, itself[string])
	return slices.DeleteFunc(contexts, func(name string) bool { return name == apicurioContext }), UnlessAbsent(err)
}

// Subjects lists the subjects of every context, with or without those whose
// versions are all soft-deleted. Where a registry cuts the list and cannot page
// it, as Apicurio 2 does, the rest is found through the IDs.
func (c *Client) Subjects(ctx context.Context, deleted bool) ([]string, error) {
	subjects, paged, err := c.ListedSubjects(ctx, deleted)
	if err != nil || paged {
		return subjects, err
	}
	var contexts []string
	err = unlessForeign(c.get(ctx, "/contexts", nil, &contexts))
	if err != nil || !looksCut(len(subjects)) && !slices.Contains(contexts, apicurioContext) {
		return subjects, err
	}
	return c.addHoldersOfIDs(ctx, subjects, deleted)
}

// ListedSubjects is Subjects by /subjects alone. If paged is false, the registry
// gave one page only, which may not be the whole list.
func (c *Client) ListedSubjects(ctx context.Context, deleted bool) (subjects []string, paged bool, err error) {
	subjects, paged, err = list(ctx, c, "/subjects", flag("deleted", deleted), everything, itself[string])
	slices.Sort(subjects)
	return append([]string{}, subjects...), paged, err
}

func (c *Client) addHoldersOfIDs(ctx context.Context, subjects []string, deleted bool) ([]string, error) {
	found, err := c.ScanIDs(ctx, IDScan{Context: subjectname.DefaultContext})
	if err != nil {
		return nil, err
	}
	for _, sighting := range found.Sightings {
		for _, holder := range sighting.Holders {
			at, listed := slices.BinarySearch(subjects, holder.Subject)
			if listed || !sighting.IsSchema() {
				continue
			}
			numbers, err := c.Numbers(ctx, holder.Subject, deleted)
			if err != nil {
				return nil, err
			}
			if len(numbers) > 0 {
				subjects = slices.Insert(subjects, at, holder.Subject)
			}
		}
	}
	return subjects, nil
}

// Numbers lists a subject's version numbers in ascending order. An unknown
// subject has none. A list that looks cut is continued number by number, as
// Apicurio lists 500 versions and cannot page beyond them.
func (c *Client) Numbers(ctx context.Context, subject string, deleted bool) ([]int, error) {
	var numbers []int
	err := c.get(ctx, subjectname.Path(subject)+"/versions", flag("deleted", deleted), &numbers)
	if Code(err) == sr.ErrSubjectNotFound.Code {
		return nil, nil
	}
	slices.Sort(numbers)
	if err != nil || !looksCut(len(numbers)) {
		return numbers, err
	}
	latest, err := c.Version(ctx, Key{subject, Latest})
	if err != nil {
		return numbers, UnlessAbsent(err)
	}
	return c.continueNumbers(ctx, numbers, subject, latest, deleted, numberReach)
}

// continueNumbers asks for each number after the last one, up to the subject's
// latest version and then until reach numbers in a row are unused.
func (c *Client) continueNumbers(ctx context.Context, numbers []int, subject string, latest Version, deleted bool, reach int) ([]int, error) {
	end := latest.Version + reach
	for number := slices.Max(numbers) + 1; number <= end; number++ {
		var v Version
		err := c.get(ctx, Key{subject, number}.path(), flag("deleted", deleted), &v)
		if UnlessAbsent(err) != nil {
			return nil, err
		}
		// Confluent answers for a missing version with its namesake in another context.
		if err == nil && c.Spell(v.Subject) == latest.Subject {
			numbers, end = append(numbers, number), max(end, number+reach)
		}
	}
	return numbers, nil
}

// Versions reads all of a subject's versions, oldest first.
func (c *Client) Versions(ctx context.Context, subject string, deleted bool) ([]Version, error) {
	versions, unserved, err := c.ServedVersions(ctx, subject, deleted)
	if len(unserved) > 0 {
		return nil, fmt.Errorf("the registry lists %v, but does not serve it", unserved[0].Key())
	}
	return versions, err
}

// ServedVersions is Versions for a registry that may list versions that it does
// not serve, as Apicurio does for a subject whose versions are all soft-deleted.
// Of those, it returns only the subject, the number and whether they are deleted.
func (c *Client) ServedVersions(ctx context.Context, subject string, deleted bool) (served, unserved []Version, err error) {
	numbers, live, latest, err := c.checkedNumbers(ctx, subject, deleted)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the versions of %q: %w", subject, err)
	}
	for _, number := range numbers {
		v, err := latest, error(nil)
		if number != latest.Version {
			v, err = c.Version(ctx, Key{subject, number})
		}
		// Older registries do not say which versions are deleted.
		_, isLive := slices.BinarySearch(live, number)
		v.Deleted = !isLive
		switch {
		case IsAbsent(err):
			unserved = append(unserved, Version{Subject: subject, Version: number, Deleted: !isLive})
		case err != nil:
			return nil, nil, err
		default:
			served = append(served, v)
		}
	}
	return served, unserved, nil
}

// checkedNumbers holds the lists of a subject's versions against its latest
// version, and continues a list that ends before it.
func (c *Client) checkedNumbers(ctx context.Context, subject string, deleted bool) (numbers, live []int, latest Version, err error) {
	live, err = c.Numbers(ctx, subject, false)
	numbers = live
	if err == nil && deleted {
		numbers, err = c.Numbers(ctx, subject, true)
	}
	if err != nil || len(live) == 0 || len(numbers) == 0 {
		return numbers, live, latest, err
	}
	latest, err = c.Version(ctx, Key{subject, Latest})
	if err != nil || latest.Version <= min(slices.Max(live), slices.Max(numbers)) {
		return numbers, live, latest, UnlessAbsent(err)
	}
	live, err = c.continueNumbers(ctx, live, subject, latest, false, 0)
	if err != nil || !deleted {
		return live, live, latest, err
	}
	numbers, err = c.continueNumbers(ctx, numbers, subject, latest, true, numberReach)
	return numbers, live, latest, err
}
