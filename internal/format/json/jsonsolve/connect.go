package jsonsolve

import (
	"encoding/base64"
	"strconv"

	"github.com/kanon/kanon/internal/format/json/jsonmodel"
)

// Kafka Connect's JsonSchemaConverter states more about a value in its own keywords
// than in those of JSON Schema, and refuses a record that ignores them.

// connectBits holds the widths of Connect's narrow integers. Samples are too small
// for the wider ones to matter.
var connectBits = map[string]int{"int8": 8, "int16": 16}

// base64Text matches the padded base64 that Connect reads bytes from.
var base64Text, _ = jsonmodel.NewPattern(`^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`)

// connectDemands returns, for a sample, a node that says what Connect asks of the
// values of n. It is nil if Connect asks nothing.
func (s *Solver) connectDemands(n *node) *node {
	if s.random == nil || n.Value == nil {
		return nil
	}
	demands, known := s.demands[n]
	if !known {
		demands = connectDemands(n)
		s.demands[n] = demands
	}
	return demands
}

func connectDemands(n *node) *node {
	connectType := n.Annotation("connect.type")
	if bits, ok := connectBits[connectType]; ok {
		limit := 1 << (bits - 1)
		return &node{Minimum: jsonmodel.NewNumber(strconv.Itoa(-limit)), Maximum: jsonmodel.NewNumber(strconv.Itoa(limit - 1))}
	}
	if connectType == "bytes" {
		demands := &node{Pattern: base64Text}
		// A number of this type is a decimal, with at most as many places as its scale.
		if scale := n.Value.Get("connect.parameters").Get("scale"); scale != nil {
			if places, err := strconv.ParseInt(scale.Text, 10, 8); err == nil {
				demands.MultipleOf = jsonmodel.NewNumber("1e" + strconv.FormatInt(-places, 10))
			}
		}
		return demands
	}
	// A field of a Connect struct is never left out. An optional one may be null.
	var fields []string
	for _, property := range n.Properties {
		if property.Schema.Value.Get("connect.index") != nil {
			fields = append(fields, property.Name)
		}
	}
	if fields == nil {
		return nil
	}
	return &node{Required: fields}
}

// sampleBytes returns base64 for a string that Connect reads as bytes.
func (s *Solver) sampleBytes(p *problem) []string {
	for _, n := range p.nodes {
		if n.Pattern == base64Text {
			return []string{base64.StdEncoding.EncodeToString([]byte(s.pick(words)))}
		}
	}
	return nil
}
