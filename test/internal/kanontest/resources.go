package kanontest

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// CPUTime is the processor time that a process has used so far, or 0 without Linux's /proc.
func CPUTime(pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	// The fields after the program's name include the ticks in user and in kernel mode.
	const tick = 10 * time.Millisecond
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	user, _ := strconv.Atoi(fields[11])
	kernel, _ := strconv.Atoi(fields[12])
	return time.Duration(user+kernel) * tick
}

// MemoryMB returns how much of the process is resident now, and the most that has been.
// It skips the test without Linux's /proc.
func (p *Process) MemoryMB(t testing.TB) (resident, peak float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	if err != nil {
		t.Skip(err)
	}
	megabytes := func(field string) float64 {
		kibibytes, _ := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))
		return float64(kibibytes) * 1024 / 1e6
	}
	return megabytes("VmRSS"), megabytes("VmHWM")
}
