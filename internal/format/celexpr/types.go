package celexpr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/kanon/kanon/internal/format/datum"
)

// schema holds what expressions can name in a record type.
type schema struct {
	// records and names map between the types with fields and CEL's names for them.
	records   map[string]*datum.Type
	names     map[*datum.Type]string
	constants map[string]int64
	// logical says that there is an Avro timestamp or decimal, and open that there is
	// a record which may have undeclared fields.
	logical, open bool
}

func newSchema(root *datum.Type) *schema {
	s := &schema{records: map[string]*datum.Type{}, names: map[*datum.Type]string{}, constants: map[string]int64{}}
	for i, t := range root.Reachable() {
		for name, number := range t.Constants {
			s.constants[t.Name+"."+name] = number
		}
		s.logical = s.logical || t.Kind != datum.Record && (t.Native == datum.Timestamp || t.Native == datum.Number)
		s.open = s.open || t.Open
		name := t.Name
		if name == "" {
			name = fmt.Sprintf("object#%d", i)
		}
		if t.Kind == datum.Record && t.Native == 0 || t.Branches != nil {
			s.records[name], s.names[t] = t, name
		}
	}
	return s
}

// provider tells CEL about a schema's types. It lets an expression build a record
// by its type's name, and lets check find the fields that do not exist.
type provider struct {
	types.Provider
	schema *schema
	stored bool
}

var kinds = map[datum.Kind]*types.Type{
	datum.Boolean: types.BoolType, datum.Int: types.IntType, datum.Long: types.IntType, datum.Float: types.DoubleType,
	datum.Double: types.DoubleType, datum.String: types.StringType, datum.Bytes: types.BytesType, datum.Fixed: types.BytesType,
}

var natives = map[datum.Native]*types.Type{
	datum.Timestamp: types.TimestampType, datum.Duration: types.DurationType, datum.Number: decimalType,
	datum.Unsigned: types.UintType, datum.Dynamic: types.DynType,
}

// typeOf describes the values of t other than null. The type may be nil.
func (p *provider) typeOf(t *datum.Type, depth int) *types.Type {
	const deepestList = 8 // A JSON array can hold itself.
	variants := slices.DeleteFunc(t.Variants(), func(v *datum.Type) bool {
		return v.Kind == datum.Null || v.Kind == datum.Unknown && t.Kind == datum.AllOf
	})
	if len(variants) > 1 && !slices.ContainsFunc(variants, func(v *datum.Type) bool { return v.Kind != datum.Record }) {
		return types.NewObjectType(p.schema.names[t])
	}
	if len(variants) != 1 || depth == deepestList {
		return types.DynType
	}
	t = variants[0]
	isLogical := t.Kind != datum.Record && t.Native != datum.Unsigned
	switch {
	case t.Native != 0 && (!p.stored || !isLogical):
		return natives[t.Native]
	case kinds[t.Kind] != nil:
		return kinds[t.Kind]
	case t.Kind == datum.Enum && t.Constants != nil:
		return types.IntType
	case t.Kind == datum.Enum && t.Name != "":
		return types.StringType
	case t.Kind == datum.Array:
		return types.NewListType(p.typeOf(t.Elem, depth+1))
	case t.Kind == datum.Mapping:
		return types.NewMapType(types.DynType, p.typeOf(t.Elem, depth+1))
	case t.Kind == datum.Record && (len(t.Fields) > 0 || !t.Open):
		return types.NewObjectType(p.schema.names[t])
	}
	return types.DynType
}

func (p *provider) FindIdent(name string) (ref.Val, bool) {
	if number, ok := p.schema.constants[name]; ok {
		return types.Int(number), true
	}
	return p.Provider.FindIdent(name)
}

func (p *provider) EnumValue(name string) ref.Val {
	if number, ok := p.schema.constants[name]; ok {
		return types.Int(number)
	}
	return p.Provider.EnumValue(name)
}

