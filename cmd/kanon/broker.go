package main

import (
	"cmp"

	"github.com/kanon/kanon/registry/server"
	"github.com/kanon/kanon/serde"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newBrokerCommand) }

func newBrokerCommand() *cobra.Command {
	var f serverFlags
	var validating *registryFlags
	cmd := &cobra.Command{
		Use:     "broker",
		GroupID: groupServers,
		Short:   "Run the bundled Kafka broker alone",
		Long:    "Run the bundled Kafka broker without a registry. Here _schemas is an ordinary topic.\nEvery flag can also be set as KANON_<FLAG> in the environment.",
		Example: "  kanon broker --data-dir ./kafka-data --broker-listen 127.0.0.1:9092",
		Args:    takesArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmp.Or(setFromEnvironment(cmd.Flags()), f.complete(cmd.ErrOrStderr())); err != nil {
				return &exitError{statusUsage, err}
			}
			client, err := validationClient(validating)
			if err != nil {
				return err
			}
			return runUntilStopped(cmd, func() (*server.Server, error) { return server.StartBroker(f.config, client) },
				func(running *server.Server) string { return "Kanon's broker is ready.\n" + f.describeBroker(running) })
		},
	}
	f.add(cmd.Flags())
	validating = addNamedRegistryFlags(cmd, "registry", "`URL` of a registry, which lets topics validate their records")
	return cmd
}

// validationClient returns nil if the flags name no registry. It does not retry,
// because the producer does.
func validationClient(f *registryFlags) (*serde.Client, error) {
	if f.url.value() == "" {
		return nil, nil
	}
	return f.client(serde.Retries(0, 0, 0))
}
