package rest

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/kanon/kanon/compat"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/schemas"
)

// backupPatience is how long a backup's reader may take over one record.
const backupPatience = time.Minute

func getStrict(c *call) (any, error) {
	strict, err := c.registry.Strict(c.subject())
	return kanonapi.Strict{Strict: strict}, err
}

func putStrict(c *call) (any, error) {
	var body struct {
		Strict *bool `json:"strict"`
	}
	if err := c.decodeBody(&body); err != nil {
		return nil, err
	}
	if body.Strict == nil {
		return nil, httpError(http.StatusBadRequest, `The request body must set "strict" to true or false.`)
	}
	return body, c.registry.SetStrict(c.r.Context(), c.subject(), *body.Strict)
}

func getRevision(c *call) (any, error) {
	return kanonapi.Revision{Revision: c.registry.Revision(c.r.Context())}, nil
}

func applyChanges(c *call) (any, error) {
	var request kanonapi.ApplyRequest
	if err := c.decodeBody(&request); err != nil {
		return nil, err
	}
	changes := make([]registry.Change, len(request.Changes))
	for i, change := range request.Changes {
		definition := registry.Definition{Type: schemas.Type(change.SchemaType), Text: change.Schema}
		for _, reference := range change.References {
			definition.References = append(definition.References, registry.Reference(reference))
		}
		changes[i] = registry.Change{Request: registry.Request{Subject: c.qualify(change.Subject), Definition: definition}, Level: compat.Level(change.Level)}
	}
	versions, err := c.registry.ApplyChanges(c.r.Context(), request.Revision, changes)
	if err != nil {
		return nil, err
	}
	results := make([]kanonapi.Result, len(versions))
	for i, v := range versions {
		if results[i].Subject = changes[i].Subject; v != nil {
			results[i] = kanonapi.Result{Subject: v.Subject, Version: v.Number, ID: v.ID}
		}
	}
	return kanonapi.ApplyResponse{Results: results}, nil
}

func getHighestIDs(c *call) (any, error) { return c.registry.HighestIDs(), nil }

func putHighestIDs(c *call) (any, error) {
	var highest kanonapi.HighestIDs
	if err := c.decodeBody(&highest); err != nil {
		return nil, err
	}
	if err := c.registry.RaiseHighestIDs(c.r.Context(), highest); err != nil {
		return nil, err
	}
	return getHighestIDs(c)
}

func backup(c *call) (any, error) {
	records, err := c.registry.Backup(c.r.Context())
	return streamed(func() int {
		c.w.Header()["Content-Type"] = c.mediaType
		encoder, control := json.NewEncoder(c.w), http.NewResponseController(c.w)
		encoder.SetEscapeHTML(false)
		for record := range records {
			_ = control.SetWriteDeadline(time.Now().Add(backupPatience)) // Not every writer has a deadline.
			if encoder.Encode(kanonapi.Record{Key: new(string(record.Key)), Value: new(string(record.Value))}) != nil {
				break
			}
		}
		return http.StatusOK
	}), err
}

func restore(c *call) (any, error) {
	var request kanonapi.RestoreRequest
	if err := c.decodeBody(&request); err != nil {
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
	revision, err := c.registry.Restore(c.r.Context(), request.Revision, records)
	return kanonapi.Revision{Revision: revision}, err
}