func (p *provider) FindStructType(name string) (*types.Type, bool) {
	if p.schema.records[name] == nil {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (p *provider) FindStructFieldType(name, fieldName string) (*types.FieldType, bool) {
	t := p.schema.records[name]
	if t == nil {
		return p.Provider.FindStructFieldType(name, fieldName)
	}
	f := t.Field(fieldName)
	if f == nil {
		return nil, false
	}
	if t.Branches != nil && t.Mixed() {
		// Another branch may give the field another type.
		return &types.FieldType{Type: types.DynType}, true
	}
	return &types.FieldType{Type: p.typeOf(f.Type, 0)}, true
}

// NewValue builds a record as a map, which its format then encodes.
func (p *provider) NewValue(name string, fields map[string]ref.Val) ref.Val {
	if p.schema.records[name] == nil {
		return p.Provider.NewValue(name, fields)
	}
	entries := make(map[ref.Val]ref.Val, len(fields))
	for key, value := range fields {
		entries[types.String(key)] = value
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// Problem is one reason why an expression cannot work on a schema's records.
type Problem struct {
	Text string
	// Field is the name of a field that the schema lacks, if that is the problem.
	Field string
	// Guarded says that a record may have the field all the same, and that the
	// expression asks whether it does.
	Guarded bool
}

// Check lists why an expression cannot work on records of the scope's types: it
// does not compile, it uses a field that they lack, or it treats a value as another
// type. The program is nil in the first case.
func (c *Compiler) Check(text string, scope Scope) (*Program, []Problem) {
	p, err := c.Compile(text, scope)
	if err != nil {
		return nil, []Problem{{Text: err.Error()}}
	}
	problems := c.check(text, scope, p.stored)
	for i, problem := range problems {
		tests := ast.MatchDescendants(ast.NavigateAST(p.tree), func(e ast.NavigableExpr) bool {
			return e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() && e.AsSelect().FieldName() == problem.Field
		})
		problems[i].Guarded = c.schema.open && len(tests) > 0
	}
	return p, problems
}

var (
	// mismatch matches the checker's words for a call with arguments of wrong types.
	mismatch = regexp.MustCompile(`^found no matching overload for '([^']+)' applied to '(.*)'$`)
	// plainCall matches argument types that are the same when the program runs.
	plainCall = regexp.MustCompile(`^((string|int|uint|double|bool|bytes|timestamp|duration|decimal|google\.protobuf\.\w+)|[(),. ])+$`)
	numbers   = regexp.MustCompile(`^\((int|uint|double), (int|uint|double)\)$`)
)

// check leaves out what only the checker minds, since programs run without it:
// records used as maps, null beside another type, and numbers of different types.
func (c *Compiler) check(text string, scope Scope, stored bool) []Problem {
	env, err := c.env(scope, true, stored)
	if err != nil {
		return []Problem{{Text: err.Error()}}
	}
	_, issues := env.Compile(text)
	if issues == nil {
		return nil
	}
	var problems []Problem
	for _, issue := range issues.Errors() {
		name, undefined := strings.CutPrefix(issue.Message, "undefined field ")
		call := mismatch.FindStringSubmatch(issue.Message)
		switch {
		case undefined:
			problems = append(problems, Problem{Text: "the schema has no field " + name, Field: strings.Trim(name, "'")})
		case strings.Contains(issue.Message, "does not support field selection"):
			problems = append(problems, Problem{Text: describe(issue)})
		case call == nil || call[1] == "_?_:_" || !plainCall.MatchString(call[2]):
		case call[1] != "_==_" && call[1] != "_!=_" || !numbers.MatchString(call[2]):
			name := strings.NewReplacer("_", "", matchesWhole, "matches").Replace(call[1])
			problems = append(problems, Problem{Text: fmt.Sprintf("%s does not apply to %s", name, call[2])})
		}
	}
	return problems
}

// Fields lists the fields of message that the program reads. It reports false if
// the program uses the record as a whole.
func (p *Program) Fields() (names []string, known bool) {
	for _, use := range p.uses(Message) {
		parent, ok := use.Parent()
		if !ok || parent.Kind() != ast.SelectKind {
			return nil, false
		}
		names = append(names, parent.AsSelect().FieldName())
	}
	return names, true
}

// Uses reports whether the program reads a variable.
func (p *Program) Uses(variable string) bool { return len(p.uses(variable)) > 0 }

func (p *Program) uses(variable string) []ast.NavigableExpr {
	return ast.MatchDescendants(ast.NavigateAST(p.tree), func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.IdentKind && e.AsIdent() == variable
	})
}

// Patterns lists the literal patterns that must match a whole string.
func (p *Program) Patterns() []string {
	var patterns []string
	for _, call := range ast.MatchDescendants(ast.NavigateAST(p.tree), ast.FunctionMatcher(matchesWhole)) {
		if pattern, ok := call.AsCall().Args()[1].AsLiteral().(types.String); ok {
			patterns = append(patterns, string(pattern))
		}
	}
	return patterns
}

// CanBeBool reports whether the program may give true or false.
func (p *Program) CanBeBool() bool {
	kind := p.tree.GetType(p.tree.Expr().ID()).Kind()
	return kind == types.BoolKind || kind == types.DynKind
}
