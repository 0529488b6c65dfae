// Command keeper keeps the keys and the webhook's configuration, so that integration/chart can try that on a real
// API server with the chart's RBAC. It acts as a replica that holds the Lease.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/coordinator/internal/drain"
	"berth.dev/berth/coordinator/internal/keys"
	"berth.dev/berth/coordinator/internal/kubecache"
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
	kube, credentials := kubernetes.NewForConfigOrDie(rest), &identity.Credentials{}
	keeper, err := keys.New(cfg, kube, credentials, slog.Default())
	if err != nil {
		log.Fatal(err)
	}
	berth, err := client.New(rest)
	if err != nil {
		log.Fatal(err)
	}
	cluster := kubecache.New(kube, berth)
	registration := drain.NewRegistration(cfg.WebhookConfig, cluster, credentials.WebhookTokens, slog.Default())
	go cluster.Run(context.Background())
	go func() {
		<-cluster.Synced()
		registration.Maintain(context.Background())
	}()
	go func() { log.Fatal(keeper.Run(context.Background())) }()
	log.Fatal(keeper.Maintain(context.Background()))
}
