package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kanon/kanon/schemas"
)

// Plan says how a value of a writer's type is read as a reader's. If none of
// its other fields applies, the kinds are equal or the writer's is promoted.
// Plans of recursive types form cycles. Plans must not be changed.
//
// Plan is for Kanon's own packages. Programs should not need it.
type Plan struct {
	Reader, Writer *Node
	// Problem, unless it is "", makes every value here an error. The other
	// fields may then be incomplete.
	Problem string
	// Branches holds a plan for each branch if the writer is a union.
	Branches []*Plan
	// Branch is the branch that a reader's union takes for any other writer.
	Branch int
	// Elem is the plan of that branch, an array's items or a map's values.
	Elem *Plan
	// Symbols holds the reader's index for each of the writer's, or -1.
	Symbols []int
	// Fields holds a record's fields in the writer's order.
	Fields []FieldPlan
	// Defaults holds, by the reader's order, the encoded default of each field
	// that the writer lacks, and nil for the others.
	Defaults [][]byte
}

// FieldPlan says what becomes of one of a writer's fields.
//
// FieldPlan is for Kanon's own packages. Programs should not need it.
type FieldPlan struct {
	// Index is the reader's field. If it is -1, Plan is nil and the value is skipped.
	Index int
	Plan  *Plan
}

// The bounds of planning. Two schemas can pair each type of one with each of
// the other, so the work is not linear in their size.
const (
	planSteps = 1 << 25
	planCost  = 64
	planDepth = 10_000
)

var errTooComplex = errors.New("the reader's and the writer's schema are too complex to resolve")

type nodePair struct{ reader, writer *Node }

// planner takes the decisions of Apache Avro's Java reader, which first renames
// the writer's types and fields by all the aliases of the reader.
type planner struct {
	// typeNames maps an alias to its type's name, and fieldNames does the same
	// for the fields of each record.
	typeNames   map[string]string
	fieldNames  map[string]map[string]string
	plans       map[nodePair]*Plan
	equivalents equivalents
	// branches holds the index of each branch of a reader's union, by its label.
	branches     map[*Node]map[string]int
	defaults     encoder
	steps, depth int
}

func newPlan(reader, writer *Schema) (*Plan, error) {
	p := planner{
		typeNames: map[string]string{}, fieldNames: map[string]map[string]string{},
		plans: map[nodePair]*Plan{}, equivalents: newEquivalents(), branches: map[*Node]map[string]int{},
		defaults: newEncoder(nil, schemas.Limits{}.WithDefaults()),
	}
	walk(reader.root, map[*Node]bool{}, p.noteAliases)
	plan := p.plan(reader.root, writer.root)
	if p.steps > planSteps {
		return nil, errTooComplex
	}
	return plan, nil
}

// walk visits every type that n reaches once, each before its parts.
func walk(n *Node, seen map[*Node]bool, visit func(*Node)) {
	if n == nil || seen[n] {
		return
	}
	seen[n] = true
	visit(n)
	walk(n.Elem, seen, visit)
	for _, branch := range n.Branches {
		walk(branch, seen, visit)
	}
	for _, f := range n.Fields {
		walk(f.Type, seen, visit)
	}
}

func (p *planner) noteAliases(n *Node) {
	for _, alias := range n.Aliases {
		p.typeNames[alias] = n.Name
	}
	for _, f := range n.Fields {
		for _, alias := range f.Aliases {
			if p.fieldNames[n.Name] == nil {
				p.fieldNames[n.Name] = map[string]string{}
			}
			p.fieldNames[n.Name][alias] = f.Name
		}
	}
}

// typeName is what the reader calls a type of the writer.
func (p *planner) typeName(writer *Node) string { return cmp.Or(p.typeNames[writer.Name], writer.Name) }

// fieldName is what the reader calls a field of the writer.
func (p *planner) fieldName(writer *Node, f *Field) string {
	return cmp.Or(p.fieldNames[p.typeName(writer)][f.Name], f.Name)
}

func (p *planner) sameSimpleName(reader, writer *Node) bool {
	_, a := splitName(reader.Name)
	_, b := splitName(p.typeName(writer))
	return a == b
}

// enter counts the work on a new pair, and reports whether it may go ahead. If
// so, the caller lowers the depth afterwards.
func (p *planner) enter(reader, writer *Node) bool {
	p.steps += planCost + 8*(len(reader.Fields)+len(writer.Fields)) + len(writer.Symbols) + len(writer.Branches)
	if p.depth >= planDepth || p.steps > planSteps {
		p.steps = planSteps + 1
		return false
	}
	p.depth++
	return true
}

func (p *planner) plan(reader, writer *Node) *Plan {
	if plan := p.plans[nodePair{reader, writer}]; plan != nil {
		return plan
	}
	plan := &Plan{Reader: reader, Writer: writer}
	if !p.enter(reader, writer) {
		return plan
	}
	p.plans[nodePair{reader, writer}] = plan
	switch {
	case writer.Kind == Union:
		p.writerUnion(plan)
	case reader.Kind == Union:
		plan.Branch = p.branch(reader, writer)
		if plan.Branch >= 0 {
			plan.Elem = p.plan(reader.Branches[plan.Branch], writer)
		} else {
			plan.Problem = fmt.Sprintf("the writer's %.200s matches no branch of the reader's %.200s", writer, reader)
		}
	case reader.Kind == Record && writer.Kind == Record:
		p.record(plan)
	case !reader.Kind.Reads(writer.Kind) || !p.sameSimpleName(reader, writer):
		plan.Problem = fmt.Sprintf("the writer's %.200s cannot be read as %.200s", writer, reader)
	case reader.Size != writer.Size:
		plan.Problem = fmt.Sprintf("the writer's %s has %d bytes, and the reader's has %d", writer.Name, writer.Size, reader.Size)
	case reader.Kind == Enum:
		plan.Symbols = symbolIndexes(reader, writer)
	case reader.Elem != nil:
		plan.Elem = p.plan(reader.Elem, writer.Elem)
	}
	p.depth--
	return plan
}

