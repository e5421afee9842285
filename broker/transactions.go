package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/fault"
)

func (c *conn) initProducerID(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) {
	if request.TransactionalID != nil {
		response.ErrorCode = kerr.UnsupportedVersion.Code
		return
	}
	id, err := c.producerIDs.Next()
	response.ProducerID, response.ErrorCode = id, fault.Code(err)
}
