package tools

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const script = "#!/bin/sh\necho v2\n"

// maker stands in for a release site. It counts downloads of the file.
func maker(t *testing.T, name, content, sums string) (tool, *atomic.Int32) {
	downloads := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/sums" {
			fmt.Fprint(w, sums)
			return
		}
		downloads.Add(1)
		fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	return tool{release: release{server.URL + "/" + name, server.URL + "/sums"}}, downloads
}

func writeWidget(t *testing.T) (dir string) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "widget"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	dir := writeWidget(t)
	archive, err := Run(exec.Command("tar", "-cz", "-C", filepath.Dir(dir), filepath.Base(dir)))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"widget.amd64": script, "widget.tar.gz": archive} {
		widget, downloads := maker(t, name, content, fmt.Sprintf("00  other\r\n%x *%s\r\n", sha256.Sum256([]byte(content)), name))
		cache := t.TempDir()
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				path, err := widget.get(t.Context(), cache, "widget")
				if data, _ := os.ReadFile(path); string(data) != script {
					t.Errorf("%s: got %q, %v", name, data, err)
				}
			})
		}
		callers.Wait()
		if n := downloads.Load(); n != 1 {
			t.Errorf("%s was downloaded %d times", name, n)
		}
	}
}

func TestUnverifiedDownloadIsRefused(t *testing.T) {
	for sums, want := range map[string]string{strings.Repeat("0", 64): "but its maker lists", "<html>": "no SHA-256 checksum"} {
		widget, _ := maker(t, "widget", script, sums)
		cache := t.TempDir()
		if _, err := widget.get(t.Context(), cache, "widget"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if _, err := os.Stat(filepath.Join(cache, "tools", widget.release.key())); err == nil {
			t.Error("the download stayed in the cache")
		}
	}
}

func TestPathCountsOnlyIfTheVersionSuits(t *testing.T) {
	t.Setenv("PATH", writeWidget(t))
	for accept, want := range map[string]bool{"^v2": true, "^v3": false} {
		if path := (tool{accept: accept}).onSystem(t.Context(), "widget"); (path != "") != want {
			t.Errorf("accepting %s: got %q", accept, path)
		}
	}
}
