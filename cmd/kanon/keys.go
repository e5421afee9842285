package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/client/allkms"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newKeysCommand) }

func newKeysCommand() *cobra.Command {
	family := newAdminFamily("keys", "List, create and delete encryption keys", `  kanon keys list
  kanon keys list orders-kek
  kanon keys create orders-kek hcvault https://vault:8200/transit/keys/orders
  kanon keys update orders-kek --shared
  kanon keys rewrap orders-kek
  kanon keys delete orders-kek orders-value --key-version 1 --permanent
  kanon keys undelete orders-kek orders-value`)
	family.add("list [KEK]", "List the key-encryption keys (KEKs), or the data keys under one", takesArgs(0, 1), listKeys)

	var settings kekFlags
	settings.register(family.add("create KEK KMS-TYPE KMS-KEY-ID", "Name a key of a KMS as a KEK", takesArgs(3, 3), settings.create))
	settings.register(family.add("update KEK", "Change the settings of a KEK that are given", takesArgs(1, 1), settings.update))

	var properties []string
	rewrap := family.add("rewrap KEK", "Wrap a KEK's data keys anew, after its KMS key was rotated", takesArgs(1, 1),
		func(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
			settings, err := parseSettings("--property", properties)
			if err != nil {
				return adminAnswer{}, usageErrorf("%v", err)
			}
			count, err := encryption.Wrapper{Drivers: allkms.Drivers(), Settings: settings}.Rewrap(cmd.Context(), client, args[0])
			return sentenceAnswer(count, "Wrapped %s anew.", terminal.Count(count, "data key")), err
		})
	rewrap.Flags().StringArrayVar(&properties, "property", nil, "a setting of the KMS driver, as `NAME=VALUE`; repeatable")

	var selection keyFlags
	remove := family.add("delete KEK [SUBJECT]", "Delete a KEK, or a subject's data key under it", takesArgs(1, 2), selection.delete)
	selection.register(remove)
	remove.Flags().BoolVar(&selection.permanent, "permanent", false, "remove for good; for a data key, first say what that makes unreadable")
	remove.Flags().BoolVar(&selection.force, "force", false, "with --permanent, accept that loss")
	selection.register(family.add("undelete KEK [SUBJECT]", "Undo a soft delete", takesArgs(1, 2), selection.undelete))
	return family.cmd
}

func listKeys(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	state := map[bool]string{false: "live", true: "soft-deleted"}
	var rows [][]string
	if len(args) == 0 {
		keks, err := client.KEKs(cmd.Context())
		for _, kek := range keks {
			rows = append(rows, []string{kek.Name, kek.KMSType, kek.KMSKeyID, strconv.FormatBool(kek.Shared), state[kek.Deleted]})
		}
		return tableAnswer(keks, []string{"KEK", "KMS TYPE", "KMS KEY ID", "SHARED", "STATE"}, rows), err
	}
	deks, err := client.DEKs(cmd.Context(), args[0])
	for _, dek := range deks {
		created := time.UnixMilli(dek.Timestamp).UTC().Format(time.RFC3339)
		rows = append(rows, []string{dek.Subject, string(dek.Algorithm), strconv.Itoa(dek.Version), created, state[dek.Deleted]})
	}
	return tableAnswer(append([]keyset.DEK{}, deks...), []string{"SUBJECT", "ALGORITHM", "VERSION", "CREATED", "STATE"}, rows), err
}

// kekFlags are the settings of a KEK that can change.
type kekFlags struct {
	doc    string
	shared bool
	props  []string
}

func (f *kekFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.shared, "shared", false, "have the registry call the KMS, so that clients need not; it tries that at once")
	cmd.Flags().StringVar(&f.doc, "doc", "", "`TEXT` that describes the KEK")
	cmd.Flags().StringArrayVar(&f.props, "kms-prop", nil, "a setting for the KMS, as `NAME=VALUE`; repeatable, and together they replace all others")
}

func (f *kekFlags) create(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	props, err := parseSettings("--kms-prop", f.props)
	if err != nil {
		return adminAnswer{}, usageErrorf("%v", err)
	}
	kek := keyset.KEK{Name: args[0], KMSType: args[1], KMSKeyID: args[2], KMSProps: props, Doc: f.doc, Shared: f.shared}
	kek, err = client.CreateKEK(cmd.Context(), kek, true)
	return sentenceAnswer(kek, "Created KEK %s.", kek.Name), err
}

func (f *kekFlags) update(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	props, err := parseSettings("--kms-prop", f.props)
	if err != nil {
		return adminAnswer{}, usageErrorf("%v", err)
	}
	fields := map[string]any{"shared": f.shared, "doc": f.doc, "kmsProps": props}
	for flag, field := range map[string]string{"shared": "shared", "doc": "doc", "kms-prop": "kmsProps"} {
		if !cmd.Flags().Changed(flag) {
			delete(fields, field)
		}
	}
	if len(fields) == 0 {
		return adminAnswer{}, usageErrorf("give --shared, --shared=false, --doc or --kms-prop")
	}
	err = client.UpdateKEK(cmd.Context(), args[0], fields, f.shared)
	return sentenceAnswer(args[0], "Updated KEK %s.", args[0]), err
}