func symbolIndexes(reader, writer *Node) []int {
	indexes := make([]int, len(writer.Symbols))
	for i, symbol := range writer.Symbols {
		indexes[i] = reader.SymbolIndex(symbol)
		if indexes[i] < 0 {
			indexes[i] = reader.SymbolIndex(reader.DefaultSymbol)
		}
	}
	return indexes
}

func (p *planner) writerUnion(plan *Plan) {
	reader, writer := plan.Reader, plan.Writer
	inOrder := p.equivalent(reader, writer)
	plan.Branches = make([]*Plan, len(writer.Branches))
	for i, branch := range writer.Branches {
		if inOrder {
			plan.Branches[i] = &Plan{Reader: reader, Writer: branch, Branch: i, Elem: p.plan(reader.Branches[i], branch)}
		} else {
			plan.Branches[i] = p.plan(reader, branch)
		}
	}
}

// equivalent reports whether two types differ in namespaces at most.
func (p *planner) equivalent(reader, writer *Node) bool {
	if reader.Kind != writer.Kind || reader.Kind <= String || !p.sameSimpleName(reader, writer) {
		return reader.Kind == writer.Kind && reader.Kind <= String
	}
	key := nodePair{reader, writer}
	if same, known := p.equivalents.get(key); known || !p.enter(reader, writer) {
		return same
	}
	same := p.equivalents.decide(key, func() bool {
		return reader.Size == writer.Size && slices.Equal(reader.Symbols, writer.Symbols) &&
			(reader.Elem == nil || p.equivalent(reader.Elem, writer.Elem)) &&
			slices.EqualFunc(reader.Branches, writer.Branches, p.equivalent) &&
			slices.EqualFunc(reader.Fields, writer.Fields, func(r, w *Field) bool {
				return r.Name == p.fieldName(writer, w) && p.equivalent(r.Type, w.Type)
			})
	})
	p.depth--
	return same
}

// branch chooses the branch of a reader's union for a writer's type, or gives
// -1. It takes the same type, else a record that fits, else a promotion.
func (p *planner) branch(union, writer *Node) int {
	if p.branches[union] == nil {
		p.branches[union] = make(map[string]int, len(union.Branches))
		for i, b := range union.Branches {
			p.branches[union][b.Label()] = i
		}
	}
	i, found := p.branches[union][cmp.Or(p.typeName(writer), writer.Label())]
	if found && union.Branches[i].Kind == writer.Kind {
		return i
	}
	p.steps += len(union.Branches)
	if writer.Kind != Record {
		return slices.IndexFunc(union.Branches, func(b *Node) bool { return b.Name == "" && b.Kind.Reads(writer.Kind) })
	}
	fits := func(b *Node) bool {
		if b.Kind != Record || p.steps > planSteps {
			return false
		}
		plan := p.plan(b, writer)
		return plan.Problem == "" && !slices.ContainsFunc(plan.Fields, func(f FieldPlan) bool { return f.Plan != nil && f.Plan.Problem != "" })
	}
	for i, b := range slices.Backward(union.Branches) {
		if p.sameSimpleName(b, writer) && fits(b) {
			return i
		}
	}
	return slices.IndexFunc(union.Branches, fits)
}

// record matches fields. Java's reader does not compare the records' names.
func (p *planner) record(plan *Plan) {
	reader, writer := plan.Reader, plan.Writer
	plan.Fields = make([]FieldPlan, len(writer.Fields))
	sources := make([]*Field, len(reader.Fields))
	for i, f := range writer.Fields {
		index := reader.FieldIndex(p.fieldName(writer, f))
		plan.Fields[i].Index = index
		if index < 0 {
			continue
		}
		if other := sources[index]; other != nil {
			plan.Problem = fmt.Sprintf("the reader's field %q matches both %q and %q", reader.Fields[index].Name, other.Name, f.Name)
		}
		sources[index] = f
	}
	plan.Defaults = make([][]byte, len(reader.Fields))
	for i, f := range reader.Fields {
		if sources[i] == nil && plan.Problem == "" {
			plan.Defaults[i], plan.Problem = p.fallback(f)
		}
	}
	for i, f := range plan.Fields {
		if f.Index >= 0 {
			plan.Fields[i].Plan = p.plan(reader.Fields[f.Index].Type, writer.Fields[i].Type)
		}
	}
}

// fallback encodes the default of a reader's field that the writer lacks.
func (p *planner) fallback(f *Field) (encoded []byte, problem string) {
	if f.fallback == nil {
		return nil, fmt.Sprintf("the reader's field %q gets no value from the writer and has no default", f.Name)
	}
	p.defaults.out = []byte{}
	if err := p.defaults.fallback(f); err != nil {
		return nil, fmt.Sprintf("the default of the reader's field %q cannot be used: %v", f.Name, err)
	}
	return p.defaults.out, ""
}
