package protobuf

import "github.com/kanon/kanon/schemas"

var _ schemas.Tagger = (*schema)(nil)

func (s *schema) Tags() ([]schemas.EntityTags, error) { return s.set.Root.Tags() }

func (s *schema) EditTags(add, remove []schemas.EntityTags) (string, error) {
	return s.set.EditTags(add, remove)
}
