package main

import (
	"fmt"

	"github.com/kanon/kanon/registry/server"
	"github.com/spf13/cobra"
)

func init() { commands = append(commands, newBrokerCommand) }

func newBrokerCommand() *cobra.Command {
	var f serverFlags
	cmd := &cobra.Command{
		Use:     "broker",
		GroupID: groupServers,
		Short:   "Run the bundled Kafka broker alone",
		Long:    "Run the bundled Kafka broker without a registry. Here _schemas is an ordinary topic.\nEvery flag can also be set as KANON_<FLAG> in the environment.",
		Example: "  kanon broker --data-dir ./kafka-data --broker-listen 127.0.0.1:9092",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if err := f.complete(cmd.ErrOrStderr()); err != nil {
				return err
			}
			running, err := server.StartBroker(f.config)
			if err != nil {
				return err
			}
			fmt.Fprint(cmd.OutOrStdout(), "Kanon's broker is ready.\n", describeBroker(running, &f.config))
			return runUntilStopped(cmd, running)
		},
	}
	f.add(cmd.Flags())
	return cmd
}
