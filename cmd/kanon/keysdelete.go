package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
)

// keyFlags select the keys to delete or undelete.
type keyFlags struct {
	deleteFlags
	algorithm string
	version   uint32
}

func (f *keyFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.algorithm, "algorithm", string(keyset.AES256GCM), "the `ALGORITHM` of the data key")
	cmd.Flags().Uint32Var(&f.version, "key-version", 0, "only this `VERSION` of the data key (default: all)")
}

// name returns the KEK, or the data key, that the command line names.
func (f *keyFlags) name(cmd *cobra.Command, args []string) (keyset.Name, error) {
	algorithm, err := keyset.ParseAlgorithm(f.algorithm)
	switch oneVersion := cmd.Flags().Changed("key-version"); {
	case err != nil:
		return keyset.Name{}, usageErrorf("%v", err)
	case oneVersion && f.version == 0:
		return keyset.Name{}, usageErrorf("the versions of a data key start at 1")
	case len(args) == 2:
		return keyset.Name{DEK: keyset.DEKID{KEK: args[0], Subject: args[1], Algorithm: algorithm, Version: int(f.version)}}, nil
	case oneVersion || cmd.Flags().Changed("algorithm"):
		return keyset.Name{}, usageErrorf("--key-version and --algorithm need a SUBJECT")
	default:
		return keyset.Name{KEK: args[0]}, nil
	}
}

func (f *keyFlags) undelete(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	name, err := f.name(cmd, args)
	switch {
	case err != nil:
	case len(args) == 1:
		err = client.UndeleteKEK(cmd.Context(), name.KEK)
	default:
		err = client.UndeleteDEK(cmd.Context(), name.DEK)
	}
	return sentenceAnswer(name.String(), "Undeleted %s.", name), err
}

func (f *keyFlags) delete(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	name, err := f.name(cmd, args)
	if err != nil {
		return adminAnswer{}, err
	}
	ctx := cmd.Context()
	if len(args) == 1 {
		err = f.run(ctx, true, func(ctx context.Context, permanent bool) error { return client.DeleteKEK(ctx, name.KEK, permanent) })
		return sentenceAnswer(name.String(), "%s %s.", f.pastTense(), name), err
	}
	effect := "Readers still get it, but writers do not."
	if f.permanent {
		loss, err := lossOf(ctx, client, name.DEK)
		if err != nil {
			return adminAnswer{}, err
		}
		if !f.force {
			return adminAnswer{}, fmt.Errorf("nothing was deleted: it would make %s unreadable, in every topic and backup; --force accepts that", loss)
		}
		effect = fmt.Sprintf("That made %s unreadable.", loss)
	}
	err = f.run(ctx, true, func(ctx context.Context, permanent bool) error { return client.DeleteDEK(ctx, name.DEK, permanent) })
	return sentenceAnswer(name.String(), "%s %s. %s", f.pastTense(), name, effect), err
}

// lossOf names the records that only this data key can decrypt.
func lossOf(ctx context.Context, client *remote.Client, id keyset.DEKID) (string, error) {
	versions, err := client.VersionsOfDEK(ctx, id)
	if err != nil {
		return "", err
	}
	versions = slices.DeleteFunc(versions, func(dek keyset.DEK) bool { return id.Version != 0 && dek.Version != id.Version })
	if len(versions) == 0 {
		return "", fmt.Errorf("the registry at %s does not have %s", client, id)
	}
	return keyset.Loss(versions), nil
}
