package rulechain

import (
	"context"
	"slices"

	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas"
	"github.com/kanon/kanon/schemas/contract"
	"github.com/kanon/kanon/serde/rules"
)

// Place says where records go or come from.
type Place struct {
	Subject, Topic string
	Key            bool
	// TopicSubject is as in [rules.Context].
	TopicSubject string
}

// Write compiles the rules that run between encoding a record and framing it. It
// returns nil if there are none, and CanWrite's error if one cannot run.
//
// If check is not nil, it is given the body after the domain rules and before the
// encoding rules. That is where JSON Schema validation belongs.
func (c *Config) Write(place Place, version rules.Contract, check func(body []byte) error) (*Chain, error) {
	if err := c.CanWrite(version.RuleSet); err != nil {
		return nil, err
	}
	domain, err := c.withInline(c.compile(place, version, Domain, rules.Write), place, version)
	if err != nil {
		return nil, err
	}
	encoding := c.compile(place, version, Encoding, rules.Write)
	if len(domain)+len(encoding) == 0 {
		return nil, nil
	}
	if check != nil {
		domain = append(domain, plain(func(body []byte) ([]byte, error) { return body, check(body) }))
	}
	return &Chain{Output: version, steps: append(domain, encoding...), writes: true}, nil
}

// Reading names the versions that a read involves.
type Reading struct {
	// Versions runs from the writer to the reader, with every version of the
	// subject between them. It is the writer alone if there is no other reader.
	Versions []rules.Contract
	// Downgrade says that the reader is older than the writer.
	Downgrade bool
}

// Unwrap compiles the writer's encoding rules for reading, which run first. It
// returns nil if there are none. The writer's Codec may be nil, since only the
// unwrapped body tells which message an ambiguous Protobuf index means.
func (c *Config) Unwrap(place Place, writer rules.Contract) *Chain {
	steps := c.compile(place, writer, Encoding, rules.Read)
	if len(steps) == 0 {
		return nil
	}
	return &Chain{Output: writer, steps: steps}
}

// Read compiles the rules that run between Unwrap and decoding: the migrations,
// and then the reader's domain rules. It returns nil if there are none. An error
// means that no such record can be read.
func (c *Config) Read(place Place, reading Reading) (*Chain, error) {
	writer, reader := reading.Versions[0], reading.Versions[len(reading.Versions)-1]
	chain := &Chain{Output: writer}
	c.addMigrations(chain, place, reading)
	domain := c.compile(place, reader, Domain, rules.Read)
	if len(domain) > 0 {
		if err := chain.convertTo(reader); err != nil {
			return nil, err
		}
		chain.steps = append(chain.steps, domain...)
	}
	if len(chain.steps) == 0 {
		return nil, nil
	}
	return chain, nil
}

// addMigrations turns the record into JSON text, runs each step's rules on that,
// and encodes the result for the version that the last of those rules leads to.
// The steps after that one have no rules, so schema resolution covers them.
func (c *Config) addMigrations(chain *Chain, place Place, reading Reading) {
	var steps []step
	var result rules.Contract
	for i, to := range reading.Versions[1:] {
		// A version's rules cover the step between it and the version before it.
		holder, mode := to, rules.Upgrade
		if reading.Downgrade {
			holder, mode = reading.Versions[i], rules.Downgrade
		}
		holder.Codec = datum.AnyJSON{}
		if compiled := c.compile(place, holder, Migration, mode); len(compiled) > 0 {
			steps, result = append(steps, compiled...), to
		}
	}
	if len(steps) == 0 {
		return
	}
	if reader := reading.Versions[len(reading.Versions)-1]; !resolves(result, reader) {
		result = reader
	}
	writer, lastRule := chain.Output, steps[len(steps)-1].context
	toText := plain(func(body []byte) ([]byte, error) { return datum.AppendText(writer.Codec, nil, body) })
	toBody := plain(func(text []byte) ([]byte, error) {
		body, err := datum.AppendBody(result.Codec, nil, text)
		if err != nil {
			return nil, &rules.Error{Rule: lastRule.Rule.Name, Mode: lastRule.Mode, Err: datum.Misfit(err)}
		}
		return body, nil
	})
	chain.steps = slices.Concat(chain.steps, []step{toText}, steps, []step{toBody})
	chain.Output = result
}

// resolves reports whether the reader takes records that are encoded for from.
// Formats without a Converter encode for the reader at once.
func resolves(from, reader rules.Contract) bool {
	converter, ok := reader.Schema.(schemas.Converter)
	if !ok {
		return false
	}
	_, err := converter.Convert(from.Schema)
	return err == nil
}

// convertTo makes the chain's bodies fit the reader.
func (c *Chain) convertTo(reader rules.Contract) error {
	from := c.Output.Schema
	c.Output = reader
	converter, ok := reader.Schema.(schemas.Converter)
	if !ok || from.Identity() == reader.Schema.Identity() {
		return nil
	}
	convert, err := converter.Convert(from)
	if err != nil {
		return err
	}
	c.steps = append(c.steps, plain(convert))
	return nil
}

// plain makes a step of the chain's own, which is no rule and has no actions.
func plain(run func(body []byte) ([]byte, error)) step {
	return step{run: func(_ context.Context, body []byte) ([]byte, error) { return run(body) }}
}

func (c *Config) compile(place Place, version rules.Contract, phase Phase, mode rules.Mode) []step {
	var steps []step
	for _, rule := range c.Active(version.RuleSet, phase, mode) {
		if compiled, ok := c.step(c.context(place, version, rule, mode)); ok {
			steps = append(steps, compiled)
		}
	}
	return steps
}

func (c *Config) context(place Place, version rules.Contract, rule contract.Rule, mode rules.Mode) *rules.Context {
	return &rules.Context{
		Rule: rule, Mode: mode, Contract: version,
		Subject: place.Subject, TopicSubject: place.TopicSubject, Topic: place.Topic, Key: place.Key, Settings: c.Settings,
	}
}

// step compiles one rule. It reports false if the executor skips the rule.
func (c *Config) step(rule *rules.Context) (step, bool) {
	run, err := c.Compile(rule)
	if err != nil {
		run = func(context.Context, []byte) ([]byte, error) { return nil, err }
	}
	return step{
		context:   rule,
		run:       run,
		condition: rule.Rule.Kind == contract.Condition,
		onSuccess: c.action(rule, "onSuccess", rule.Rule.OnSuccess, "NONE"),
		onFailure: c.action(rule, "onFailure", rule.Rule.OnFailure, "ERROR"),
	}, run != nil
}

// Compile compiles one rule with the executor of its type.
func (c *Config) Compile(rule *rules.Context) (rules.Func, error) {
	executor, err := c.executor(rule.Rule.Type)
	if err != nil {
		return nil, err
	}
	return executor.Compile(rule)
}
