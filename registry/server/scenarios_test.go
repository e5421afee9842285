package server_test

import (
	"testing"

	"github.com/kanon/kanon/internal/testkit/scenario"
	"github.com/kanon/kanon/registry/registrytest"
)

func TestRESTScenarios(t *testing.T) {
	url := registrytest.Start(t).URL
	scenario.Run(t, url, "basics.json")
	scenario.Run(t, url, "rest/*.json")
	scenario.Run(t, url, "contracts/tags.json")
	scenario.Run(t, url, "contracts/associations.json")
}
