package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const checkout = "../.."

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// manual returns the text of every page, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no pages found: %v", err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(checkout, "README.md")) {
		pages[path] = readPage(t, path)
	}
	return pages
}

func TestREADMEShowsWhatCheckPrints(t *testing.T) {
	shown := regexp.MustCompile("(?s)\\$ kanon (check [^\n]*)\n(.*?)```").FindStringSubmatch(readPage(t, filepath.Join(checkout, "README.md")))
	if shown == nil {
		t.Fatal("the README shows no check")
	}
	t.Chdir(filepath.Join(checkout, "schemas", "examples"))
	var printed strings.Builder
	root := newRootCommand()
	root.SetOut(&printed)
	root.SetArgs(strings.Fields(shown[1]))
	if exit, ok := errors.AsType[*exitError](root.Execute()); !ok || exit.status != statusRefused {
		t.Errorf("the check ended with %v, want a refusal", exit)
	}
	if printed.String() != shown[2] {
		t.Errorf("the README shows:\n%s\nthe check prints:\n%s", shown[2], printed.String())
	}
}

var (
	commandLine = regexp.MustCompile(`(?m)^(?:\$ | *)kanon ([^#<>|&\n]*)`)
	quotedWord  = regexp.MustCompile(` '[^'\n]*'`)
)

// checkCommandLines requires that the commands in text exist and take their flags.
func checkCommandLines(t *testing.T, place, text string) {
	t.Helper()
	text = quotedWord.ReplaceAllString(strings.ReplaceAll(text, "\\\n", ""), " QUOTED")
	for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
		cmd, args, err := newRootCommand().Find(strings.Fields(line[1]))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("%s: %s: %v", place, line[0], err)
		}
	}
}

func TestDocumentedCommandsParse(t *testing.T) {
	for path, text := range manual(t) {
		checkCommandLines(t, path, text)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if !strings.Contains(cmd.Example, cmd.CommandPath()) {
				t.Errorf("%s has no example", cmd.CommandPath())
			}
			checkCommandLines(t, cmd.CommandPath(), cmd.Example)
			visit(cmd)
		}
	}
	visit(newRootCommand())
}
