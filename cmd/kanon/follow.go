package main

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/terminal"
	"github.com/kanon/kanon/internal/cli/standby"
	"github.com/kanon/kanon/internal/client/migrate"
)

func init() { commands = append(commands, newPromoteCommand) }

const (
	// defaultSkip is far more IDs than a registry gives out while its standby lags.
	defaultSkip    = 10_000
	metricsTimeout = 10 * time.Second
)

// followFlags are the flags of "kanon migrate --follow".
type followFlags struct {
	on       bool
	interval time.Duration
	sweep    int
	metrics  envFlag
}

func (f *followFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "follow", false, "make the target a standby, and keep it in step until it is promoted")
	cmd.Flags().DurationVar(&f.interval, "interval", time.Second, "with --follow, the pause between two looks at the source")
	cmd.Flags().IntVar(&f.sweep, "sweep", 200, "with --follow, read `N` subjects again in each look at a source other than Kanon")
	f.metrics.register(cmd, "metrics-listen", "with --follow, serve /metrics at `HOST:PORT`")
}

func (f *followFlags) check(cmd *cobra.Command) error {
	for _, name := range []string{"interval", "sweep", "metrics-listen"} {
		if !f.on && cmd.Flags().Changed(name) {
			return usageErrorf("--%s needs --follow", name)
		}
	}
	if f.on && (cmd.Flags().Changed("dry-run") || cmd.Flags().Changed("json")) {
		return usageErrorf("--follow excludes --dry-run and --json")
	}
	if f.interval <= 0 || f.sweep < 1 {
		return usageErrorf("--interval and --sweep must be positive")
	}
	return nil
}

func (f *followFlags) run(cmd *cobra.Command, options migrate.Options) error {
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	follower, err := standby.NewFollower(standby.Options{
		From: options.From, To: options.To, Force: options.Force, Interval: f.interval, Sweep: f.sweep, Logger: logger,
	})
	if err != nil {
		return err
	}
	if address := f.metrics.value(); address != "" {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		routes := http.NewServeMux()
		routes.Handle("GET /metrics", follower.Metrics())
		server := &http.Server{Handler: routes, ReadTimeout: metricsTimeout, WriteTimeout: metricsTimeout}
		defer server.Close()
		go server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
		logger.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	}
	return follower.Run(cmd.Context())
}

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "promote [flags]",
		GroupID: groupOperator,
		Short:   "Open a standby to writers",
		Long: `Open a standby that 'kanon migrate --follow' has kept. In the same write, a range of
IDs is skipped in every context, so that no ID which the lost primary gave out in its
last moments is given to another schema. A top level that is READONLY becomes
READWRITE, and a follower that is still running ends.

For a planned switch, make the primary READONLY and name it with --from. It is then
read in full one last time, and the standby is promoted only if it has everything.`,
		Example: `  kanon promote --registry http://standby:8081
  kanon promote --registry http://standby:8081 --from http://primary:8081 --skip-ids 0`,
		Args: takesArgs(0, 0),
	}
	var promotion standby.Promotion
	registry, from := addRegistryFlags(cmd), addNamedRegistryFlags(cmd, "from", "first catch up with the primary at `URL`")
	cmd.Flags().IntVar(&promotion.Skip, "skip-ids", defaultSkip, "leave `N` IDs unused in every context")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		promotion.Logger = slog.New(slog.DiscardHandler)
		promotion.Standby, err = registry.connect()
		// KANON_FROM may be set for the follower, and must not make a failover wait for the lost primary.
		if err == nil && from.url.given != "" {
			promotion.Source, err = from.connect()
		}
		if err != nil {
			return err
		}
		highest, err := standby.Promote(cmd.Context(), promotion)
		if err != nil {
			return err
		}
		return printTo(cmd, func(out *terminal.Printer) {
			out.Printf("Promoted %s.\n", promotion.Standby)
			for _, context := range slices.Sorted(maps.Keys(highest)) {
				out.Printf("New IDs in context %q start at %d.\n", context, highest[context]+1)
			}
		})
	}
	return cmd
}
