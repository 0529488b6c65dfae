package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/cmd/berth/internal/reach"
)

func (a *app) certificate() *cobra.Command {
	var namespaces []string
	var dir string
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "certificate NAME --allow NAMESPACE[,NAMESPACE...]",
		Short: "Issue a matchmaker's certificate that can allocate only in some namespaces",
		Args: cobra.MatchAll(kind{noun: "client"}.one, func(*cobra.Command, []string) error {
			for _, namespace := range namespaces {
				if len(validation.IsDNS1123Label(namespace)) > 0 {
					return fmt.Errorf("--allow has %q, which cannot be the name of a namespace", namespace)
				}
			}
			switch {
			case len(namespaces) == 0:
				return errors.New("--allow must name the namespaces in which the certificate may allocate")
			case life <= 0:
				return fmt.Errorf("--valid-for is %s: give a time such as 720h", life)
			}
			return nil
		}),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.connected(func(ctx context.Context, args []string) error {
			if dir == "" {
				dir = args[0]
			}
			for _, name := range []string{identity.FileCert, identity.FileKey, identity.FileCA} {
				if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
					return fmt.Errorf("%s exists: remove it, or give another --dir", filepath.Join(dir, name))
				}
			}
			install, err := reach.Find(ctx, a.config, a.berthNamespace, a.timeout)
			if err != nil {
				return err
			}
			authority, err := install.Authority(ctx)
			if err != nil {
				return err
			}
			now := time.Now()
			files, err := authority.IssueClient(args[0], namespaces, now, life)
			if err != nil {
				return err
			}
			serial, err := files.Serial()
			if err != nil {
				return err
			}
			if err := files.WriteDir(dir); err != nil {
				return fmt.Errorf("cannot save the certificate: %w", err)
			}
			expires := now.Add(life).UTC().Format(time.RFC3339)
			a.report(map[string]any{"dir": dir, "namespaces": namespaces, "expires": expires, "serial": serial},
				"The certificate in %s can allocate in %s until %s. Keep its serial number, %s, in case you have to revoke it.",
				dir, strings.Join(namespaces, ", "), expires, serial)
			return nil
		}),
	}
	cmd.Flags().StringSliceVar(&namespaces, "allow", nil, "the namespaces in which it may allocate")
	cmd.Flags().StringVar(&dir, "dir", "", "the folder for tls.crt, tls.key and ca.crt (default: NAME)")
	cmd.Flags().DurationVar(&life, "valid-for", 365*24*time.Hour, "how long it lasts")
	return cmd
}
