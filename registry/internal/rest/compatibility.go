package rest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/base/excerpt"
	"github.com/kanon/kanon/registry"
)

// The most characters that a message quotes of an old schema, as Confluent does,
// and of a counterexample.
const (
	maxQuotedSchema = 10240
	maxQuotedRecord = 300
)

func (c *call) check(version string) (*registry.Verdict, error) {
	number, err := ParseVersion(version)
	if err != nil {
		return nil, err
	}
	request, err := c.schemaRequest()
	if err != nil {
		return nil, err
	}
	return c.registry.Check(c.Context(), request.Request, number)
}

func checkCompatibility(c *call) (any, error) {
	type answer struct {
		Compatible bool     `json:"is_compatible"`
		Messages   []string `json:"messages,omitzero"`
	}
	verdict, err := c.check(c.Var("version"))
	refusal, _ := errors.AsType[*registry.Error](err)
	switch verbose := c.Flag("verbose"); {
	case verbose && refusal != nil && refusal.Code == registry.CodeInvalidSchema:
		return answer{false, []string{refusal.Message}}, nil
	case err != nil:
		return nil, err
	case verbose:
		return answer{verdict.Compatible, verboseMessages(verdict)}, nil
	}
	return answer{Compatible: verdict.Compatible}, nil
}

func explainChange(c *call) (any, error) {
	verdict, err := c.check(c.Query("version"))
	if err != nil {
		return nil, err
	}
	err = verdict.Explain(c.Context())
	return verdict.Report, err
}

// verboseMessages words a verdict as Confluent does. It never returns nil.
func verboseMessages(verdict *registry.Verdict) []string {
	messages := []string{}
	if verdict.Compatible {
		return messages
	}
	failed := 0
	for _, finding := range verdict.Findings {
		if finding.Severity != compat.Error {
			continue
		}
		messages = append(messages, verdict.Verbose(finding))
		// Under the FULL levels, only a backward failure names its version.
		if finding.Direction == compat.NewReadsOld || verdict.Level != compat.Full && verdict.Level != compat.FullTransitive {
			failed = finding.Version
		}
	}
	if i := slices.IndexFunc(verdict.Earlier, func(v *registry.Version) bool { return v.Number == failed }); i >= 0 {
		whole := verdict.Earlier[i].Text
		shown := excerpt.Of(whole, maxQuotedSchema)
		text := "'" + shown + "'"
		if shown != whole {
			text = "<truncated> " + text
		}
		messages = append(messages, fmt.Sprintf("{oldSchemaVersion: %d}", failed), "{oldSchema: "+text+"}")
	}
	return append(messages, fmt.Sprintf("{validateFields: '%t', compatibility: '%s'}", verdict.ValidateFields, verdict.Level))
}

// incompatibleMessage is Confluent's wording, and then the record that would
// break and what to do about it.
func incompatibleMessage(verdict *registry.Verdict) string {
	var message strings.Builder
	fmt.Fprintf(&message, `Schema being registered is incompatible with an earlier schema for subject "%s", details: [%s]`,
		verdict.Subject, strings.Join(verboseMessages(verdict), ", "))
	shown := verdict.Findings[max(0, slices.IndexFunc(verdict.Findings, func(f compat.Finding) bool {
		return f.Severity == compat.Error && f.Example != nil
	}))]
	fmt.Fprintf(&message, ". %s", shown.Rule)
	if shown.Path != "" {
		fmt.Fprintf(&message, " at '%s'", shown.Path)
	}
	if shown.Version > 0 {
		fmt.Fprintf(&message, ", against version %d", shown.Version)
	}
	message.WriteByte('.')
	if shown.Example != nil {
		record := excerpt.Of(shown.Example.JSON, maxQuotedRecord)
		outcome := excerpt.Of(strings.TrimSuffix(shown.Example.Outcome, "."), maxQuotedRecord)
		fmt.Fprintf(&message, " A record that breaks: %s (%s).", record, outcome)
	}
	if shown.Fix != "" {
		fmt.Fprintf(&message, " Fix: %s", shown.Fix)
	}
	return message.String()
}
