package nodegame

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing/fstest"

	"berth.dev/berth/integration/internal/tools"
)

// Image is the tag of the game's image. The container's arguments are the flags of game.js.
const Image = "localhost/berth-nodegame:dev"

// libraryLine matches a line of ldd's output that names a file: a library, or the loader.
var libraryLine = regexp.MustCompile(`(?m)^\s*(?:(\S+) => )?(/\S+) \(0x`)

// BuildImage returns the path of an image archive in the tool cache. The image has no base:
// it holds the game, this machine's node, and the libraries that node loads.
func BuildImage(ctx context.Context) (string, error) {
	dir, err := Install(ctx)
	if err != nil {
		return "", err
	}
	lock, err := tools.Lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	archive := dir + ".tar"
	if _, err := os.Stat(archive); err == nil {
		return archive, nil
	}
	root, err := rootFiles(ctx, dir)
	if err != nil {
		return "", err
	}
	layer, err := pack(root)
	if err != nil {
		return "", err
	}
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]},`+
		`"config":{"User":"65532:65532","Env":["LD_LIBRARY_PATH=/libs"],"Entrypoint":["/node","/game/game.js"]}}`,
		runtime.GOARCH, sha256.Sum256(layer))
	image, err := pack(fstest.MapFS{
		"layer.tar":     {Data: layer},
		"config.json":   {Data: config},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, Image)},
	})
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(archive+".new", image, 0o644); err != nil {
		return "", err
	}
	return archive, os.Rename(archive+".new", archive)
}

func rootFiles(ctx context.Context, game string) (fstest.MapFS, error) {
	node, err := tools.Path(ctx, "node")
	if err != nil {
		return nil, err
	}
	libraries, err := tools.Run(exec.CommandContext(ctx, "ldd", node))
	if err != nil {
		return nil, err
	}
	// from maps a path in the image to a file on this machine.
	from := map[string]string{"node": node}
	for _, match := range libraryLine.FindAllStringSubmatch(libraries, -1) {
		if name, path := match[1], match[2]; name == "" {
			from[path[1:]] = path
		} else if filepath.IsAbs(name) {
			from[name[1:]] = path
		} else {
			from["libs/"+name] = path
		}
	}
	err = filepath.WalkDir(game, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			from["game"+strings.TrimPrefix(path, game)] = path
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	root := fstest.MapFS{"etc/nsswitch.conf": {Data: []byte("hosts: files\n"), Mode: 0o644}}
	for name, path := range from {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		root[name] = &fstest.MapFile{Data: data, Mode: 0o755}
	}
	return root, nil
}

func pack(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	if err := w.AddFS(files); err != nil {
		return nil, err
	}
	err := w.Close()
	return out.Bytes(), err
}
