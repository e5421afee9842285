package jsonmodel

// NetworkURI is the check behind draft 6's format uri, which in Confluent's
// validator also takes a reference that starts with two slashes.
const NetworkURI = "uri or network path"

// firstDrafts gives the draft from which Confluent's validator knows a format.
// It takes every string for a format that is not listed, such as uuid or duration.
var firstDrafts = map[string]Draft{
	"date-time": Draft4, "uri": Draft4, "email": Draft4, "ipv4": Draft4, "ipv6": Draft4, "hostname": Draft4,
	"json-pointer": Draft6, "uri-reference": Draft6, "uri-template": Draft6,
	"date": Draft7, "time": Draft7, "regex": Draft7, "relative-json-pointer": Draft7,
}

// formatCheck names the check that Confluent's validator makes for a format, or gives "".
func formatCheck(format string, draft Draft) string {
	first, known := firstDrafts[format]
	switch {
	case !known || draft < first || draft >= Draft2019:
		return ""
	case format == "uri" && draft == Draft4:
		return "uri-reference"
	case format == "uri" && draft == Draft6:
		return NetworkURI
	}
	return format
}
