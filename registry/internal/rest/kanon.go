package rest

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

func getStrict(c *call) (any, error) {
	strict, err := c.registry.Strict(c.subject())
	return kanonapi.Strict{Strict: strict}, err
}

func putStrict(c *call) (any, error) {
	var body struct {
		Strict *bool `json:"strict"`
	}
	if err := c.DecodeBody(&body); err != nil {
		return nil, err
	}
	if body.Strict == nil {
		return nil, httpd.Errorf(http.StatusBadRequest, `The request body must set "strict" to true or false.`)
	}
	return body, c.registry.SetStrict(c.Context(), c.subject(), *body.Strict)
}

func getRevision(c *call) (any, error) {
	return kanonapi.Revision{Revision: c.registry.Revision(c.Context())}, nil
}

func undeleteSubject(c *call) (any, error) {
	return c.registry.UndeleteSubject(c.Context(), c.subject())
}

func undeleteVersion(c *call) (any, error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	return c.registry.UndeleteVersion(c.Context(), c.subject(), number)
}

func getLeastLevels(c *call) (any, error) {
	return append([]registry.LeastLevel{}, c.registry.LeastLevels()...), nil
}

func putLeastLevel(c *call) (any, error) {
	var least registry.LeastLevel
	if err := c.DecodeBody(&least); err != nil {
		return nil, err
	}
	least.Subjects = c.Qualify(least.Subjects)
	if err := c.registry.SetLeastLevel(c.Context(), least); err != nil {
		return nil, err
	}
	return getLeastLevels(c)
}

func getHighestIDs(c *call) (any, error) { return c.registry.HighestIDs(), nil }

func putHighestIDs(c *call) (any, error) {
	var highest kanonapi.HighestIDs
	if err := c.DecodeBody(&highest); err != nil {
		return nil, err
	}
	if err := c.registry.RaiseHighestIDs(c.Context(), highest); err != nil {
		return nil, err
	}
	return getHighestIDs(c)
}

func backup(c *call) (any, error) {
	records, err := c.registry.Backup(c.Context())
	return httpd.Streamed(func(_ context.Context, w *httpd.Stream) {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		for record := range records {
			if encoder.Encode(kanonapi.Record{Key: new(string(record.Key)), Value: new(string(record.Value))}) != nil {
				return
			}
		}
	}), err
}

func restore(c *call) (any, error) {
	var request kanonapi.RestoreRequest
	if err := c.DecodeBody(&request); err != nil {
		return nil, err
	}
	records := make([]registry.Record, len(request.Records))
	for i, record := range request.Records {
		if record.Key != nil {
			records[i].Key = []byte(*record.Key)
		}
		if record.Value != nil {
			records[i].Value = []byte(*record.Value)
		}
	}
	revision, err := c.registry.Restore(c.Context(), request.Revision, records)
	return kanonapi.Revision{Revision: revision}, err
}
