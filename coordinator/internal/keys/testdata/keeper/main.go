// Command keeper runs the keys package alone, so that integration/chart can try it against a real
// API server with the chart's RBAC. It acts as a replica that holds the Lease.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/api/identity"
	"berth.dev/berth/coordinator/internal/keys"
)

func main() {
	var cfg keys.Config
	cfg.AddFlags(flag.CommandLine)
	flag.StringVar(&cfg.Namespace, "namespace", "", "")
	flag.StringVar(&cfg.WebhookConfig, "webhook-config", "", "")
	kubeconfig := flag.String("kubeconfig", "", "")
	flag.Parse()

	rest, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	rest.Impersonate.UserName = "system:serviceaccount:" + cfg.Namespace + ":berth-coordinator"
	rest.QPS = -1
	keeper, err := keys.New(cfg, kubernetes.NewForConfigOrDie(rest), &identity.Credentials{}, slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(keeper.Run(context.Background())) }()
	log.Fatal(keeper.Maintain(context.Background()))
}
