package contractcheck

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/encryption"
	"github.com/kanon/kanon/internal/format/celexpr"
	"github.com/kanon/kanon/internal/format/datum"
	"github.com/kanon/kanon/schemas/contract"
)

// checkKeyParameters has the rule's own executor read its parameters. Compiling
// asks no key registry.
func (c *checker) checkKeyParameters(rule contract.Rule) {
	if len(c.next.messages) == 0 {
		return
	}
	config := engines
	config.Executors = encryption.Executors(nil)
	if _, err := config.Compile(c.context(rule, c.next.messages[0])); err != nil {
		c.report(doesNotCompile, "", "Correct the rule's parameters.", "%s cannot run: %v.", c.title(rule), err)
	}
}

func (c *checker) checkEncryption(rule contract.Rule, message datum.Message, spots []datum.Spot) {
	for _, spot := range spots {
		path, kind := spot.Path(), spot.Type.Kind
		switch {
		case !spot.Acts():
		case kind != datum.String && kind != datum.Bytes && spot.Mixed:
			c.report(clientsDisagree, path, "Let the field hold only strings or bytes, and null.",
				"When '%s' holds a value of type %s, Kanon and Confluent's Java client leave it in the clear under the rule %q, and its Python client fails.", path, kind, rule.Name)
		case kind != datum.String && kind != datum.Bytes:
			finding := c.report(cannotEncrypt, path, "Tag only strings and bytes, or encrypt the whole record with ENCRYPT_PAYLOAD.",
				"%s cannot encrypt '%s', which is not a string or bytes.", c.title(rule), path)
			show(finding, c.holding(message, spot, "the rule refuses the record"))
		case len(spot.Type.Constraints) > 0:
			finding := c.report(breaksOnCipher, path, "Drop the constraint, and check the value with a CEL condition that comes before the encryption.",
				"The field '%s' has %s, which its ciphertext under the rule %q does not keep.", path, strings.Join(spot.Type.Constraints, " and "), rule.Name)
			show(finding, c.invalidOnceEncrypted(rule, message, spot))
		}
	}
	c.checkLaterConditions(rule, message, spots)
}

// invalidOnceEncrypted seeks a valid record that is invalid with ciphertext at a spot.
func (c *checker) invalidOnceEncrypted(rule contract.Rule, message datum.Message, spot datum.Spot) *compat.Example {
	selection := datum.Select(message.Type(), c.next.Metadata, rule.Tags)
	replace := func(body []byte, with func(old string) string) []byte {
		body, _ = message.Rewrite(body, selection, func(leaf datum.Leaf, value any) (any, error) { // No body is no example.
			if text, ok := value.(string); ok && leaf.Name == spot.Name {
				return with(text), nil
			}
			return datum.Keep{}, nil
		})
		return body
	}
	// Samples are short, so ever longer values follow them.
	candidates := func(yield func([]byte) bool) {
		var holder []byte
		for body := range sample(message) {
			if !yield(body) {
				return
			}
			if value, err := message.Open(body); err == nil && spot.In(value) {
				holder = body
			}
		}
		for size := 8; size < 10_000 && holder != nil; size += size / 4 {
			if !yield(replace(holder, func(string) string { return strings.Repeat("x", size) })) {
				return
			}
		}
	}
	return c.search(message, candidates, func(body []byte) string {
		const overhead = 16 // the least that any of the algorithms adds
		sealed := replace(body, func(plain string) string {
			return base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xa7\x1c\xfe", len(plain)+overhead)[:len(plain)+overhead]))
		})
		if sealed == nil || message.Codec.Validate(body) != nil {
			return ""
		}
		if err := message.Codec.Validate(sealed); err != nil {
			return fmt.Sprintf("once encrypted, it is invalid: %v", err)
		}
		return ""
	})
}

// checkLaterConditions finds the conditions that see a field's ciphertext. Reading
// reverses the order, so those are the ones listed later in both directions.
func (c *checker) checkLaterConditions(encrypt contract.Rule, message datum.Message, spots []datum.Spot) {
	list := c.live(c.next.RuleSet.DomainRules)
	later := list[slices.IndexFunc(list, func(rule contract.Rule) bool { return rule.Name == encrypt.Name })+1:]
	for _, rule := range later {
		if rule.Kind != contract.Condition || !c.proceed() {
			continue
		}
		for _, spot := range spots {
			if spot.Acts() && c.reads(rule, message, spot) {
				c.report(breaksOnCipher, spot.Path(), fmt.Sprintf("List the condition before the rule %q.", encrypt.Name),
					"The condition %q sees the ciphertext of '%s', because it comes after the rule %q.", rule.Name, spot.Path(), encrypt.Name)
				break
			}
		}
	}
}

func (c *checker) reads(rule contract.Rule, message datum.Message, spot datum.Spot) bool {
	if rule.Type == "CEL_FIELD" && len(rule.Tags) > 0 {
		return slices.ContainsFunc(spot.Tags, func(tag string) bool { return slices.Contains(rule.Tags, tag) })
	}
	if rule.Type != "CEL" || !strings.Contains(rule.Expr, spot.Field.Name) {
		return false
	}
	compiler, _, body := c.compiler(rule, message.Type())
	program, err := compiler.Compile(body, celexpr.Scope{celexpr.Message: nil})
	if err != nil {
		return false
	}
	fields, _ := program.Fields()
	return slices.Contains(fields, spot.Steps[0])
}
