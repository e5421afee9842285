package protobuf

// MessageNames lists the top-level messages for datum.Messages.
func (s *schema) MessageNames() []string {
	var names []string
	for _, m := range s.set.Effective().Messages {
		names = append(names, "."+m.FullName)
	}
	return names
}
