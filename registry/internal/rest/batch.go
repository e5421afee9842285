package rest

import (
	"slices"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/usage"
	"github.com/kanon/kanon/schemas"
)

func (c *call) changes(sent []kanonapi.Change) []registry.Change {
	return mapped(sent, func(change kanonapi.Change) registry.Change {
		request := registry.Request{Subject: c.Qualify(change.Subject), Definition: definitionOf(change), Normalize: change.Normalize}
		return registry.Change{Request: request, Level: compat.Level(change.Level), Config: change.Config, Strict: change.Strict}
	})
}

func definitionOf(change kanonapi.Change) registry.Definition {
	return registry.Definition{
		Type: schemas.Type(change.SchemaType), Text: change.Schema, References: change.References, Metadata: change.Metadata, RuleSet: change.RuleSet,
	}
}

func applyChanges(c *call) (any, error) {
	var request kanonapi.ApplyRequest
	err := c.DecodeBody(&request)
	if err != nil {
		return nil, err
	}
	changes := c.changes(request.Changes)
	var versions []*registry.Version
	if len(request.Basis) > 0 {
		versions, err = c.registry.ApplyPlan(c.Context(), registry.Basis(request.Basis), changes)
	} else {
		versions, err = c.registry.ApplyChanges(c.Context(), request.Revision, changes)
	}
	if err != nil {
		return nil, err
	}
	results := make([]kanonapi.Result, len(versions))
	for i, v := range versions {
		results[i].Subject = changes[i].Subject
		if v != nil {
			c.noted(usage.Register, v)
			results[i] = kanonapi.Result{Subject: v.Subject, Version: v.Number, ID: v.ID}
		}
	}
	return kanonapi.ApplyResponse{Results: results}, nil
}

func dryRun(c *call) (any, error) {
	var request kanonapi.DryRunRequest
	if err := c.DecodeBody(&request); err != nil {
		return nil, err
	}
	assume := request.Assume
	prediction, err := c.registry.DryRun(c.Context(), c.changes(slices.Concat(request.Given, request.Changes)), registry.Assumptions{
		Level: assume.Level, Policy: assume.Policy, Strict: assume.Strict, AsNew: assume.AsNew,
		Unregistered: mapped(request.Unregistered, definitionOf),
	})
	if err != nil {
		return nil, err
	}
	answer := kanonapi.DryRunResponse{Outcomes: []kanonapi.Outcome{}, Basis: kanonapi.Basis(prediction.Basis)}
	if prediction.Refusal != nil {
		answer.Refusal = new(refusalOf(prediction.Refusal))
	}
	for _, outcome := range prediction.Outcomes[len(request.Given):] {
		shown := kanonapi.Outcome{Subject: outcome.Subject, Held: outcome.Held, Refusals: mapped(outcome.Refusals, refusalOf)}
		if v := outcome.Version; v != nil {
			shown.Version, shown.Metadata, shown.RuleSet = v.Number, v.Metadata, v.RuleSet
		}
		if verdict := outcome.Verdict; verdict != nil {
			if err := verdict.Explain(c.Context()); err != nil {
				return nil, err
			}
			shown.Report, shown.Level = &verdict.Report, verdict.Level
			if verdict.Level != compat.None {
				shown.Compared = mapped(verdict.Earlier, func(v *registry.Version) int { return v.Number })
			}
		}
		answer.Outcomes = append(answer.Outcomes, shown)
	}
	return answer, nil
}

func refusalOf(err *registry.Error) kanonapi.Refusal {
	return kanonapi.Refusal{Code: err.Code, Message: err.Message}
}
