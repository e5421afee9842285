package ui

import (
	"net/http"

	"github.com/kanon/kanon/internal/client/kanonapi"
)

const historyRows = 100

func historyPage(v *visit) (page, error) {
	s, err := v.subject("history")
	if err != nil {
		return page{}, err
	}
	if v.History == nil {
		return page{}, refusal(http.StatusNotFound, "This registry runs with --history=false, and so keeps no history.")
	}
	data := struct {
		*subject
		kanonapi.History
		// Older is the ID before which the next page starts, or 0.
		Older int64
	}{subject: s, History: v.History.Of(v.Context(), s.Name, int64(v.number("before", 0)), historyRows)}
	if data.More {
		data.Older = data.Events[len(data.Events)-1].ID
	}
	return s.page("history", data), nil
}
