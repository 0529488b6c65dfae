// Package layers checks which package may import which, and that the packages which decide are pure.
package layers

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "berth.dev/berth/"

// trees names folders, each with everything under it.
type trees []string

func (t trees) hold(dir string) bool {
	return slices.ContainsFunc(t, func(root string) bool { return dir == root || strings.HasPrefix(dir, root+"/") })
}

func inCoordinator(names ...string) (all trees) {
	for _, name := range names {
		all = append(all, "coordinator/internal/"+name)
	}
	return all
}

// The coordinator's layers.
var (
	see    = inCoordinator("kubecache", "agents", "observe", "peers")
	decide = inCoordinator("decide")
	act    = inCoordinator("controller")
	serve  = inCoordinator("allocator", "waiting", "frontend", "idempotency", "drain", "dashboard", "teams", "forward", "takeback")
	bridge = inCoordinator("bridge")
)

// file is one Go file, whatever its build tags. Its folder is relative to the module.
type file struct {
	dir  string
	test bool
	*ast.File
}

// brokenImportRule returns the rule that forbids f to import a package of this module, or "".
func brokenImportRule(f file, imported string) string {
	from, to := func(t ...string) bool { return trees(t).hold(f.dir) }, func(t ...string) bool { return trees(t).hold(imported) }
	switch {
	case from("api") && to("agent", "coordinator"):
		return "api imports neither agent nor coordinator"
	case from("api") && !from("api/impl") && to("api/impl"):
		return "the public part of api does not import api/impl"
	case to("integration") && !from("integration"):
		return "only integration imports integration"
	case f.test: // a test may put real parts of any layer together
		return ""
	case to("agent/agenttest"):
		return "only tests import agent/agenttest"
	case from("agent") && to("coordinator"), from("coordinator") && to("agent"):
		return "agent and coordinator do not import each other"
	case to(bridge...) && !from(bridge...) && f.dir != "coordinator":
		return "only the coordinator's wiring imports the bridge"
	case to(inCoordinator("forward")...) && f.dir != "coordinator", to(inCoordinator("peers")...) && f.dir != "coordinator" && !from(inCoordinator("forward")...):
		return "forwarding is a layer in front, which only the coordinator's wiring imports"
	case from(bridge...) && to(act...) && !to(inCoordinator("controller/queue", "controller/webhook")...):
		return "the bridge reaches the controllers only through their resources"
	case from(decide...) && !to(decide...) && !to("api"):
		return "decide imports only decide and api"
	case from("coordinator/internal/observe") && to("coordinator/internal/decide/classify"): // whose input it builds
	case from(see...) && to(slices.Concat(decide, act, serve)...):
		return "see imports none of decide, act and serve"
	case from(serve...) && to(act...), from(act...) && to(serve...):
		return "serve and act do not import each other"
	}
	return ""
}

// check returns each violation in a module's files, and the folders that have any Go file.
func check(source fs.FS) (violations, dirs []string, err error) {
	positions := token.NewFileSet()
	report := func(at ast.Node, what, rule string) {
		violations = append(violations, fmt.Sprintf("%s: %s: %s", positions.Position(at.Pos()), what, rule))
	}
	err = fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.ContainsAny(entry.Name()[:1], "._"): // Go ignores these too
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		text, err := fs.ReadFile(source, name)
		if err != nil {
			return err
		}
		f := file{dir: path.Dir(name), test: strings.HasSuffix(name, "_test.go")}
		mustBePure, mode := pure.hold(f.dir) && !f.test, parser.ImportsOnly
		if mustBePure {
			mode = 0
		}
		if f.File, err = parser.ParseFile(positions, name, text, mode); err != nil {
			return err
		}
		dirs = append(dirs, f.dir)
		for _, spec := range f.Imports {
			if imported, ours := strings.CutPrefix(importPath(spec), module); ours {
				if rule := brokenImportRule(f, imported); rule != "" {
					report(spec, "imports "+imported, rule)
				}
			}
		}
		if mustBePure {
			checkPurity(f, report)
		}
		return nil
	})
	return violations, dirs, err
}

func importPath(spec *ast.ImportSpec) string {
	unquoted, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
	return unquoted
}

func TestTheModuleKeepsItsRules(t *testing.T) {
	violations, dirs, err := check(os.DirFS("../.."))
	if err != nil {
		t.Fatal(err)
	}
	for _, v := range violations {
		t.Error(v)
	}
	// A package that is renamed would otherwise leave its rules without a word.
	for _, root := range slices.Concat(see, decide, serve, bridge, pure) {
		if !slices.ContainsFunc(dirs, trees{root}.hold) {
			t.Errorf("the rules name %s, which has no Go file", root)
		}
	}
}
