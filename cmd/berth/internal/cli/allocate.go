package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/cmd/berth/internal/reach"
)

func (a *app) allocate() *cobra.Command {
	var key, secret string
	cmd := &cobra.Command{
		Use:   "allocate SET",
		Short: "Take a Ready server, as a matchmaker would",
		Args: cobra.MatchAll(kindSet.one, func(cmd *cobra.Command, _ []string) error {
			// An unset shell variable must not pass for a key that makes a repeat safe.
			if key == "" && cmd.Flags().Changed("key") {
				return errors.New("--key is empty")
			}
			if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
				return errors.New("--key must be printable ASCII")
			}
			return nil
		}),
		ValidArgsFunction: a.complete(kindSet),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			namespace, set := a.split(args[0])
			install, err := reach.Find(ctx, a.config, a.berthNamespace, a.timeout)
			if err != nil {
				return err
			}
			// With a key of our own, even a call that had none can be repeated safely.
			key = cmp.Or(key, rand.Text())
			reply, err := install.Allocate(ctx, secret, namespace, set, key)
			switch {
			case errors.Is(err, reach.ErrUnknown):
				return fmt.Errorf("%w: repeat this with --key %s to get that one", err, key)
			case errors.Is(err, reach.ErrExhausted):
				if _, missing := a.berth.Sets(namespace).Get(ctx, set, metav1.GetOptions{}); apierrors.IsNotFound(missing) {
					return a.orMissing(ctx, missing, kindSet, namespace, set)
				}
				return fmt.Errorf("cannot allocate from %s: %w", set, err)
			case err != nil:
				return err
			}
			var got struct {
				GameServerName, Address, NodeName string
				Ports                             []v1alpha1.StatusPort
			}
			if err := json.Unmarshal(reply, &got); err != nil {
				return fmt.Errorf("a server was allocated, but the reply is unreadable: %w", err)
			}
			a.report(json.RawMessage(reply), "%s is yours, at %s on node %s.", got.GameServerName, dialable(got.Address, got.Ports), got.NodeName)
			return nil
		}),
	}
	cmd.Flags().StringVar(&key, "key", "", "an Idempotency-Key: for ten minutes, the same key gets the same server")
	cmd.Flags().StringVar(&secret, "client-secret", "berth-allocator-client", "the Secret in Berth's namespace with tls.crt, tls.key and ca.crt")
	return cmd
}
