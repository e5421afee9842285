package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/remote"
)

func init() { commands = append(commands, newConfigCommand) }

// configFlags maps the flags of "config set" to the registry's settings.
var configFlags = []struct {
	flag, setting, usage string
	isBool               bool
}{
	{"level", remote.LevelKey, "compatibility `LEVEL`", false},
	{"policy", "compatibilityPolicy", "`POLICY` for JSON Schema properties: STRICT or LENIENT", false},
	{"group", "compatibilityGroup", "the metadata `PROPERTY` that parts versions into compatibility groups", false},
	{"alias", "alias", "the `SUBJECT` that this one stands for", false},
	{"normalize", "normalize", "normalize every schema", true},
	{"validate-fields", "validateFields", "refuse reserved field names", true},
}

func newConfigCommand() *cobra.Command {
	family := newAdminFamily("config", "Show and change compatibility settings", `  kanon config get orders-value
  kanon config set orders-value --level FULL_TRANSITIVE --strict
  kanon config reset orders-value`)
	family.cmd.Long = `Show and change the settings of a subject, of a context such as :.eu:, or, with
no SUBJECT, of the top level.`
	family.add("get [SUBJECT]", "Show the settings in effect", takesArgs(0, 1), showConfig)

	set := family.add("set [SUBJECT]", "Change settings; an empty value clears one other than the level", takesArgs(0, 1), setConfig)
	for _, f := range configFlags {
		if f.isBool {
			set.Flags().Bool(f.flag, false, f.usage)
		} else {
			set.Flags().String(f.flag, "", f.usage)
		}
	}
	set.Flags().Bool("strict", false, "refuse hazards that Confluent's rules let through; Kanon only, and for a subject")

	family.add("reset [SUBJECT]", "Go back to the inherited settings", takesArgs(0, 1), resetConfig)
	return family.cmd
}

func showConfig(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	ctx, scope := cmd.Context(), scopeOf(args)
	config, err := client.EffectiveConfig(ctx, scope)
	if err != nil {
		return adminAnswer{}, err
	}
	own, err := client.Config(ctx, scope)
	if err != nil {
		return adminAnswer{}, err
	}
	var rows [][]string
	for _, setting := range slices.Sorted(maps.Keys(config)) {
		value, isText := config[setting].(string)
		if !isText {
			encoded, _ := json.Marshal(config[setting]) // It was decoded from JSON.
			value = string(encoded)
		}
		rows = append(rows, []string{setting, value, origin(scope, own[setting] != nil)})
	}
	if remote.IsSubject(scope) {
		if config["strict"], err = client.Strict(ctx, scope); config.Enabled("strict") {
			rows = append(rows, []string{"strict", "true", origin(scope, true)})
		}
	}
	return tableAnswer(config, []string{"SETTING", "VALUE", "SOURCE"}, rows), err
}

func origin(scope string, own bool) string {
	switch {
	case subjectname.ShowsDefaults(scope):
		return "own or inherited" // For these scopes, the API answers alike in both cases.
	case own:
		return "own"
	}
	return "inherited"
}

func setConfig(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	ctx, scope, strict := cmd.Context(), scopeOf(args), cmd.Flag("strict")
	changes, err := configChanges(cmd)
	switch {
	case err != nil:
		return adminAnswer{}, err
	case len(changes) == 0 && !strict.Changed:
		return adminAnswer{}, usageErrorf("give a setting to change; see '%s --help'", cmd.CommandPath())
	case strict.Changed && !remote.IsSubject(scope):
		return adminAnswer{}, usageErrorf("--strict needs a SUBJECT")
	}
	if strict.Changed {
		err = client.SetStrict(ctx, scope, strict.Value.String() == "true")
		if remote.IsAbsent(err) {
			err = errors.New("only Kanon has the strict setting; use 'kanon check --strict' with this registry")
		}
	}
	if err == nil && len(changes) > 0 {
		err = client.UpdateConfig(ctx, scope, changes)
	}
	if err != nil {
		return adminAnswer{}, err
	}
	return showConfig(cmd, client, args)
}

func configChanges(cmd *cobra.Command) (remote.Config, error) {
	changes := remote.Config{}
	for _, f := range configFlags {
		flag := cmd.Flag(f.flag)
		switch value := flag.Value.String(); {
		case !flag.Changed:
		case f.isBool:
			changes[f.setting] = value == "true"
		case value == "" && f.setting == remote.LevelKey:
			// Cleared, it would be the server's default and not the inherited level.
			return nil, usageErrorf("--level cannot be empty; 'kanon config reset' goes back to the inherited level")
		case value == "":
			changes[f.setting] = nil
		case f.setting == remote.LevelKey:
			level, err := compat.ParseLevel(value)
			if err != nil {
				return nil, &exitError{statusUsage, err}
			}
			changes[f.setting] = level
		case f.flag == "policy":
			changes[f.setting] = strings.ToUpper(value)
		default:
			changes[f.setting] = value
		}
	}
	return changes, nil
}

func resetConfig(cmd *cobra.Command, client *remote.Client, args []string) (adminAnswer, error) {
	ctx, scope := cmd.Context(), scopeOf(args)
	err := remote.UnlessAbsent(client.DeleteConfig(ctx, scope))
	if err == nil && remote.IsSubject(scope) {
		err = remote.UnlessAbsent(client.SetStrict(ctx, scope, false))
	}
	if err != nil {
		return adminAnswer{}, fmt.Errorf("resetting the config: %w", err)
	}
	return showConfig(cmd, client, args)
}
