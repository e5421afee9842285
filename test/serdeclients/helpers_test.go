package serdeclients

import (
	"testing"

	"github.com/kanon/kanon/registry/registrytest"
	"github.com/kanon/kanon/serde"
	"github.com/kanon/kanon/serde/avro"
)

const topic = "driver-positions"

type Position struct {
	Latitude  float64 `avro:"latitude"`
	Longitude float64 `avro:"longitude"`
}

var athens = Position{37.9838, 23.7275}

// setUp starts Kanon with the topic, and returns its broker's address.
func setUp(t *testing.T) (string, *serde.Serializer[Position], *serde.Deserializer[Position]) {
	kanon := registrytest.Start(t)
	kanon.CreateTopic(topic, 1, map[string]string{"kanon.value.validation": "payload"})
	registry := must(serde.NewClient(kanon.URL))
	return kanon.Broker, must(avro.NewSerializer[Position](registry, serde.IDInHeader(), avro.Strict())), must(avro.NewDeserializer[Position](registry))
}

func wantAthens(t *testing.T, position *Position, err error) {
	t.Helper()
	if err != nil || *position != athens {
		t.Errorf("read %v, %v", position, err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
