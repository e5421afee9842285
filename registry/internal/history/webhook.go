package history

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kanon/kanon/internal/base/jsontree"
	"github.com/kanon/kanon/internal/client/kanonapi"
)

const (
	deliveryTimeout = 10 * time.Second
	// The pause after a failed delivery doubles from the first to the longest.
	firstRetryPause   = 250 * time.Millisecond
	longestRetryPause = time.Minute
	// maxAnswerBytes of a receiver's answer are read, so that the connection can be used again.
	maxAnswerBytes = 64 << 10
)

// webhook delivers every event to one address, in order, each until it is accepted.
// Its cursor is saved after the delivery, so an event may come twice.
type webhook struct {
	history *History
	address string
	// name stands for the address in logs and metrics, as a path may be a secret.
	name string
	// key is that of the cursor in the history topic.
	key     string
	secrets [][]byte
	client  *http.Client

	// These are guarded by the history's mu. delivered is the ID of the last
	// accepted event, and saved what the topic says of that, or -1.
	delivered, saved int64
}

func newWebhook(h *History, address string) (*webhook, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("webhook %d must be an http:// or https:// URL", len(h.hooks)+1)
	}
	// A new password does not make it a new webhook.
	u.User = nil
	digest := sha256.Sum256([]byte(u.String()))
	w := &webhook{
		history: h, address: address, name: fmt.Sprintf("%s#%x", u.Host, digest[:2]), key: fmt.Sprintf("%s%x", cursorKey, digest[:16]), saved: -1,
		client: &http.Client{
			Timeout: deliveryTimeout,
			// A redirect would turn the POST into a GET, or take it to an address that the operator has not named.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for _, other := range h.hooks {
		if other.key == w.key {
			return nil, fmt.Errorf("the webhook at %s is given twice", u.Host)
		}
	}
	w.secrets, err = parseSecrets(h.config.Secrets)
	return w, err
}

// parseSecrets takes each secret as it is, or in the form of Standard Webhooks: "whsec_" and base64.
func parseSecrets(texts []string) (secrets [][]byte, err error) {
	if len(texts) == 0 {
		return nil, errors.New("webhooks need a secret to be signed with (webhook-secret-file)")
	}
	for i, text := range texts {
		secret := []byte(text)
		if encoded, ok := strings.CutPrefix(text, "whsec_"); ok {
			secret, err = base64.StdEncoding.DecodeString(encoded)
		}
		if err != nil || len(secret) == 0 {
			return nil, fmt.Errorf("webhook secret %d is empty, or starts with whsec_ and does not go on in base64", i+1)
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

// begin has a webhook that is new start after the given event. The caller holds mu.
func (w *webhook) begin(lastID int64) {
	if w.saved < 0 {
		w.delivered = lastID
	}
}

// applyCursor takes up what a leader has saved. The first saved cursor replaces
// the guess of begin, which may have been made while the topic could not be read.
func (w *webhook) applyCursor(value []byte) error {
	id, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return err
	}
	if w.saved < 0 || id > w.delivered {
		w.delivered = id
	}
	w.saved = id
	return nil
}

func (w *webhook) cursorUnsaved() bool { return w.delivered > w.saved }

// next returns the events as they are now, and the ID after which deliveries go on.
func (w *webhook) next() (v view, delivered int64, known bool) {
	w.history.mu.Lock()
	defer w.history.mu.Unlock()
	return w.history.viewLocked(), w.delivered, w.saved >= 0
}

func (w *webhook) run(ctx context.Context) {
	h, retryPause := w.history, firstRetryPause
	for ctx.Err() == nil {
		v, delivered, known := w.next()
		switch {
		case !known || delivered >= v.lastID:
			// Until the cursor is in the topic, another node may have a better one.
			wait(ctx, v.changed)
			continue
		case !h.store.Status().Leading:
			pause(ctx, saveInterval)
			continue
		}
		err := w.deliverNext(ctx, v, delivered)
		if err == nil || ctx.Err() != nil {
			retryPause = firstRetryPause
			continue
		}
		h.config.Logger.Warn("a webhook was not delivered, and will be sent again", "webhook", w.name, "in", retryPause, "reason", err)
		pause(ctx, retryPause)
		retryPause = min(2*retryPause, longestRetryPause)
	}
}

func (w *webhook) deliverNext(ctx context.Context, v view, delivered int64) error {
	h, reached := w.history, v.lastID
	for event := range v.after(delivered, func(string) bool { return true }) {
		if err := w.post(ctx, h.cloudEvent(event)); err != nil {
			return err
		}
		reached = event.ID
		break
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	w.delivered = max(w.delivered, reached)
	h.announce()
	return nil
}

// post sends one event, signed as Standard Webhooks specifies.
func (w *webhook) post(ctx context.Context, event kanonapi.CloudEvent) error {
	body, now := jsontree.AppendAny(nil, event), strconv.FormatInt(time.Now().Unix(), 10)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	var signatures []string
	for _, secret := range w.secrets {
		mac := hmac.New(sha256.New, secret)
		fmt.Fprintf(mac, "%s.%s.%s", event.ID, now, body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	request.Header.Set("Content-Type", "application/cloudevents+json")
	request.Header.Set("Webhook-Id", event.ID)
	request.Header.Set("Webhook-Timestamp", now)
	request.Header.Set("Webhook-Signature", strings.Join(signatures, " "))
	response, err := w.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // The outer error quotes the URL.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // Only the status counts.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", response.StatusCode)
	}
	return nil
}

// WebhookBacklogs returns, by a name for each webhook, a function that counts the events it has yet to accept.
func (h *History) WebhookBacklogs() map[string]func() float64 {
	backlogs := map[string]func() float64{}
	for _, hook := range h.hooks {
		backlogs[hook.name] = func() float64 {
			v, delivered, _ := hook.next()
			return float64(v.len() - v.indexAfter(delivered))
		}
	}
	return backlogs
}
