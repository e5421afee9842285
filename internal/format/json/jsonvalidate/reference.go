package jsonvalidate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	v5 "github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/format/json/jsonmodel"
	"github.com/kanon/kanon/schemas"
)

// visitSteps is the price of one subschema in the reference validator.
const visitSteps = 48

// reference runs jsonschema/v5. Its schemas are put together from loaded nodes
// instead of compiled from text, so it loads nothing and checks no meta-schema.
// An extension on each schema adds what v5 lacks: Java's patterns and a budget.
type reference struct {
	schemas map[*jsonmodel.Node]*v5.Schema
	// nodes is indexed by the number in a schema's Location.
	nodes []*jsonmodel.Node

	strictFormats bool
	budget        *jsonmodel.Budget
	// scope holds the resources of the references being followed, outermost first.
	scope   []*jsonmodel.Resource
	nesting int
}

// outOfBudget unwinds v5, which cannot be stopped otherwise.
type outOfBudget struct{}

func newReference() *reference {
	return &reference{schemas: map[*jsonmodel.Node]*v5.Schema{}}
}

// failures validates a well-formed document. The result counts only if the budget lasts.
func (r *reference) failures(n *jsonmodel.Node, data []byte, budget *jsonmodel.Budget) []*schemas.RecordError {
	defer func() {
		if cause := recover(); cause != nil && cause != (outOfBudget{}) {
			panic(cause)
		}
	}()
	r.budget, r.scope, r.nesting = budget, r.scope[:0], 0
	document, err := decode(data)
	if err == nil {
		// v5 drops an error without a message, as that of enum is here, unless another wraps it.
		wrapper := &v5.Schema{Location: "root#", AllOf: []*v5.Schema{r.schema(n, 0)}}
		setAssertions(wrapper, anything)
		err = wrapper.Validate(document)
	}
	if invalid, ok := errors.AsType[*v5.ValidationError](err); ok {
		return r.explain(invalid, document)
	}
	if _, loops := errors.AsType[v5.InfiniteLoopError](err); loops {
		err = errNesting
	}
	budget.Stop(err)
	return nil
}

func decode(data []byte) (document any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&document)
	return document, err
}

// schema returns v5's form of a node that lies depth levels below a reference.
func (r *reference) schema(n *jsonmodel.Node, depth int) *v5.Schema {
	if n == nil || r.schemas[n] != nil {
		return r.schemas[n]
	}
	s := &v5.Schema{Location: strconv.Itoa(len(r.nodes)) + "#"}
	r.schemas[n], r.nodes = s, append(r.nodes, n)
	if n.Types() == 0 || isEmptyList(n.AnyOf) || isEmptyList(n.OneOf) || n.Enum != nil && len(n.Enum.Values) == 0 {
		s.Always = new(false)
		return s
	}
	one := func(child *jsonmodel.Node) *v5.Schema { return r.schema(child, depth+1) }
	all := func(children []*jsonmodel.Node) (list []*v5.Schema) {
		for _, child := range children {
			list = append(list, one(child))
		}
		return list
	}
	setAssertions(s, n)
	s.AllOf, s.AnyOf, s.OneOf = all(n.AllOf), all(n.AnyOf), all(n.OneOf)
	s.Not, s.If, s.Then, s.Else = one(n.Not), one(n.If), one(n.Then), one(n.Else)
	s.PrefixItems, s.Items2020, s.Contains, s.UnevaluatedItems = all(n.Tuple), one(n.Rest), one(n.Contains), one(n.UnevaluatedItems)
	s.PropertyNames, s.UnevaluatedProperties = one(n.PropertyNames), one(n.UnevaluatedProperties)
	s.Properties, s.DependentSchemas, s.DependentRequired = map[string]*v5.Schema{}, map[string]*v5.Schema{}, map[string][]string{}
	for _, property := range n.Properties {
		s.Properties[property.Name] = one(property.Schema)
	}
	if n.Additional != nil && n.Patterns == nil {
		s.AdditionalProperties = one(n.Additional)
	}
	for _, dependency := range n.Dependencies {
		if dependency.Schema != nil {
			s.DependentSchemas[dependency.Name] = one(dependency.Schema)
		} else {
			s.DependentRequired[dependency.Name] = dependency.Required
		}
	}
	s.Extensions = map[string]v5.ExtSchema{"kanon": extension{r, n, depth}}
	return s
}

