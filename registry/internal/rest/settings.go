package rest

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

func getConfig(c *call) (any, error) {
	if c.Flag("defaultToGlobal") {
		config, _, err := c.registry.EffectiveConfig(c.subject())
		return config, err
	}
	return c.registry.Config(c.subject())
}

// putConfig calls the level "compatibility", where all else says "compatibilityLevel".
func putConfig(c *call) (any, error) {
	var patch map[string]json.RawMessage
	if err := c.DecodeBody(&patch); err != nil {
		return nil, err
	}
	delete(patch, "compatibilityLevel")
	if level, sent := patch["compatibility"]; sent {
		patch["compatibilityLevel"] = level
	}
	config, err := c.registry.UpdateConfig(c.Context(), c.subject(), patch)
	level := config.Level
	config.Level = ""
	return struct {
		Level compat.Level `json:"compatibility,omitempty"`
		registry.Config
	}{level, config}, err
}

func deleteConfig(c *call) (any, error) { return c.registry.DeleteConfig(c.Context(), c.subject()) }

type modeBody struct {
	Mode registry.Mode `json:"mode,omitempty"`
}

func getMode(c *call) (any, error) {
	if c.Flag("defaultToGlobal") {
		mode, _, err := c.registry.EffectiveMode(c.subject())
		return modeBody{mode}, err
	}
	mode, err := c.registry.Mode(c.subject())
	return modeBody{mode}, err
}

// putMode clears the mode if it is given null.
func putMode(c *call) (any, error) {
	// A missing member leaves this pointer alone, and null resets it.
	body := struct {
		Mode *registry.Mode `json:"mode"`
	}{new(registry.Mode)}
	if err := c.DecodeBody(&body); err != nil {
		return nil, err
	}
	if body.Mode != nil {
		return body, c.registry.SetMode(c.Context(), c.subject(), *body.Mode, c.Flag("force"))
	}
	_, err := c.registry.DeleteMode(c.Context(), c.subject(), false)
	if refusal, ok := errors.AsType[*registry.Error](err); ok && refusal.Code == registry.CodeSubjectNotFound {
		err = nil
	}
	return body, err
}

func deleteMode(c *call) (any, error) {
	mode, err := c.registry.DeleteMode(c.Context(), c.subject(), c.Flag("recursive"))
	return modeBody{mode}, err
}

func listContexts(c *call) (any, error) {
	contexts := slices.DeleteFunc(c.registry.Contexts(), func(name string) bool { return !strings.HasPrefix(name, c.Query("contextPrefix")) })
	return page(c, slices.Values(contexts), unboundedPage), nil
}

func deleteContext(c *call) (any, error) {
	name, err := httpd.ContextName(c.Var("context"))
	if err != nil {
		return nil, err
	}
	return nil, c.registry.DeleteContext(c.Context(), name)
}
