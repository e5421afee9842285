package kanontest

import (
	"os/exec"
	"syscall"
)

// endWithParent keeps a test that times out from leaving servers behind.
func endWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
