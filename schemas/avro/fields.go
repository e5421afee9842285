package avro

import (
	"github.com/kanon/kanon/internal/format/fieldlist"
	"github.com/kanon/kanon/schemas"
)

// Fields lists the fields of every record, at each place that uses it.
func (s *Schema) Fields() []schemas.Field {
	var l fieldLister
	l.visit(s.root, "", "", 0)
	return l.Fields
}

type fieldLister struct{ fieldlist.List[*Node] }

func (l *fieldLister) visit(n *Node, prefix, branch string, depth int) {
	if n == nil || n.Kind <= String || l.IsOpen(n) || !l.Admit(n, len(n.Fields)+len(n.Branches), prefix) {
		return
	}
	l.visit(n.Elem, prefix, branch, depth)
	l.branches(n, prefix, branch, depth)
	l.Within(n, func() {
		for _, f := range n.Fields {
			path := prefix + f.Name
			l.Add(schemas.Field{
				Name: f.Name, Path: path, Depth: depth, Branch: branch, Type: f.Type.String(),
				Required: f.Default == "", Default: f.Default, Doc: f.Doc,
			})
			l.visit(f.Type, path+".", branch, depth+1)
		}
	})
}

// branches names a union's branches only if several of them can hold fields.
func (l *fieldLister) branches(union *Node, prefix, outer string, depth int) {
	holders := 0
	for _, b := range union.Branches {
		if b.Kind == Record || b.Elem != nil {
			holders++
		}
	}
	for _, b := range union.Branches {
		branch := outer
		if holders > 1 {
			branch = fieldlist.Branch(outer, b.Label())
		}
		l.visit(b, prefix, branch, depth)
	}
}
