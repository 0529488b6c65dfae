package reasons

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualExplainsEachReason(t *testing.T) {
	manual, err := os.ReadFile("../../docs/reasons.md")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("*.go")
	seen := map[string]bool{}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
			if word := match[1]; seen[word] {
				t.Errorf("%s is declared twice", word)
			} else if seen[word] = true; !strings.Contains(string(manual), "`"+word+"`") {
				t.Errorf("docs/reasons.md does not explain %s", word)
			}
		}
	}
	if !seen[string(Crashed)] {
		t.Error("the declarations were not found")
	}
}
