//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
)

var operatorScreenshots = flag.String("screenshots", "", "a folder in which TestOperatorDashboard saves a picture of each page")

// dashboard runs "berth dashboard", and returns a URL for it. The command listens in the cluster's
// network and the browser runs outside it, so a relay on loopback joins the two.
func (o operator) dashboard() string {
	ctx, cancel := context.WithCancel(o.Ctx)
	cmd := o.command(ctx, "dashboard", "--port", "0", "-o", "json")
	cmd.Stderr = o.T.Output()
	stdout, err := cmd.StdoutPipe()
	o.Must(err)
	o.Must(cmd.Start())
	o.T.Cleanup(func() { cancel(); _ = cmd.Wait() }) // It reports the kill.
	var said struct{ URL string }
	o.Must(json.NewDecoder(stdout).Decode(&said))
	target, err := url.Parse(said.URL)
	o.Must(err)
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: rig.HTTP(o.Cluster.Hub()).Transport,
	})
	o.T.Cleanup(relay.Close)
	return relay.URL
}

// browser opens a tab that can resolve no name.
func (o operator) browser(chromium string) context.Context {
	ctx, cancel := chromedp.NewExecAllocator(o.Ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.NoSandbox, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	o.T.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	o.T.Cleanup(cancel)
	return ctx
}

func TestOperatorDashboard(t *testing.T) {
	chromium := tools.Require(t, "chromium")
	o := newOperator(t, rig.Shared)
	o.CreateSet("arena", 2)
	address := o.dashboard()
	tab := o.browser(chromium)
	until := func(format string, args ...any) {
		t.Helper()
		expression := fmt.Sprintf(format, args...)
		o.Eventually(expression, func(context.Context) error {
			if ok, _ := chromedp.Run(tab, chromedp.Evaluate[bool]("Boolean("+expression+")")); ok {
				return nil
			}
			text, err := chromedp.Run(tab, chromedp.Evaluate[string]("document.body.innerText"))
			return errors.Join(err, fmt.Errorf("the page says:\n%.2000s", text))
		})
	}
	sees := func(selector, text string) {
		t.Helper()
		until(`[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))`, selector, text)
	}
	stat := func(name string, value int) {
		t.Helper()
		until(`document.querySelector('[data-stat=%q]').textContent === '%d'`, name, value)
	}
	follow := func(link string) {
		t.Helper()
		until(`!document.querySelector('main a[href=%q]').click()`, link)
	}
	shoot := func(name string) {
		if *operatorScreenshots != "" {
			png, err := chromedp.Run(tab, chromedp.CaptureScreenshot())
			o.Must(err)
			o.Must(os.WriteFile(filepath.Join(*operatorScreenshots, name+".png"), png, 0o644))
		}
	}

	// Other tests change the cluster's totals, so the figures are those of the set's page.
	o.Must(chromedp.Do(tab, chromedp.EmulateViewport(1440, 1000), chromedp.Navigate(address+"/#/sets/"+o.Namespace+"/arena")))
	sees("#pulse", "Live")
	until(`window.notReloaded = true`)
	stat("Ready", 2)
	stat("In use", 0)
	match := o.Allocate("arena")
	stat("In use", 1)
	stat("Ready", 1)
	shoot("set")

	follow("#/nodes/" + match.NodeName)
	until(`[...document.querySelectorAll('[data-tip]')].some(e => e.dataset.tip.includes('%d') && e.dataset.tip.includes(%q))`,
		match.Ports[0].Port, o.Namespace+"/"+match.GameServerName)
	shoot("node")

	follow("#/servers/" + o.Namespace + "/" + match.GameServerName)
	sees("main", "It is in use")
	o.Play("tcp", rig.ReplyAddress(match), "EXIT 3")
	sees("main", "code 3")
	shoot("server")

	until(`location.hash = '#/'`)
	until(`parseInt(document.querySelector('[data-stat="Allocations"]').textContent) > 0`)
	shoot("overview")
	until(`window.notReloaded`)
}
