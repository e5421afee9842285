package server

import (
	"context"
	"errors"

	"github.com/kanon/kanon/internal/client/keyset"
	"github.com/kanon/kanon/registry/internal/keyregistry"
	"github.com/kanon/kanon/serde/rules/kms"
)

// The defaults of KeysConfig.
const (
	DefaultKeysTopic = keyset.DefaultTopic
	DefaultMaxKeys   = keyregistry.DefaultMaxKeys
)

// KeysConfig describes the key registry, which holds the keys of encryption rules.
type KeysConfig struct {
	// Topic holds the keys, and is created when the first one is stored.
	Topic string
	// MaxKeys bounds the key-encryption keys, and apart from them the data keys.
	MaxKeys int
	// Drivers let the server wrap and unwrap the data keys under shared
	// key-encryption keys. It uses only the KMS keys that AllowedKMS lists, each as
	// its type, "://" and the start of its ID, such as
	// "hcvault://https://vault:8200/transit/".
	Drivers    []kms.Driver
	AllowedKMS []string
}

// openKeys starts the key registry. A topic that cannot be read fails only the
// requests for keys, each of which tries again.
func (s *Server) openKeys(ctx context.Context) (err error) {
	keys := s.config.Keys
	if keys.Topic == s.config.Topic {
		return errors.New("the keys need another topic than the schemas")
	}
	s.keys, err = keyregistry.New(keyregistry.Config{
		Store: s.store, Topic: keys.Topic, Schemas: s.registry, Logger: s.config.Logger,
		MaxKeys: keys.MaxKeys, Drivers: keys.Drivers, AllowedKMS: keys.AllowedKMS,
	})
	if err != nil {
		return err
	}
	if err := s.keys.Replay(ctx); err != nil {
		s.config.Logger.Warn("encryption keys are not served for now", "reason", err)
	}
	return nil
}
