package remote

import (
	"context"
	"maps"
	"net/http"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/schemas/contract"
)

// Config holds the settings of a subject, a context or the top level, with the
// level under LevelKey.
type Config map[string]any

// LevelKey is the name under which a registry reports a compatibility level.
const LevelKey = "compatibilityLevel"

// Text returns a setting that is a string, or "".
func (c Config) Text(key string) string {
	text, _ := c[key].(string)
	return text
}

// Enabled reports whether a setting is true.
func (c Config) Enabled(key string) bool { return c[key] == true }

// Properties returns the properties of the metadata that the setting key holds.
func (c Config) Properties(key string) map[string]string {
	metadata, _ := c[key].(map[string]any)
	members, _ := metadata["properties"].(map[string]any)
	properties := make(map[string]string, len(members))
	for name, value := range members {
		properties[name], _ = value.(string)
	}
	return properties
}

// Property returns one of those properties.
func (c Config) Property(key, name string) (value string, ok bool) {
	value, ok = c.Properties(key)[name]
	return value, ok
}

// Properties returns the version's metadata properties.
func (v Version) Properties() map[string]string {
	if v.Metadata == nil {
		return nil
	}
	return v.Metadata.Properties
}

// Metadata returns the metadata that has those properties, or nil for none.
func Metadata(properties map[string]string) *contract.Metadata {
	if len(properties) == 0 {
		return nil
	}
	return &contract.Metadata{Properties: properties}
}

// scopePath addresses a subject, a context such as ":.eu:", or with "" the top level.
func scopePath(route, scope string) string {
	if scope == "" {
		return route
	}
	return route + "/" + subjectname.Segment(scope)
}

// Config returns the config stored for a scope, or nil if there is none. A
// scope is a subject, a context such as ":.eu:", or "" for the top level.
func (c *Client) Config(ctx context.Context, scope string) (Config, error) {
	var config Config
	err := c.get(ctx, scopePath("/config", scope), nil, &config)
	return config, UnlessAbsent(err)
}

// EffectiveConfig returns the config that applies to a scope.
func (c *Client) EffectiveConfig(ctx context.Context, scope string) (Config, error) {
	var config Config
	err := c.get(ctx, scopePath("/config", scope), flag("defaultToGlobal", true), &config)
	if IsAbsent(err) && scope != "" {
		// Older registries know nothing of a subject without a config.
		return c.EffectiveConfig(ctx, "")
	}
	return config, err
}

// SetConfig merges changes into a scope's config. A nil value clears a setting.
func (c *Client) SetConfig(ctx context.Context, scope string, changes Config) error {
	body := maps.Clone(changes)
	if level, ok := body[LevelKey]; ok {
		body["compatibility"] = level
		delete(body, LevelKey)
	}
	return c.do(ctx, http.MethodPut, scopePath("/config", scope), nil, body, nil)
}

// UpdateConfig is SetConfig that keeps the level in effect. A scope's first own
// config would otherwise put it at the server's default level, not the inherited one.
func (c *Client) UpdateConfig(ctx context.Context, scope string, changes Config) error {
	if _, setsLevel := changes[LevelKey]; !setsLevel {
		current, err := c.EffectiveConfig(ctx, scope)
		if err != nil {
			return err
		}
		changes = maps.Clone(changes)
		changes[LevelKey] = current[LevelKey]
	}
	return c.SetConfig(ctx, scope, changes)
}

// DeleteConfig makes a scope inherit its config again.
func (c *Client) DeleteConfig(ctx context.Context, scope string) error {
	return c.do(ctx, http.MethodDelete, scopePath("/config", scope), nil, nil, nil)
}

// The modes that tools treat specially.
const (
	ModeReadWrite = "READWRITE"
	ModeReadOnly  = "READONLY"
	ModeImport    = "IMPORT"
)

type modeBody struct {
	Mode string `json:"mode"`
}

// Mode returns the mode stored for a scope, or "" if there is none.
func (c *Client) Mode(ctx context.Context, scope string) (string, error) {
	var answer modeBody
	err := c.get(ctx, scopePath("/mode", scope), nil, &answer)
	return answer.Mode, UnlessAbsent(err)
}

// EffectiveMode returns the mode that applies to a scope.
func (c *Client) EffectiveMode(ctx context.Context, scope string) (string, error) {
	var answer modeBody
	err := c.get(ctx, scopePath("/mode", scope), flag("defaultToGlobal", true), &answer)
	if IsAbsent(err) && scope != "" {
		return c.EffectiveMode(ctx, "")
	}
	return answer.Mode, err
}

// SetMode sets a scope's mode. With force, IMPORT is entered although the scope
// has versions, and none of them is removed.
func (c *Client) SetMode(ctx context.Context, scope, mode string, force bool) error {
	return c.do(ctx, http.MethodPut, scopePath("/mode", scope), flag("force", force), modeBody{mode}, nil)
}

// DeleteMode makes a scope inherit its mode again.
func (c *Client) DeleteMode(ctx context.Context, scope string) error {
	return c.do(ctx, http.MethodDelete, scopePath("/mode", scope), nil, nil, nil)
}
