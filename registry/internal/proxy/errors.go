package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kanon/kanon/registry"
	"github.com/kanon/kanon/registry/internal/httpd"
)

// The error codes of Confluent's REST Proxy. The first three digits are the status.
const (
	codeBadMinBytes       = 40001 // This one comes under status 422.
	codeKafkaRefused      = 40002
	codeKafkaUnauthorized = 40101
	codeKafkaForbidden    = 40301
	codeNoTopicToWrite    = 40401
	codeNoPartition       = 40402
	codeNoTopic           = 40403
	codeNoInstance        = 40403
	codeWrongFormat       = 40601
	codeUndecodable       = 40801
	codeInstanceExists    = 40902
	codeWrongState        = 40903
	codeNoKeySchema       = 42201
	codeNoValueSchema     = 42202
	codeBadSetting        = 42204
	codeBadSchema         = 42205
	codeBadPayload        = 42206
	codeRegistryRefused   = 42207
	codeBadBatch          = 42208
	codeKafkaFailed       = 50002
	codeKafkaRetriable    = 50003
)

var refuse = httpd.Errorf

func notFound(format string, args ...any) error { return refuse(http.StatusNotFound, format, args...) }

// coded reports whether err is already a refusal with an error code.
func coded(err error) bool {
	_, ok := errors.AsType[*registry.Error](err)
	return ok
}

// at says where in the request a refusal arose, and keeps its code.
func at(err error, format string, args ...any) error {
	refusal := httpd.RefusalOf(err)
	return refuse(refusal.Code, "%s: %s", fmt.Sprintf(format, args...), refusal.Message)
}

// kafkaError gives an error of Kafka or of the way there its code. It returns nil for nil.
func kafkaError(err error) error {
	if err == nil || coded(err) {
		return err
	}
	cause, fromKafka := errors.AsType[*kerr.Error](err)
	switch {
	case !fromKafka:
		return refuse(codeKafkaRetriable, "Kafka did not answer: %v", err)
	case cause == kerr.SaslAuthenticationFailed:
		return refuse(codeKafkaUnauthorized, "Kafka refused the proxy's credentials: %v", err)
	case cause == kerr.TopicAuthorizationFailed, cause == kerr.GroupAuthorizationFailed, cause == kerr.ClusterAuthorizationFailed:
		return refuse(codeKafkaForbidden, "Kafka does not allow the proxy this: %v", err)
	case cause == kerr.UnknownTopicOrPartition, cause == kerr.UnknownTopicID:
		return refuse(codeNoPartition, "%v", err)
	case cause.Retriable && cause != kerr.CorruptMessage:
		return refuse(codeKafkaRetriable, "%v", err)
	}
	return withCause(codeKafkaFailed, err)
}

// adminError is kafkaError for the outcome of an administrative request, with
// the broker's own words if it gave any.
func adminError(err error, message string) error {
	if err == nil {
		return nil
	}
	refusal := httpd.RefusalOf(kafkaError(err))
	switch refusal.Code {
	case codeKafkaFailed:
		refusal.Code = codeKafkaRefused
	case codeNoPartition:
		refusal.Code = codeNoTopic
	}
	return refuse(refusal.Code, "%s", cmp.Or(message, refusal.Message))
}

func hasCode(err error, code int) bool { return err != nil && httpd.RefusalOf(err).Code == code }

// withCause is a refusal in the words of its cause, which errors.Is still finds.
func withCause(code int, cause error) error { return errors.Join(refuse(code, "%v", cause), cause) }