func isEmptyList(members []*jsonmodel.Node) bool { return members != nil && len(members) == 0 }

// setAssertions copies the keywords that hold no subschema.
func setAssertions(s *v5.Schema, n *jsonmodel.Node) {
	for _, name := range []string{"number", "integer", "string", "boolean", "array", "object", "null"} {
		repeats := name == "integer" && n.Excluded&jsonmodel.Fraction == 0
		if n.Excluded != 0 && n.Excluded&jsonmodel.TypeNamed(name) == 0 && !repeats {
			s.Types = append(s.Types, name)
		}
	}
	s.Enum, s.Constant = goValues(n.Enum), goValues(n.Const)
	s.Minimum, s.Maximum, s.MultipleOf = n.Minimum.Rat(), n.Maximum.Rat(), n.MultipleOf.Rat()
	s.ExclusiveMinimum, s.ExclusiveMaximum = n.ExclusiveMinimum.Rat(), n.ExclusiveMaximum.Rat()
	s.MinLength, s.MaxLength = bounds(n.Length)
	s.MinItems, s.MaxItems = bounds(n.ItemCount)
	s.MinProperties, s.MaxProperties = bounds(n.PropertyCount)
	s.MinContains, s.MaxContains = bounds(n.Matches())
	s.Required, s.UniqueItems = n.Required, n.UniqueItems
	s.ContainsEval = n.Document != nil && n.Document.Draft >= jsonmodel.Draft2020
}

// bounds writes a span for v5, where -1 means no bound.
func bounds(span jsonmodel.Span) (least, most int) {
	switch least, most = max(span.Min.N, 0), span.Max.N; {
	case !span.Max.Set:
		most = -1
	case most == -1:
		most = -2
	}
	return least, most
}

func goValues(set *jsonmodel.ValueSet) []any {
	if set == nil {
		return nil
	}
	return goValue(&jsontree.Value{Kind: jsontree.Array, Items: set.Values}).([]any)
}

func goValue(v *jsontree.Value) any {
	switch v.Kind {
	case jsontree.Null:
		return nil
	case jsontree.Bool:
		return v.Text == "true"
	case jsontree.Number:
		return json.Number(jsonmodel.TamedNumber(v.Text))
	case jsontree.String:
		return v.Text
	case jsontree.Array:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = goValue(item)
		}
		return items
	}
	members := make(map[string]any, len(v.Members))
	for _, member := range v.Members {
		members[member.Key] = goValue(member.Value)
	}
	return members
}

// extension is called by v5 after the other keywords of a schema.
type extension struct {
	*reference
	n     *jsonmodel.Node
	depth int
}

func (e extension) Validate(ctx v5.ValidationContext, value any) error {
	n := e.n
	e.charge(value)
	errs := []error{e.follow(ctx, n.Ref, value), e.follow(ctx, n.DynamicRef, value)}
	switch value := value.(type) {
	case string:
		if n.Pattern != nil && !n.Pattern.Match([]byte(value), e.budget) {
			errs = append(errs, ctx.Error("pattern", "%.60q does not match the pattern %s", value, n.Pattern.Source))
		}
		if !fitsFormat(n, value, e.strictFormats, e.budget) {
			errs = append(errs, ctx.Error("format", "%.60q is not a valid %s", value, n.Format))
		}
	case json.Number:
		if n.Excluded&jsonmodel.Numeric == jsonmodel.Integer && jsonmodel.Rat(string(value)).IsInt() {
			errs = append(errs, ctx.Error("type", "expected a fraction"))
		}
	case map[string]any:
		if n.Patterns != nil {
			errs = append(errs, e.patternProperties(ctx, value)...)
		}
	}
	switch errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) {
	case 0:
		return nil
	case 1:
		return errs[0]
	}
	return v5.ValidationError{}.Group(ctx.Error("", ""), errs...)
}

