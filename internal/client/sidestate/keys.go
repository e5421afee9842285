package sidestate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
)

// keysPerWrite keeps one write far below the 1 MB that Kafka takes by default.
const keysPerWrite = 200

// keys is the State of a key registry.
type keys struct{ set *keyset.Set }

func newKeys() State { return &keys{keyset.NewSet()} }

func (k *keys) Apply(record Record) error { return k.set.Apply(keyset.Record(record)) }

func (k *keys) Records() (records []Record) {
	for _, record := range k.set.List().Records() {
		records = append(records, Record(record))
	}
	return records
}

func (k *keys) Describe(record Record) string {
	name, err := keyset.ParseName(record.Key)
	if err != nil {
		return string(record.Key)
	}
	return name.String()
}

func (k *keys) Download(ctx context.Context, client *remote.Client) error {
	list, err := client.Keys(ctx)
	k.set = keyset.SetOf(list)
	return err
}

func (k *keys) Upload(ctx context.Context, to *remote.Client, records []Record) error {
	converted := make([]keyset.Record, len(records))
	for i, record := range records {
		converted[i] = keyset.Record(record)
	}
	for part := range slices.Chunk(converted, keysPerWrite) {
		err := to.ImportKeys(ctx, part)
		if remote.IsAbsent(err) {
			return k.createEach(ctx, to, converted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createEach writes through Confluent's routes, which cannot set a timestamp.
func (k *keys) createEach(ctx context.Context, to *remote.Client, records []keyset.Record) error {
	for _, record := range records {
		name, err := keyset.ParseName(record.Key)
		if kek, found := k.set.KEK(name.KEK); found {
			_, err = to.CreateKEK(ctx, kek, false)
			if remote.Code(err) == keyset.CodeExists {
				err = to.UpdateKEK(ctx, kek.Name, map[string]any{"kmsProps": kek.KMSProps, "doc": kek.Doc, "shared": kek.Shared}, false)
			}
		} else if dek, found := k.set.DEK(name.DEK); found {
			_, err = to.CreateDEK(ctx, dek, false)
		}
		if remote.IsAbsent(err) && remote.Code(err) != keyset.CodeNotFound {
			err = errors.New("the target has no key registry, and records that were encrypted cannot be read without their keys")
		}
		if err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return nil
}

func (k *keys) Conflict(target State) error { return k.set.Conflict(target.(*keys).set) }

// Select keeps every KEK but those that wrap only the keys of other subjects. A
// KEK with no data key yet may be one that a selected rule names.
func (k *keys) Select(rename func(subject string) (string, bool)) State {
	all, selected := k.set.List(), keyset.List{}
	needed := map[string]bool{}
	for _, dek := range all.DEKs {
		subject, accepted := rename(dek.Subject)
		needed[dek.KEK] = needed[dek.KEK] || accepted
		if accepted {
			dek.Subject = subject
			selected.DEKs = append(selected.DEKs, dek)
		}
	}
	selected.KEKs = slices.DeleteFunc(all.KEKs, func(kek keyset.KEK) bool {
		isNeeded, used := needed[kek.Name]
		return used && !isNeeded
	})
	return &keys{keyset.SetOf(selected)}
}

func (k *keys) Problems(versions []remote.Version) (problems []Problem) {
	for _, dek := range k.set.List().DEKs {
		if _, found := k.set.KEK(dek.KEK); !found {
			problems = append(problems, Problem{Kind: "missing key", Subject: dek.Subject, Message: fmt.Sprintf("%s cannot be unwrapped, since that KEK does not exist", dek.DEKID)})
		}
		before := dek.DEKID
		before.Version--
		if _, found := k.set.DEK(before); !found && before.Version > 0 {
			problems = append(problems, Problem{Kind: "missing key", Subject: dek.Subject, Warning: true, Message: fmt.Sprintf("%s is gone, so its records cannot be read", before)})
		}
	}
	for _, version := range versions {
		for _, id := range keyset.Needed(subjectname.Clean(version.Subject), version.RuleSet, version.Metadata) {
			problem := Problem{Kind: "missing key", Subject: id.Subject, Warning: true, Message: fmt.Sprintf(
				"a rule needs %s, which does not exist; unless nothing was written yet or an alias leads to other keys, its records cannot be read", id)}
			if len(k.set.Versions(id)) == 0 && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	return problems
}
