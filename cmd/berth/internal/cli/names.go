package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/metadata"

	"berth.dev/berth/api/v1alpha1"
)

// A kind is what a command's argument names.
type kind struct {
	noun       string
	resource   schema.GroupVersionResource
	namespaced bool
}

var (
	kindNode   = kind{"node", schema.GroupVersionResource{Version: "v1", Resource: "nodes"}, false}
	kindSet    = kind{"set", v1alpha1.GroupVersion.WithResource("gameserversets"), true}
	kindServer = kind{"server", v1alpha1.GroupVersion.WithResource("gameservers"), true}
)

// one accepts a single name, which may be namespace/name if the kind has namespaces.
func (k kind) one(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one %s; you gave %d", k.noun, len(args))
	}
	parts := []string{args[0]}
	if k.namespaced {
		parts = strings.SplitN(args[0], "/", 2)
	}
	for _, part := range parts {
		if len(validation.IsDNS1123Subdomain(part)) > 0 {
			return fmt.Errorf("%q cannot be the name of a %s", args[0], k.noun)
		}
	}
	return nil
}

func none(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("this command takes no argument, but got %q", args[0])
	}
	return nil
}

// split takes an argument's own namespace, or else the flag's or the context's.
func (a *app) split(arg string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(arg, "/"); ok {
		return namespace, name
	}
	return a.namespace, arg
}

// list returns names only, and nothing if it fails: it serves hints and completion.
func (a *app) list(ctx context.Context, k kind, namespace, fields string) []metav1.PartialObjectMetadata {
	c, err := metadata.NewForConfig(a.config)
	if err != nil {
		return nil
	}
	if !k.namespaced {
		namespace = ""
	}
	list, err := c.Resource(k.resource).Namespace(namespace).List(ctx, metav1.ListOptions{FieldSelector: fields})
	if err != nil {
		return nil
	}
	return list.Items
}

func (a *app) complete(k kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) == 0 && a.connect() == nil {
			for _, item := range a.list(cmd.Context(), k, a.namespace, "") {
				names = append(names, item.Name)
			}
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// orMissing turns the API server's NotFound into a line that says where the name does exist. Other errors pass.
func (a *app) orMissing(ctx context.Context, err error, k kind, namespace, name string) error {
	if !apierrors.IsNotFound(err) || noCRD(err) {
		return err
	}
	if !k.namespaced {
		return fmt.Errorf("there is no %s %s", k.noun, name)
	}
	var hint string
	if found := a.list(ctx, k, "", "metadata.name="+name); len(found) > 0 {
		hint = ": try -n " + found[0].Namespace
	} else if k == kindServer && len(a.list(ctx, kindSet, namespace, "metadata.name="+name)) > 0 {
		hint = ": that is a set, whose servers' names begin with " + name + "-"
	} else if k == kindSet {
		var names []string
		for _, set := range a.list(ctx, k, namespace, "") {
			names = append(names, set.Name)
		}
		if len(names) > 0 {
			hint = ", which has " + some(names, len(names))
		}
	}
	return fmt.Errorf("there is no %s %s in namespace %s%s", k.noun, name, namespace, hint)
}
