package ui

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/formats"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

const (
	subjectsPerPage = 50
	// searchBudget bounds one page of a search, which then offers to go on.
	searchBudget = 400 * time.Millisecond
)

type subjectList struct {
	Query, Format, Context, Deleted, After string
	Formats                                []schemas.Type
	Contexts                               []string

	Rows []subjectRow
	// Next is the subject after which the list goes on, if it does.
	Next string
	// Empty says that there is nothing to find at all.
	Empty bool
	URL   string
}

type subjectRow struct {
	*registry.Version
	// Match says why a search found the row, unless its name did.
	Match string
}

func subjectsPage(v *visit) (page, error) {
	list := subjectList{
		Query: strings.TrimSpace(v.field("q")), Format: v.field("format"), Context: v.field("context"), Deleted: v.field("deleted"), After: v.field("after"),
		Formats: formats.Types(), Contexts: v.registry.Contexts(), Empty: true, URL: v.BaseURL(),
	}
	for range v.registry.Subjects(subjectname.AllContexts) {
		list.Empty = false
		break
	}
	if list.After == "" {
		list.addHolders(v)
	}
	list.addSubjects(v)
	return page{template: "subjects", Title: "Subjects", Section: "subjects", Data: list}, nil
}

func (l *subjectList) wants(version *registry.Version) bool {
	return (l.Format == "" || l.Format == string(version.Type)) && (l.Context == "" || l.Context == subjectname.Context(version.Subject))
}

// idQuery matches "3", "id 3" and "ID: 3".
var idQuery = regexp.MustCompile(`^(?i:id[\s:=#]*)?(\d+)$`)

// addHolders lists every subject that holds the ID or GUID that the query names.
func (l *subjectList) addHolders(v *visit) {
	if guid, ok := registry.ParseGUID(l.Query); ok {
		for version := range v.registry.Schemas(subjectname.AllContexts, true, false) {
			if version.GUID == guid && l.wants(version) {
				l.Rows = append(l.Rows, subjectRow{version, "GUID"})
			}
		}
	}
	if found := idQuery.FindStringSubmatch(l.Query); found != nil {
		id, _ := strconv.Atoi(found[1]) // One that is too large is held by none.
		for _, context := range l.Contexts {
			holders, _ := v.registry.Holders(v.r.Context(), id, subjectname.Whole(context), true) // Most contexts lack the ID.
			for _, holder := range holders {
				if l.wants(holder) {
					l.Rows = append(l.Rows, subjectRow{holder, "ID " + found[1]})
				}
			}
		}
	}
}

func (l *subjectList) addSubjects(v *visit) {
	lower, deadline, full := strings.ToLower(l.Query), time.Now().Add(searchBudget), len(l.Rows)+subjectsPerPage
	passed, lastName := "", lower[strings.LastIndexByte(lower, '.')+1:]
	for latest := range v.registry.Schemas(subjectname.AllContexts, l.Deleted != "", true) {
		if latest.Subject <= l.After || !l.wants(latest) {
			continue
		}
		row, found := subjectRow{Version: latest}, strings.Contains(strings.ToLower(latest.Subject), lower)
		// A schema is worth parsing only if the name is in its text, or can come from another.
		if !found && (len(latest.References) > 0 || strings.Contains(strings.ToLower(latest.Text), lastName)) {
			if passed != "" && time.Now().After(deadline) {
				l.Next = passed
				return
			}
			row.Match, found = v.fieldNamed(latest, lower)
		}
		if found && len(l.Rows) == full {
			l.Next = passed
			return
		} else if found {
			l.Rows = append(l.Rows, row)
		}
		passed = latest.Subject
	}
}

func (v *visit) fieldNamed(version *registry.Version, lower string) (match string, found bool) {
	schema, err := v.registry.Parse(version)
	if err != nil {
		return "", false
	}
	fields := schema.Fields()
	i := slices.IndexFunc(fields, func(f schemas.Field) bool { return strings.Contains(strings.ToLower(f.Path), lower) })
	if i < 0 {
		return "", false
	}
	return "field " + fields[i].Path, true
}
