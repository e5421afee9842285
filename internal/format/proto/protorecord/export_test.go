package protorecord

// The fast and the plain way of each conversion.
var (
	Stream        = (*Plan).stream
	EncodeTree    = (*Plan).encodeTree
	PrintStreamed = (*Plan).printStreamed
	PrintGathered = (*Plan).printGathered
)
