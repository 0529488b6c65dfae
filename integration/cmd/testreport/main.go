// Command testreport reads the output of "go test -json". It prints each package's result and the
// output of failed tests, and ends with a list of every skipped test. It exits 1 after a failure,
// or after a skip if CI=true.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
)

func main() {
	if !report(os.Stdin, os.Stdout, os.Getenv("CI") == "true") {
		os.Exit(1)
	}
}

func report(in io.Reader, out io.Writer, ci bool) (ok bool) {
	type key struct{ pkg, test string }
	output := map[key]string{} // of tests and packages that have not ended
	var failed, skipped []string
	passed := 0
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		var e struct {
			Action, Package, Test, Output string
			Elapsed                       float64
		}
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			fmt.Fprintln(out, lines.Text())
			continue
		}
		k := key{e.Package, e.Test}
		switch e.Action {
		case "build-output":
			fmt.Fprint(out, e.Output)
		case "output":
			if !strings.HasPrefix(e.Output, "=== ") {
				output[k] += e.Output
			}
		case "pass":
			if e.Test == "" {
				fmt.Fprintf(out, "ok    %s  %.1fs\n", e.Package, e.Elapsed)
			} else {
				passed++
			}
			delete(output, k)
		case "skip":
			if e.Test != "" { // otherwise the package has no tests
				skipped = append(skipped, e.Package+"\n"+output[k])
			}
			delete(output, k)
		case "fail":
			failed = append(failed, e.Package+" "+e.Test)
			for other, text := range output { // a timeout or a crash leaves tests without an end
				if other == k || e.Test == "" && other.pkg == e.Package {
					fmt.Fprint(out, text)
					delete(output, other)
				}
			}
		}
	}
	if err := lines.Err(); err != nil {
		failed = append(failed, "reading the results: "+err.Error())
	}
	if len(skipped) > 0 {
		fmt.Fprintf(out, "\n######## %d TESTS WERE SKIPPED, SO THIS RUN IS INCOMPLETE ########\n%s", len(skipped), strings.Join(skipped, ""))
	}
	for _, name := range failed {
		fmt.Fprintln(out, "FAIL ", name)
	}
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped\n", passed, len(failed), len(skipped))
	return passed > 0 && len(failed) == 0 && (!ci || len(skipped) == 0)
}
