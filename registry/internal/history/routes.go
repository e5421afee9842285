package history

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/client/kanonapi"
	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

const (
	eventStream = "text/event-stream"
	// largestPage is the most events in one answer.
	largestPage = 1000
	// heartbeatInterval keeps proxies from closing a quiet feed.
	heartbeatInterval = 15 * time.Second
)

//go:embed components.yaml
var components []byte

// Mount adds the routes of history, which answer in one of the JSON media types given.
func (h *History) Mount(handler *httpd.Handler, mediaTypes []string) {
	httpd.Mount(handler, httpd.Family[*httpd.Call]{
		Begin: httpd.Plain, Components: components, Produces: mediaTypes, InContexts: true,
		Refuse: func(c *httpd.Call, refusal httpd.Refusal) any {
			if c.MediaType() == eventStream {
				c.SetMediaType(mediaTypes[0])
			}
			return refusal
		},
		Routes: []httpd.Route[*httpd.Call]{
			{Method: httpd.Get, Path: "/kanon/v1/history", Handle: h.list, Summary: "List changes, newest first", Query: "subjectPrefix before limit", Answer: "History"},
			{Method: httpd.Get, Path: "/kanon/v1/subjects/{subject}/history", Handle: h.list, Summary: "List a subject's changes, newest first", Query: "before limit", Answer: "History"},
			{
				Method: httpd.Get, Path: "/kanon/v1/events", Handle: h.feed, Summary: "Follow changes as server-sent events, or poll for them",
				Query: "subjectPrefix after limit", Answer: "Feed", Produces: append(mediaTypes[:len(mediaTypes):len(mediaTypes)], eventStream),
			},
		},
	})
}

// visibleTo chooses the events under the request's subjectPrefix that its principal may read.
func visibleTo(c *httpd.Call) func(subject string) bool {
	prefix, inEveryContext := strings.CutPrefix(c.Qualify(c.Query("subjectPrefix")), subjectname.AllContexts)
	return func(subject string) bool {
		name := subject
		if inEveryContext {
			_, name = subjectname.Split(subject)
		}
		// As with the top-level config and mode themselves, any right will do for their changes.
		return strings.HasPrefix(name, prefix) && (subject == "" || c.Allows(registry.Read, subject))
	}
}

// Of returns the changes of a subject, newest first, for a caller that has
// checked the right to read it. The events are older than before, unless that is 0.
func (h *History) Of(ctx context.Context, subject string, before int64, limit int) kanonapi.History {
	return h.newest(ctx, func(other string) bool { return other == subject }, before, limit)
}

func (h *History) newest(ctx context.Context, wanted func(subject string) bool, before int64, limit int) kanonapi.History {
	_ = h.store.CatchUp(ctx) // While Kafka is away, what is known is still of use.
	v, answer := h.view(), kanonapi.History{Events: []kanonapi.Event{}}
	if v.len() > 0 {
		answer.Since = v.event(0).Time
	}
	for i := v.indexAfter(cmp.Or(before, math.MaxInt64)-1) - 1; i >= 0; i-- {
		if _, subject := v.head(i); !wanted(subject) {
			continue
		}
		if len(answer.Events) == limit {
			answer.More = true
			break
		}
		answer.Events = append(answer.Events, v.event(i))
	}
	return answer
}

func (h *History) list(c *httpd.Call) (any, error) {
	before, err := eventID(cmp.Or(c.Query("before"), "0"))
	if err != nil {
		return nil, err
	}
	if c.Var("subject") == "" {
		return h.newest(c.Context(), visibleTo(c), before, pageSize(c)), nil
	}
	subject := subjectname.Clean(c.Qualify(c.Var("subject")))
	if !c.Allows(registry.Read, subject) {
		return nil, httpd.Errorf(registry.CodeForbidden, "This needs the %s right on %q.", registry.Read, subject)
	}
	return h.Of(c.Context(), subject, before, pageSize(c)), nil
}

func pageSize(c *httpd.Call) int {
	if limit, _ := strconv.Atoi(c.Query("limit")); limit > 0 {
		return min(limit, largestPage)
	}
	return largestPage
}

func eventID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 0 {
		return 0, httpd.Errorf(http.StatusBadRequest, "%q is not the ID of an event.", text)
	}
	return id, nil
}

// feed answers with the events after the one that the client has seen last, or
// else with those from now on.
func (h *History) feed(c *httpd.Call) (any, error) {
	behind := h.store.CatchUp(c.Context())
	v := h.view()
	after, err := eventID(cmp.Or(c.Request.Header.Get("Last-Event-ID"), c.Query("after"), strconv.FormatInt(v.lastID, 10)))
	if err != nil {
		return nil, err
	}
	var first []kanonapi.CloudEvent
	if after > v.lastID && behind == nil {
		// The ID is another registry's, as after a move to a second site. Waiting for it would hide events.
		after, first = v.lastID, append(first, h.cloudEvent(gap(v.lastID)))
	}
	if c.MediaType() == eventStream {
		c.Header().Set("Cache-Control", "no-store")
		return httpd.Streamed(func(ctx context.Context, w *httpd.Stream) {
			for _, event := range first {
				writeEvent(w, event)
			}
			h.stream(ctx, c, w, after)
		}), nil
	}
	answer, limit := kanonapi.Feed{Events: append([]kanonapi.CloudEvent{}, first...), Next: max(after, v.lastID)}, pageSize(c)
	for event := range v.after(after, visibleTo(c)) {
		answer.Events = append(answer.Events, h.cloudEvent(event))
		if len(answer.Events) >= limit {
			answer.Next = event.ID
			break
		}
	}
	return answer, nil
}

// stream sends events until the client leaves or its credentials are no longer accepted.
func (h *History) stream(ctx context.Context, c *httpd.Call, w *httpd.Stream, after int64) {
	heartbeat, visible := time.NewTicker(heartbeatInterval), visibleTo(c)
	defer heartbeat.Stop()
	for beat := true; ; {
		v := h.view()
		if c.Authenticate() != nil {
			return
		}
		for event := range v.after(after, visible) {
			writeEvent(w, h.cloudEvent(event))
		}
		after = max(after, v.lastID)
		if beat {
			// An ID without data is no event, but a client resumes from it.
			fmt.Fprintf(w, "id: %d\n\n", after)
		}
		if w.Flush() != nil {
			return
		}
		select {
		case <-v.changed:
			beat = false
		case <-heartbeat.C:
			beat = true
		case <-ctx.Done():
			return
		}
	}
}

// writeEvent leaves a failure for the next Flush to report.
func writeEvent(w io.Writer, event kanonapi.CloudEvent) {
	fmt.Fprintf(w, "id: %s\ndata: %s\n\n", event.ID, jsontree.AppendAny(nil, event))
}

func (h *History) cloudEvent(event kanonapi.Event) kanonapi.CloudEvent {
	return kanonapi.CloudEvent{
		SpecVersion: "1.0", ID: strconv.FormatInt(event.ID, 10), Source: "/kanon/" + h.store.Status().ClusterID + "/" + h.config.Topic,
		Type: "kanon." + event.Type, Subject: event.Subject, Time: event.Time, DataContentType: "application/json", Data: event,
	}
}
