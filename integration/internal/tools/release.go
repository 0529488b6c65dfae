package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const (
	maxSumsBytes    = 1 << 20
	maxReleaseBytes = 1 << 30
)

// key includes a digest of the address, since not every file's name carries its version.
func (r release) key() string {
	sum := sha256.Sum256([]byte(r.url))
	return fmt.Sprintf("release-%s-%x", path.Base(r.url), sum[:4])
}

// fetch downloads the release, checks it against the maker's list, and only then unpacks it into
// dir. A release that is no archive becomes dir/program.
func (r release) fetch(ctx context.Context, dir, program string) error {
	var list strings.Builder
	if err := download(ctx, &list, r.sums, maxSumsBytes); err != nil {
		return err
	}
	want := checksumFor(list.String(), path.Base(r.url))
	if want == "" {
		return fmt.Errorf("%s has no SHA-256 checksum for %s", r.sums, path.Base(r.url))
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "download")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	hash := sha256.New()
	if err := download(ctx, io.MultiWriter(f, hash), r.url, maxReleaseBytes); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has checksum %s, but its maker lists %s", r.url, got, want)
	}
	if strings.HasSuffix(r.url, ".tar.gz") || strings.HasSuffix(r.url, ".tgz") {
		_, err := Run(exec.CommandContext(ctx, "tar", "--no-same-owner", "-xzf", f.Name(), "-C", dir))
		return err
	}
	if err := f.Chmod(0o755); err != nil {
		return err
	}
	return os.Rename(f.Name(), filepath.Join(dir, program))
}

// checksumFor reads sha256sum's format, or a file that is nothing but one checksum.
func checksumFor(list, file string) string {
	if fields := strings.Fields(list); len(fields) == 1 && len(fields[0]) == 2*sha256.Size {
		return fields[0]
	}
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return fields[0]
		}
	}
	return ""
}

func download(ctx context.Context, w io.Writer, url string, limit int64) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, resp.Status)
	}
	n, err := io.Copy(w, io.LimitReader(resp.Body, limit+1))
	if n > limit {
		return fmt.Errorf("%s is larger than %d bytes", url, limit)
	}
	return err
}
