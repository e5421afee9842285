package serdebench

import (
	"math/big"
	"time"

	"github.com/kanon/kanon/test/serdebench/avrotypes"
)

// These have the fields of the generated types without their methods, at every
// level, so that no generated code runs for reflection or for a peer.
type (
	avroPosition avrotypes.Position
	avroWide     avrotypes.Wide
	avroAddress  avrotypes.Address
	avroLineItem avrotypes.LineItem
)

type avroOrder struct {
	OrderID    string            `avro:"order_id"`
	CustomerID int64             `avro:"customer_id"`
	CreatedAt  time.Time         `avro:"created_at"`
	Status     string            `avro:"status"`
	Currency   string            `avro:"currency"`
	Total      *big.Rat          `avro:"total"`
	Shipping   avroAddress       `avro:"shipping"`
	Items      []avroLineItem    `avro:"items"`
	Coupon     *string           `avro:"coupon"`
	Note       *string           `avro:"note"`
	ReferrerID *int64            `avro:"referrer_id"`
	Attributes map[string]string `avro:"attributes"`
	Gift       bool              `avro:"gift"`
	Priority   int32             `avro:"priority"`
	WeightKg   float32           `avro:"weight_kg"`
}

type avroReaderOrder struct {
	Currency   string            `avro:"currency"`
	OrderID    string            `avro:"order_id"`
	CustomerID int64             `avro:"customer_id"`
	CreatedAt  time.Time         `avro:"created_at"`
	Status     string            `avro:"status"`
	Total      *big.Rat          `avro:"total"`
	Shipping   avroAddress       `avro:"shipping"`
	Items      []avroLineItem    `avro:"items"`
	Coupon     *string           `avro:"coupon"`
	ReferrerID *int64            `avro:"referrer_id"`
	Attributes map[string]string `avro:"attributes"`
	Gift       bool              `avro:"gift"`
	Priority   int64             `avro:"priority"`
	Channel    string            `avro:"channel"`
}
