package controlplane

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"berth.dev/berth/integration/internal/tools"
)

func listSecrets(ctx context.Context, config *rest.Config) (int, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/api/v1/secrets", nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestEnforcesRBACAndPauses(t *testing.T) {
	cp := New(t, Options{})
	stranger := rest.CopyConfig(cp.Config)
	stranger.Impersonate.UserName = "stranger"
	if code, err := listSecrets(t.Context(), stranger); code != http.StatusForbidden {
		t.Errorf("a user with no role got %d, %v", code, err)
	}
	if err := cp.Pause(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if code, err := listSecrets(ctx, cp.Config); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while paused: %d, %v", code, err)
	}
	if err := cp.Resume(); err != nil {
		t.Fatal(err)
	}
	if code, err := listSecrets(t.Context(), cp.Config); code != http.StatusOK {
		t.Errorf("after Resume: %d, %v", code, err)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	tools.Require(t, "etcd")
	tools.Require(t, "kube-apiserver")
	_, err := Start(t.Context(), Options{APIServerArgs: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Fatalf("got %v", err)
	}
}
