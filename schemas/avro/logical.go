package avro

import (
	"math"
	"strconv"

	"github.com/kanon/kanon/internal/base/jsontree"
)

// readLogical sets Logical if the type's logicalType property is valid for it.
func (n *Node) readLogical() {
	name, _ := optionalText(n.written, "logicalType")
	var valid bool
	switch name {
	case "date", "time-millis":
		valid = n.Kind == Int
	case "time-micros", "timestamp-millis", "timestamp-micros", "timestamp-nanos",
		"local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos":
		valid = n.Kind == Long
	case "uuid":
		valid = n.Kind == String || n.Kind == Fixed && n.Size == 16
	case "duration":
		valid = n.Kind == Fixed && n.Size == 12
	case "big-decimal":
		valid = n.Kind == Bytes
	case "decimal":
		precision, scale := count(n.written.Get("precision")), count(n.written.Get("scale"))
		fits := n.Kind == Bytes || n.Kind == Fixed && float64(precision) <= math.Log10(2)*(8*float64(n.Size)-1)
		valid = fits && precision > 0 && 0 <= scale && scale <= precision
		if valid {
			n.Precision, n.Scale = precision, scale
		}
	}
	if valid {
		n.Logical = name
	}
}

// count reads a 32-bit integer. It is 0 if v is absent and -1 if v is none.
func count(v *jsontree.Value) int {
	if v == nil {
		return 0
	}
	n, err := strconv.ParseInt(v.Text, 10, 32)
	if err != nil || v.Kind != jsontree.Number {
		return -1
	}
	return int(n)
}
