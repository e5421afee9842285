package avro

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/schemas/avro"
)

// place is a pair of types with the way that leads to it from the top.
type place struct {
	pair
	parent *place
	// readerIndex and writerIndex are the field or branch that was taken in
	// the parent's types, or -1.
	readerIndex, writerIndex int
	// token is what the place adds to its parent's path.
	token string
	// plan is how the reader takes the place, if it was reached through plans.
	plan *avro.Plan
}

func top(reader, writer *avro.Node) *place {
	return &place{pair: pair{reader, writer}, readerIndex: -1, writerIndex: -1}
}

func (p *place) field(readerIndex, writerIndex int) *place {
	types := pair{p.reader.Fields[readerIndex].Type, p.writer.Fields[writerIndex].Type}
	return &place{types, p, readerIndex, writerIndex, fieldToken(readerIndex) + "/type", nil}
}

func fieldToken(index int) string { return "/fields/" + strconv.Itoa(index) }

func (p *place) elem() *place {
	return &place{pair{p.reader.Elem, p.writer.Elem}, p, 0, 0, "/" + elemKey(p.reader), nil}
}

func elemKey(container *avro.Node) string {
	if container.Kind == avro.Array {
		return "items"
	}
	return "values"
}

func (p *place) writerBranch(index int) *place {
	return &place{pair{p.reader, p.writer.Branches[index]}, p, -1, index, "/" + strconv.Itoa(index), nil}
}

// readerBranch adds nothing to the path, which numbers only a writer's branches.
func (p *place) readerBranch(index int) *place {
	return &place{pair{p.reader.Branches[index], p.writer}, p, index, -1, "", nil}
}

func (p *place) with(plan *avro.Plan) *place {
	p.plan = plan
	return p
}

// inner lists the places that the reader can go on to from a place with a plan.
func (p *place) inner() []*place {
	var places []*place
	for i, branch := range p.plan.Branches {
		places = append(places, p.writerBranch(i).with(branch))
	}
	for i, field := range p.plan.Fields {
		if field.Plan != nil {
			places = append(places, p.field(field.Index, i).with(field.Plan))
		}
	}
	switch {
	case p.plan.Elem == nil:
		return places
	case p.reader.Kind == avro.Union:
		return []*place{p.readerBranch(p.plan.Branch).with(p.plan.Elem)}
	default:
		return []*place{p.elem().with(p.plan.Elem)}
	}
}

// route lists the places below the top that lead to p, p included.
func (p *place) route() []*place {
	var route []*place
	for ; p.parent != nil; p = p.parent {
		route = append(route, p)
	}
	slices.Reverse(route)
	return route
}

// path is the JSON pointer of the place, followed by suffix.
func (p *place) path(suffix string) string {
	var path strings.Builder
	for _, step := range p.route() {
		path.WriteString(step.token)
	}
	path.WriteString(suffix)
	if path.Len() == 0 {
		return "/"
	}
	return path.String()
}

// subject names the place for people: the nearest field, or the whole schema.
func (p *place) subject() string {
	for ; p.parent != nil; p = p.parent {
		if p.parent.reader.Kind == avro.Record && p.readerIndex >= 0 {
			return "the field '" + p.parent.reader.Fields[p.readerIndex].Name + "'"
		}
	}
	return "the top-level type"
}

// side returns the type of the schema that is new in a direction: the reader's
// under NewReadsOld, and the writer's under OldReadsNew.
func (p *place) side(direction compat.Direction) *avro.Node {
	if direction == compat.OldReadsNew {
		return p.writer
	}
	return p.reader
}

// taken returns the parent's type on that side, and the index taken in it.
func (p *place) taken(direction compat.Direction) (outer *avro.Node, index int) {
	if direction == compat.OldReadsNew {
		return p.parent.writer, p.writerIndex
	}
	return p.parent.reader, p.readerIndex
}
