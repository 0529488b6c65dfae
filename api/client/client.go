// Package client is a typed Kubernetes client for the berth.dev API group.
package client

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/v1alpha1"
)

// Sets reads and writes GameServerSets.
type Sets = gentype.ClientWithList[*v1alpha1.GameServerSet, *v1alpha1.GameServerSetList]

// Client reaches Berth's resources.
type Client struct {
	rest   rest.Interface
	params runtime.ParameterCodec
}

// New makes a client. It sends no request.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	metav1.AddToGroupVersion(scheme, metav1.Unversioned)
	config = rest.CopyConfig(config)
	config.GroupVersion = &v1alpha1.GroupVersion
	config.APIPath = "/apis"
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	c, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{rest: c, params: runtime.NewParameterCodec(scheme)}, nil
}

// Sets returns the sets of a namespace, or of all namespaces if it is empty.
func (c *Client) Sets(namespace string) *Sets {
	return gentype.NewClientWithList("gameserversets", c.rest, c.params, namespace,
		func() *v1alpha1.GameServerSet { return &v1alpha1.GameServerSet{} },
		func() *v1alpha1.GameServerSetList { return &v1alpha1.GameServerSetList{} })
}

// Servers returns the servers of a namespace, or of all namespaces if it is empty.
func (c *Client) Servers(namespace string) *Servers {
	return &Servers{gentype.NewClientWithList("gameservers", c.rest, c.params, namespace,
		func() *v1alpha1.GameServer { return &v1alpha1.GameServer{} },
		func() *v1alpha1.GameServerList { return &v1alpha1.GameServerList{} })}
}
