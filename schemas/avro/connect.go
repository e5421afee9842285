package avro

// connectTimes gives, for the times that Kafka Connect and Debezium mark only with
// the property connect.name, their kind and the entry of timeForms that prints them.
// Debezium's timestamps have no time zone.
var connectTimes = map[string]struct {
	kind Kind
	form string
}{
	"org.apache.kafka.connect.data.Date":      {Int, "date"},
	"org.apache.kafka.connect.data.Time":      {Int, "time-millis"},
	"org.apache.kafka.connect.data.Timestamp": {Long, "timestamp-millis"},
	"io.debezium.time.Date":                   {Int, "date"},
	"io.debezium.time.Time":                   {Int, "time-millis"},
	"io.debezium.time.MicroTime":              {Long, "time-micros"},
	"io.debezium.time.NanoTime":               {Long, "time-nanos"},
	"io.debezium.time.Timestamp":              {Long, "local-timestamp-millis"},
	"io.debezium.time.MicroTimestamp":         {Long, "local-timestamp-micros"},
	"io.debezium.time.NanoTimestamp":          {Long, "local-timestamp-nanos"},
}

// timeForm names the entry of timeForms for an int or long, or is "" if the number
// is no time. A logical type wins over Connect's name.
func (n *Node) timeForm() string {
	if n.Logical != "" || n.written == nil {
		return n.Logical
	}
	name, _ := optionalText(n.written, "connect.name")
	if known, ok := connectTimes[name]; ok && known.kind == n.Kind {
		return known.form
	}
	return ""
}

// AsTime returns the type with the logical type that its connect.name stands for,
// or else the type itself.
//
// AsTime is for Kanon's own packages. Programs should not need it.
func (n *Node) AsTime() *Node {
	form := n.timeForm()
	if form == n.Logical {
		return n
	}
	return &Node{Kind: n.Kind, Logical: form, written: n.written}
}

// Property returns a property of the type if it is a string, or else "".
//
// Property is for Kanon's own packages. Programs should not need it.
func (n *Node) Property(key string) string {
	text, _ := optionalText(n.written, key)
	return text
}