// charge pays for a visit, and for the subschemas that fail before their extension runs.
func (e extension) charge(value any) {
	size := 1 + len(e.n.AllOf) + len(e.n.AnyOf) + len(e.n.OneOf)
	steps := len(e.n.Properties) + len(e.n.Required)
	switch value := value.(type) {
	case []any:
		size += len(value)
	case map[string]any:
		size += len(value)
	case string:
		steps += len(value) / 16
	case json.Number:
		if len(value) > 32 || strings.ContainsAny(string(value), "eE") {
			size += 16
		}
	}
	if e.n.Enum != nil {
		steps += len(e.n.Enum.Values) * 8
	}
	// An error's location takes time that grows faster than the nesting.
	if !e.budget.Spend(steps + size*(visitSteps+(e.nesting+e.depth)/2)) {
		panic(outOfBudget{})
	}
}

func (e extension) follow(ctx v5.ValidationContext, ref *jsonmodel.Ref, value any) error {
	if ref == nil {
		return nil
	}
	if ref.Missing {
		e.budget.Stop(fmt.Errorf("the schema's reference %q leads nowhere, and files and URLs are never opened", ref.URI))
	}
	if e.nesting > maxNesting {
		e.budget.Stop(errNesting)
	}
	e.scope, e.nesting = append(e.scope, ref.From), e.nesting+e.depth+1
	target := e.target(ref)
	if e.budget.Err != nil {
		panic(outOfBudget{})
	}
	err := ctx.Validate(target, "", value, "")
	e.scope, e.nesting = e.scope[:len(e.scope)-1], e.nesting-e.depth-1
	return err
}

var metaSchemas = map[jsonmodel.Draft]*v5.Draft{
	jsonmodel.Draft4: v5.Draft4, jsonmodel.Draft6: v5.Draft6, jsonmodel.Draft7: v5.Draft7,
	jsonmodel.Draft2019: v5.Draft2019, jsonmodel.Draft2020: v5.Draft2020,
}

func (r *reference) target(ref *jsonmodel.Ref) *v5.Schema {
	if ref.Meta != 0 {
		compiler := v5.NewCompiler()
		compiler.LoadURL = func(string) (io.ReadCloser, error) { return nil, errors.ErrUnsupported }
		builtIn, err := compiler.Compile(metaSchemas[ref.Meta].URL())
		r.budget.Stop(err)
		return builtIn
	}
	for i := 0; ref.Anchor != "" && i < len(r.scope); i++ {
		if outer := r.scope[i].Dynamic[ref.Anchor]; outer != nil {
			return r.schema(outer, 0)
		}
	}
	return r.schema(ref.Target, 0)
}

// patternProperties also applies additionalProperties, which depends on it.
func (e extension) patternProperties(ctx v5.ValidationContext, object map[string]any) (errs []error) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		var applied []*jsonmodel.Node
		for _, entry := range e.n.Patterns {
			if entry.Pattern.Match([]byte(key), e.budget) {
				applied = append(applied, entry.Schema)
			}
		}
		if applied == nil && e.n.Additional != nil && e.n.Property(key) == nil {
			applied = append(applied, e.n.Additional)
		}
		for _, n := range applied {
			ctx.EvaluatedProp(key)
			errs = append(errs, ctx.Validate(e.schema(n, e.depth+1), "", object[key], escapeKey(key)))
		}
	}
	return errs
}

// emptyKey stands for "" in an instance location, where v5 takes "" for no step.
const emptyKey = "~"

var (
	escapeToken   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeToken = strings.NewReplacer("~0", "~", "~1", "/", emptyKey, "")
)

func escapeKey(key string) string {
	if key == "" {
		return emptyKey
	}
	return url.PathEscape(escapeToken.Replace(key))
}
