package console

// NewRegistryClient makes a client from Confluent's properties. kafka is asked only for credentials to inherit.
var NewRegistryClient = newRegistryClient
