package kanontest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// patience is how long a process gets to start or stop on a busy machine.
const patience = 3 * time.Minute

// Process is a background program that ends with its test.
type Process struct {
	Cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs cmd in the background. The end of its output is shown if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, logPath: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	endWithParent(cmd)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("output of %s (pid %d):\n%s", filepath.Base(cmd.Path), cmd.Process.Pid, output[max(0, len(output)-4000):])
		}
	})
	return p
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	output, _ := os.ReadFile(p.logPath)
	return string(output)
}

// Await polls until ready is true, and fails the test if the process ends first.
func (p *Process) Await(t testing.TB, ready func() bool) {
	t.Helper()
	for deadline := time.After(patience); !ready(); {
		select {
		case <-p.exited:
			t.Fatalf("%s ended early: %v", p.Cmd.Path, p.Cmd.ProcessState)
		case <-deadline:
			t.Fatalf("%s is not ready after %v", p.Cmd.Path, patience)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Kill ends the process with SIGKILL, if it still runs, and waits for that.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Stop sends SIGTERM and returns the exit status.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	if err := p.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("%s still runs %v after SIGTERM", p.Cmd.Path, patience)
	}
	return p.Cmd.ProcessState.ExitCode()
}
