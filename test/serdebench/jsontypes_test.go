package serdebench

import "time"

type jsonPosition struct {
	Latitude  float64 `json:"latitude"`
	Longitude float64 `json:"longitude"`
}

type jsonOrder struct {
	OrderID    string    `json:"order_id"`
	CustomerID int64     `json:"customer_id"`
	CreatedAt  time.Time `json:"created_at"`
	Status     string    `json:"status"`
	Currency   string    `json:"currency"`
	Total      string    `json:"total"`
	Shipping   struct {
		Street     string `json:"street"`
		City       string `json:"city"`
		PostalCode string `json:"postal_code"`
		Country    string `json:"country"`
	} `json:"shipping"`
	Items []struct {
		SKU       string  `json:"sku"`
		Name      string  `json:"name"`
		Quantity  int32   `json:"quantity"`
		UnitPrice float64 `json:"unit_price"`
	} `json:"items"`
	Coupon     *string           `json:"coupon"`
	Note       *string           `json:"note"`
	ReferrerID *int64            `json:"referrer_id"`
	Attributes map[string]string `json:"attributes"`
	Gift       bool              `json:"gift"`
	Priority   int32             `json:"priority"`
	WeightKg   float32           `json:"weight_kg"`
}

type jsonWide struct {
	F00 string  `json:"f00"`
	F01 int64   `json:"f01"`
	F02 int64   `json:"f02"`
	F03 float64 `json:"f03"`
	F04 bool    `json:"f04"`
	F05 string  `json:"f05"`
	F06 float64 `json:"f06"`
	F07 int64   `json:"f07"`
	F08 *string `json:"f08"`
	F09 *int64  `json:"f09"`
	F10 string  `json:"f10"`
	F11 int64   `json:"f11"`
	F12 int64   `json:"f12"`
	F13 float64 `json:"f13"`
	F14 bool    `json:"f14"`
	F15 string  `json:"f15"`
	F16 float64 `json:"f16"`
	F17 int64   `json:"f17"`
	F18 *string `json:"f18"`
	F19 *int64  `json:"f19"`
	F20 string  `json:"f20"`
	F21 int64   `json:"f21"`
	F22 int64   `json:"f22"`
	F23 float64 `json:"f23"`
	F24 bool    `json:"f24"`
	F25 string  `json:"f25"`
	F26 float64 `json:"f26"`
	F27 int64   `json:"f27"`
	F28 *string `json:"f28"`
	F29 *int64  `json:"f29"`
	F30 string  `json:"f30"`
	F31 int64   `json:"f31"`
	F32 int64   `json:"f32"`
	F33 float64 `json:"f33"`
	F34 bool    `json:"f34"`
	F35 string  `json:"f35"`
	F36 float64 `json:"f36"`
	F37 int64   `json:"f37"`
	F38 *string `json:"f38"`
	F39 *int64  `json:"f39"`
	F40 string  `json:"f40"`
	F41 int64   `json:"f41"`
	F42 int64   `json:"f42"`
	F43 float64 `json:"f43"`
	F44 bool    `json:"f44"`
	F45 string  `json:"f45"`
	F46 float64 `json:"f46"`
	F47 int64   `json:"f47"`
	F48 *string `json:"f48"`
	F49 *int64  `json:"f49"`
	F50 string  `json:"f50"`
	F51 int64   `json:"f51"`
	F52 int64   `json:"f52"`
	F53 float64 `json:"f53"`
	F54 bool    `json:"f54"`
	F55 string  `json:"f55"`
	F56 float64 `json:"f56"`
	F57 int64   `json:"f57"`
	F58 *string `json:"f58"`
	F59 *int64  `json:"f59"`
	F60 string  `json:"f60"`
	F61 int64   `json:"f61"`
	F62 int64   `json:"f62"`
	F63 float64 `json:"f63"`
	F64 bool    `json:"f64"`
	F65 string  `json:"f65"`
	F66 float64 `json:"f66"`
	F67 int64   `json:"f67"`
	F68 *string `json:"f68"`
	F69 *int64  `json:"f69"`
	F70 string  `json:"f70"`
	F71 int64   `json:"f71"`
	F72 int64   `json:"f72"`
	F73 float64 `json:"f73"`
	F74 bool    `json:"f74"`
	F75 string  `json:"f75"`
	F76 float64 `json:"f76"`
	F77 int64   `json:"f77"`
	F78 *string `json:"f78"`
	F79 *int64  `json:"f79"`
	F80 string  `json:"f80"`
	F81 int64   `json:"f81"`
	F82 int64   `json:"f82"`
	F83 float64 `json:"f83"`
	F84 bool    `json:"f84"`
	F85 string  `json:"f85"`
	F86 float64 `json:"f86"`
	F87 int64   `json:"f87"`
	F88 *string `json:"f88"`
	F89 *int64  `json:"f89"`
	F90 string  `json:"f90"`
	F91 int64   `json:"f91"`
	F92 int64   `json:"f92"`
	F93 float64 `json:"f93"`
	F94 bool    `json:"f94"`
	F95 string  `json:"f95"`
	F96 float64 `json:"f96"`
	F97 int64   `json:"f97"`
	F98 *string `json:"f98"`
	F99 *int64  `json:"f99"`
}
