// Package keys tests encryption and the key registry with real peers: Vault,
// moto in place of AWS, Confluent's Python client, and the binary under kill -9.
package keys
