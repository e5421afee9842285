package serde

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/internal/format/binding"
)

// SubjectStrategy names the subject of a topic's keys or values. The record
// name is an Avro or Protobuf full name or a JSON Schema title, and empty if the
// schema has none. The answer is cached, so it must depend on nothing else.
type SubjectStrategy func(topic, record string, key bool) (string, error)

var (
	errNoTopic      = errors.New("the subject strategy needs a topic, and none was given")
	errNoRecordName = errors.New("the subject strategy needs a record name: give a schema that has one, which in JSON Schema is its title")
)

// TopicName is the default strategy: "<topic>-key" or "<topic>-value".
func TopicName(topic, _ string, key bool) (string, error) {
	if topic == "" {
		return "", errNoTopic
	}
	return topic + "-" + role(key), nil
}

// RecordName uses the record name alone, for keys and values alike.
func RecordName(_, record string, _ bool) (string, error) {
	if record == "" {
		return "", errNoRecordName
	}
	return record, nil
}

// TopicRecordName uses "<topic>-<record name>", for keys and values alike.
func TopicRecordName(topic, record string, _ bool) (string, error) {
	if topic == "" {
		return "", errNoTopic
	}
	if record == "" {
		return "", errNoRecordName
	}
	return topic + "-" + record, nil
}

func role(key bool) string {
	if key {
		return "key"
	}
	return "value"
}

// subject applies the strategy that settings give.
func (c *Client) subject(ctx context.Context, settings *binding.Settings, topic, record string) (string, error) {
	if settings.Cluster != "" && topic != "" {
		subject, err := c.associatedSubject(ctx, settings.Cluster, topic, settings.Key)
		if subject != "" || err != nil {
			return subject, err
		}
	}
	strategy := settings.Strategy
	if strategy == nil {
		strategy = TopicName
	}
	subject, err := strategy(topic, record, settings.Key)
	if subject == "" && err == nil {
		err = fmt.Errorf("the subject strategy gave no subject for topic %q", topic)
	}
	return subject, err
}

// hint says where to look for an ID. Inside a context it names no subject, since
// that subject would then have to hold the ID.
func (c *Client) hint(subject string) string {
	context := subjectname.Context(subject)
	if context != subjectname.DefaultContext || c.context != "" {
		return subjectname.Join(context, "")
	}
	return subject
}

// associatedSubject returns the subject that the registry ties to a topic, or "".
func (c *Client) associatedSubject(ctx context.Context, cluster, topic string, key bool) (string, error) {
	path := "/associations/resources/" + url.PathEscape(cluster) + "/" + url.PathEscape(topic)
	query := url.Values{"resourceType": {"topic"}, "associationType": {role(key)}}
	return c.associations.load(ctx, path+"?"+role(key), forever, func(ctx context.Context) (string, error) {
		var found []struct{ Subject string }
		err := c.call(ctx, fmt.Sprintf("reading the associations of topic %q", topic), http.MethodGet, path, query, nil, &found)
		response, _ := errors.AsType[*sr.ResponseError](err)
		switch {
		case response != nil && response.StatusCode == http.StatusNotFound:
			return "", nil
		case err != nil || len(found) == 0:
			return "", err
		case len(found) > 1:
			return "", fmt.Errorf("the registry associates %d subjects with the %ss of topic %q", len(found), role(key), topic)
		default:
			return found[0].Subject, nil
		}
	})
}
