package agent_test

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall-init/lastcall/e2e/internal/agenttest"
	"github.com/lastcall-init/lastcall/e2e/internal/harness"
	"github.com/lastcall-init/lastcall/internal/azdo/pool"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sim/agent"
	"github.com/lastcall-init/lastcall/internal/sim/devops"
)

// These tests cover ordinary set-ups that must be safe with no option added.

func TestTheAgentsUserGetsItsConfigFolder(t *testing.T) {
	const check = `test -O "$HOME/.config" -a -w "$HOME/.config"`
	homeOf := func(r *rig) string {
		home := harness.TempDir(r.t)
		harness.Must(r.t, os.Chmod(home, 0o777))
		return home
	}
	t.Parallel()
	t.Run("its own", func(t *testing.T) {
		inBothModes(t, func(t *testing.T, start starter) {
			r := plain(t)
			start(r.env("HOME=" + homeOf(r))).RunScript(check)
		})
	})
	t.Run("that a script chooses", func(t *testing.T) {
		r := plain(t)
		r.guard(shebang + "export HOME=" + homeOf(r) + "\n" + configure + "./run.sh").RunScript(check)
	})
	t.Run("that root has made, under --user", func(t *testing.T) {
		if os.Getuid() != 0 {
			t.Skip("--user needs root")
		}
		r := plain(t)
		home := homeOf(r)
		harness.Must(t, os.Mkdir(home+"/.config", 0o755))
		r.env("HOME="+home).start("--user", "54321").RunScript(check)
	})
}

func TestABusyAgentOfTheSameNameIsNeverReplaced(t *testing.T) {
	inBothModes(t, func(t *testing.T, start starter) {
		old := plain(t).start()
		job := old.busy()
		next := old.nextPod()
		start(next).pod.WaitOutput("is running a job")
		old.pod.Signal(syscall.SIGTERM)
		old.wantWaiting(job)
		job.Release()
		old.WantResult(job, devops.Succeeded)
		old.pod.WantExit(0)
		next.RunScript("true")
	})
}

func TestAnIdleAgentOfTheSameNameCannotDeleteItsSuccessor(t *testing.T) {
	r := plain(t)
	oldID := r.Seed(devops.Agent{Name: agenttest.Name, Online: true})[0]
	r.ready()
	if now, _ := r.Agent(agenttest.Name); now.ID == oldID {
		t.Error("both pods have one id")
	}
}

func TestA404WithoutProofIsNoDeletion(t *testing.T) {
	each(t, map[string]string{"of the agent": devops.KeyAgentNotFound, "of the pool": "TaskAgentPoolNotFoundException"}, func(t *testing.T, typeKey string) {
		r := plain(t).ready()
		job := r.hold(devops.BeforeDelivery)
		r.HidePools(typeKey)
		r.pod.Signal(syscall.SIGTERM)
		r.pod.WaitOutput("does not show the agent's pool")
		r.wantWaiting(job)
		job.Release()
		r.WantResult(job, devops.Succeeded)
		r.pod.WantExit(0)
		r.wantNote(outcome.RegistrationLeft)
	})
}

func TestAPermanentAgentKilledInItsDrainIsEnabledByARunFromTheImage(t *testing.T) {
	r := newRig(t, agenttest.Options{Service: devops.Options{Lease: 3 * moment}})
	r.registerByHand()
	r.Edit(agenttest.Name, func(a *devops.Agent) { a.UserCapabilities = map[string]string{"gpu": "yes"} })
	r.guard(shebang + "./run.sh").busy()
	r.pod.Signal(syscall.SIGTERM)
	r.AwaitDisabled()
	r.killPod()
	harness.Must(t, os.Remove(r.Dir+"/.lastcall-disabled"))

	r.guard(shebang + "./run.sh").RunScript("true")
	r.pod.Signal(syscall.SIGTERM)
	r.pod.WantExit(0) // the job that the kill cost is not this run's loss
	if a, _ := r.Agent(agenttest.Name); a.Disabled || a.UserCapabilities["gpu"] != "yes" || a.UserCapabilities[pool.DisabledCapability] != "" {
		t.Errorf("left as %+v", a)
	}
}

// killPod kills lastcall and all that it has started, and lets the listener's session run out.
func (r *rig) killPod() {
	relatives := r.pod.Relatives()
	r.pod.Signal(syscall.SIGKILL)
	r.pod.WaitExit()
	for _, process := range relatives {
		_ = syscall.Kill(process.Pid, syscall.SIGKILL) // some have gone already
	}
	r.ExpireSessions()
}

func TestARegistrationIsKeptOrRemovedWhateverItsFilesTimeStamps(t *testing.T) {
	r := plain(t).guard(shebang + configure + "touch -d 2001-01-01 .agent\n./run.sh")
	r.pod.WaitReady()
	r.pod.Signal(syscall.SIGTERM)
	r.wantGone(0)
}

func TestAnIdleStopIsCleanUnderAScriptThatSkipsCertificateChecks(t *testing.T) {
	r := newRig(t, agenttest.Options{TLS: true})
	r.guard(shebang+strings.TrimSpace(configure)+" --sslskipcertvalidation\n./run.sh", "--grace", "30s").pod.WaitReady()
	r.pod.Signal(syscall.SIGTERM)
	r.wantGone(0)
}

func TestASuccessfulOneShotRunPrintsNothingLikeAnError(t *testing.T) {
	inBothModes(t, func(t *testing.T, start starter) {
		r := start(withQuirks(t, agent.Quirks{StopDelay: moment / 2}), "--once", "--grace", "1h")
		r.finish(r.busy())
		output := regexp.MustCompile(`(?m)^.*(token's file|0 failed).*$`).ReplaceAllString(r.pod.Output(), "")
		if found := regexp.MustCompile(`(?im)^.*(error|fail|terminated|no agent found).*$`).FindAllString(output, -1); found != nil {
			t.Errorf("it printed %q", found)
		}
	})
}

func TestJobsWhoseOutputGoesElsewhereHaveTheServicesResults(t *testing.T) {
	r := plain(t).guard(shebang+configure+"./run.sh >log 2>&1", "--max-jobs", "3")
	for range 3 {
		job := r.busy()
		job.Release()
		r.WantResult(job, devops.Succeeded)
		r.pod.Eventually("its end", func() bool { return r.pod.Exited() || strings.Count(r.pod.Stderr(), "ended after") == len(r.Jobs()) })
	}
	r.wantGone(0)
	harness.WantContains(t, r.pod.LastLine(), "3 succeeded, 0 failed)")
}
