package ui

import (
	"fmt"
	"slices"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
)

// The graph's bounds, and its measures in pixels.
const (
	graphDepth     = 3
	nodesPerColumn = 20
	maxLabel       = 21

	nodeWidth, nodeHeight = 220, 52
	columnStep, rowStep   = nodeWidth + 70, nodeHeight + 16
	graphMargin           = 4
)

// graph draws a version between what refers to it, on the left, and what it
// refers to, on the right.
type graph struct {
	Width, Height int
	Nodes         []*graphNode
	Edges         []string
	// Omitted counts the neighbours that did not fit or may not be read.
	Omitted int
}

type graphNode struct {
	*registry.Version
	X, Y   int
	Label  string
	Centre bool
}

func referencesPage(v *visit) (page, error) {
	s, err := v.subject("references")
	if err != nil {
		return page{}, err
	}
	view := referencesView{subject: s, Graph: v.drawGraph(s.Shown)}
	for _, version := range slices.Backward(s.Versions) {
		seen := v.registry.Referrers(version, true)
		for _, referrer := range seen {
			view.Referrers = append(view.Referrers, referral{referrer, version})
		}
		view.Hidden += max(0, len(v.Registry.For(nil).Referrers(version, true))-len(seen))
	}
	return s.page("references", view), nil
}

type referencesView struct {
	*subject
	Graph *graph
	// Referrers covers all of the subject's versions, and Hidden counts those that the
	// visitor may not read.
	Referrers []referral
	Hidden    int
}

type referral struct{ From, To *registry.Version }

// Target returns the subject that one of the shown version's references names.
func (view referencesView) Target(reference registry.Reference) string {
	return subjectname.Beside(view.Name, reference.Subject)
}

// targets returns what a version refers to, with nil for what cannot be read.
func (v *visit) targets(version *registry.Version) (targets []*registry.Version) {
	for _, reference := range version.References {
		target, _ := v.registry.Version(v.r.Context(), subjectname.Beside(version.Subject, reference.Subject), reference.Version, true)
		targets = append(targets, target)
	}
	return targets
}

func (v *visit) drawGraph(centre *registry.Version) *graph {
	g := &graph{}
	middle := &graphNode{Version: centre, Centre: true}
	left, referring := g.explore(middle, func(version *registry.Version) []*registry.Version { return v.registry.Referrers(version, true) })
	right, referred := g.explore(middle, v.targets)
	slices.Reverse(left)
	columns := slices.Concat(left, [][]*graphNode{{middle}}, right)
	rows := len(slices.MaxFunc(columns, func(a, b []*graphNode) int { return len(a) - len(b) }))
	g.Width, g.Height = (len(columns)-1)*columnStep+nodeWidth+2*graphMargin, (rows-1)*rowStep+nodeHeight+2*graphMargin
	for x, column := range columns {
		for y, node := range column {
			node.X, node.Y = graphMargin+x*columnStep, graphMargin+(2*y+rows-len(column))*rowStep/2
			node.Label = clip(maxLabel, visible(node.Subject))
			g.Nodes = append(g.Nodes, node)
		}
	}
	for _, step := range referring {
		g.Edges = append(g.Edges, curve(step[1], step[0]))
	}
	for _, step := range referred {
		g.Edges = append(g.Edges, curve(step[0], step[1]))
	}
	return g
}

// explore returns the columns of neighbours in one direction, nearest first, and
// the steps between them. A version that lies at two distances is drawn at both,
// so that no arrow has to pass a column.
func (g *graph) explore(start *graphNode, neighbours func(*registry.Version) []*registry.Version) (columns [][]*graphNode, steps [][2]*graphNode) {
	for current := []*graphNode{start}; len(current) > 0; {
		var next []*graphNode
		for _, node := range current {
			for _, neighbour := range neighbours(node.Version) {
				i := slices.IndexFunc(next, func(other *graphNode) bool { return other.Version == neighbour })
				if i < 0 && (neighbour == nil || len(next) == nodesPerColumn || len(columns) == graphDepth) {
					g.Omitted++
					continue
				} else if i < 0 {
					i, next = len(next), append(next, &graphNode{Version: neighbour})
				}
				steps = append(steps, [2]*graphNode{node, next[i]})
			}
		}
		current = next
		if len(next) > 0 {
			columns = append(columns, next)
		}
	}
	return columns, steps
}

// curve is the SVG path from one node's right edge to another's left.
func curve(from, to *graphNode) string {
	x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X-2, to.Y+nodeHeight/2
	return fmt.Sprintf("M%d %d C%d %d %d %d %d %d", x1, y1, (x1+x2)/2, y1, (x1+x2)/2, y2, x2, y2)
}
