package fence

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/impl/term"
)

// InOwnNamespace reads the Lease in the namespace of the pod's service account, which the kubelet names in a file
// beside the token. It returns nil for a config that is not a pod's.
func InOwnNamespace(config *rest.Config) (ReadLease, error) {
	if config.BearerTokenFile == "" {
		return nil, nil
	}
	text, err := os.ReadFile(filepath.Join(filepath.Dir(config.BearerTokenFile), "namespace"))
	if err != nil {
		return nil, fmt.Errorf("reading the service account's namespace: %w", err)
	}
	namespace := strings.TrimSpace(string(text))
	// The generated client would link every Kubernetes type into the agent.
	scheme := runtime.NewScheme()
	if err := coordinationv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.GroupVersion, config.APIPath, config.UserAgent = &coordinationv1.SchemeGroupVersion, "/apis", "berth-agent"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1 // reads go one at a time, and a rate limit would look like an outage
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (*coordinationv1.Lease, error) {
		lease := &coordinationv1.Lease{}
		return lease, client.Get().Namespace(namespace).Resource("leases").Name(term.LeaseName).Do(ctx).Into(lease)
	}, nil
}
