package reach

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/identity"
)

// IssueClient signs, with the install's CA, a matchmaker's certificate that is limited to the given namespaces.
func (in *Install) IssueClient(ctx context.Context, name string, namespaces []string, now time.Time, life time.Duration) (identity.Files, error) {
	pods, err := in.coordinators(ctx)
	if err != nil {
		return nil, err
	}
	newest := &pods[len(pods)-1]
	if own := flagOf(newest, "allocator-client-ca-secret", ""); own != "" {
		return nil, fmt.Errorf("the allocator trusts only your CA, in Secret %s: sign a certificate with it that has the URI berth://namespace/NAME for each namespace", own)
	}
	secret, err := in.core.Secrets(in.Namespace).Get(ctx, "berth-keys", metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA in namespace %s: %w", in.Namespace, err)
	}
	state, err := identity.ParseState(secret.Data["state.json"])
	if err != nil {
		return nil, fmt.Errorf("in Secret %s: %w", secret.Name, err)
	}
	files, err := state.IssueClient(name, namespaces, now, life)
	if flagOf(newest, "allocator-tls-secret", "") != "" {
		delete(files, identity.FileCA) // our CA did not sign the user's server certificate
	}
	return files, err
}
