package keys

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"berth.dev/berth/api/impl/identity"
)

// These tests inject faults into a fake client. integration/chart runs the package on a real API server.

func setup(t *testing.T, cfg Config) (*Keeper, *fake.Clientset) {
	t.Helper()
	client := fake.NewClientset()
	cfg.Namespace = "ns"
	k, err := New(cfg, client, &identity.Credentials{}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return k, client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestRotationWaitsUntilAgentsHaveTheStage(t *testing.T) {
	k, client := setup(t, Config{Settle: time.Nanosecond})
	secrets, m := client.CoreV1().Secrets("ns"), maintainer{Keeper: k}
	state := func() *corev1.Secret {
		s, err := secrets.Get(t.Context(), StateSecret, metav1.GetOptions{})
		check(t, err)
		return s
	}
	check(t, m.pass(t.Context()))
	s := state()
	s.Annotations[RotateAnnotation] = "mesh"
	check(t, k.write(t.Context(), s, false))
	broken := true
	client.PrependReactor("update", "secrets", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return broken && a.(clienttesting.UpdateAction).GetObject().(*corev1.Secret).Name == AgentSecret, nil, errors.New("refused")
	})
	for i, want := range []string{"Trusting", "Trusting", "Trusting", "Switched", "Steady", "Steady"} {
		broken = i < 2
		if err := m.pass(t.Context()); (err != nil) != broken || state().Annotations[StageAnnotation] != want {
			t.Fatalf("pass %d: %v, at %v, want %s", i, err, state().Annotations, want)
		}
	}

	s = state()
	s.Data[stateKey] = []byte("{")
	check(t, k.write(t.Context(), s, false))
	if err := m.pass(t.Context()); err == nil || string(state().Data[stateKey]) != "{" {
		t.Errorf("damaged keys must be reported and left alone: %v", err)
	}
}

func TestOwnSecretsAreOnlyRead(t *testing.T) {
	k, client := setup(t, Config{MeshSecret: "own", AllocatorTLSSecret: "own", AllocatorClientCASecret: "own"})
	own, err := identity.Generate()
	check(t, err)
	check(t, (&maintainer{Keeper: k}).pass(t.Context()))
	list, err := client.CoreV1().Secrets("ns").List(t.Context(), metav1.ListOptions{})
	if check(t, err); len(list.Items) != 1 || k.Ready() == nil {
		t.Fatalf("wrote %d Secrets; ready: %v", len(list.Items), k.Ready())
	}
	secret := k.editable(nil, "own", corev1.SecretTypeOpaque)
	secret.Data = own.State.CoordinatorFiles()
	check(t, k.write(t.Context(), secret, true))
	go func() { _ = k.Run(t.Context()) }()
	eventually(t, "the keys load", func() bool { return k.Ready() == nil })
	got, want := k.creds.Material(), own.Coordinator.Material()
	if got.Label != want.Label || !got.Allocator.Trust.Equal(want.Mesh.Trust) || got.Webhook == nil ||
		!bytes.Equal(got.Allocator.Certificate.Leaf.Raw, want.Mesh.Certificate.Leaf.Raw) {
		t.Error("the user's Secrets are not in use")
	}
}

func TestBadConfigNamesTheFlag(t *testing.T) {
	for want, cfg := range map[string]Config{
		"--namespace":         {},
		"--keys-rotate-after": {Namespace: "ns", RotateAfter: time.Minute},
		"--allocator-hosts":   {Namespace: "ns", AllocatorHosts: []string{"example.com:443"}},
		"another name":        {Namespace: "ns", MeshSecret: AgentSecret},
	} {
		if _, err := New(cfg, nil, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want mention of %s", err, want)
		}
	}
}

func TestOnlyARevokedClientIsRefused(t *testing.T) {
	k, client := setup(t, Config{})
	check(t, (&maintainer{Keeper: k}).pass(t.Context()))
	secret, err := client.CoreV1().Secrets("ns").Get(t.Context(), StateSecret, metav1.GetOptions{})
	check(t, err)
	state, err := identity.ParseState(secret.Data[stateKey])
	check(t, err)
	issue := func() *x509.Certificate {
		files, err := state.IssueClient("team", []string{"red"}, time.Now(), time.Hour)
		check(t, err)
		cert, err := files.Certificate()
		check(t, err)
		return cert.Leaf
	}
	stolen, other := issue(), issue()

	flags := flag.NewFlagSet("", flag.ContinueOnError)
	k.cfg.AddFlags(flags)
	if err := flags.Set("allocator-revoked", "serial=7A"); err == nil || !strings.Contains(err.Error(), "serial=7A") {
		t.Errorf("what is no serial number gave %v", err)
	}
	check(t, flags.Set("allocator-revoked", "7A,00:"+strings.ReplaceAll(fmt.Sprintf("% x", stolen.SerialNumber.Bytes()), " ", ":")))
	go func() { _ = k.Run(t.Context()) }()
	<-k.creds.Loaded()
	verify := func(cert *x509.Certificate) error {
		return k.creds.AllocatorServer().VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{cert}})
	}
	check(t, verify(other))
	if err := verify(stolen); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("a revoked certificate gave %v", err)
	}
}
