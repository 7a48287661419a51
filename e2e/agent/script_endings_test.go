package agent_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/lastcall-init/lastcall/e2e/internal/agenttest"
	"github.com/lastcall-init/lastcall/e2e/internal/harness"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sim/agent"
	"github.com/lastcall-init/lastcall/internal/sim/devops"
)

// These tests cover a listener or a job that something other than lastcall ends.

func TestAScriptThatStopsItsIdleListenerAndRemovesTheAgentExits0(t *testing.T) {
	each(t, map[string]syscall.Signal{"with SIGINT": syscall.SIGINT, "with SIGTERM": syscall.SIGTERM}, func(t *testing.T, signal syscall.Signal) {
		r := plain(t).guard("#!/bin/bash\n" + configure + "./run.sh\nsleep 1\n" + remove + "\nexit 0")
		r.pod.WaitReady()
		r.signalListener(signal)
		r.pod.WantEnd(0, outcome.Completed)
	})
}

func TestAScriptsRemovalAndExit0DoNotHideACrash(t *testing.T) {
	each(t, map[string]func(*rig){
		"an abort":               func(r *rig) { r.signalListener(agent.CrashSignal) },
		"an out-of-memory kill":  func(r *rig) { r.signalListener(syscall.SIGKILL) },
		"an error that is fatal": func(r *rig) { r.Outage(devops.Fault{Kind: devops.GetMessage, Status: http.StatusForbidden}) },
	}, func(t *testing.T, crash func(*rig)) {
		r := plain(t).guard("#!/bin/bash\n" + configure + "./run.sh --once\nsleep 1\n" + remove + "\nexit 0")
		r.pod.WaitReady()
		crash(r)
		r.pod.WantEnd(70, outcome.WorkloadCrashed)
	})
}

func (r *rig) signalListener(signal syscall.Signal) {
	r.t.Helper()
	harness.Must(r.t, syscall.Kill(r.pod.Find("Agent.Listener run").Pid, signal))
}

func TestAJobThatSomeoneElsesSIGINTCancelsIsLost(t *testing.T) {
	inBothModes(t, func(t *testing.T, start starter) {
		r := start(plain(t), "--once")
		job := r.busy()
		r.signalListener(syscall.SIGINT)
		r.WantResult(job, devops.Canceled)
		r.pod.WantEnd(75, outcome.JobCancelled)
	})
}

func TestAJobWhoseAgentIsDeletedDuringItsCancellationIsAbandoned(t *testing.T) {
	each(t, map[string]starter{
		"managed": (*rig).start,
		"guard":   func(r *rig, options ...string) *rig { return r.guard(shebang+configure+"./run.sh", options...) },
	}, func(t *testing.T, start starter) {
		r := withSwitches(t, devops.Switches{DeleteIgnoresJob: true})
		start(r, "--service-check", "0")
		job := r.Queue(devops.JobSpec{Name: "build", Hold: devops.InSteps, CancelDelay: 3 * moment})
		r.AwaitGate(job, devops.InSteps)
		r.pod.Signal(syscall.SIGQUIT)
		r.pod.WaitOutput("Exiting...")
		r.Remove(agenttest.Name)
		r.pod.WantEnd(75, outcome.JobLost)
		r.wantLost(outcome.Abandoned)
	})
}

func TestAJobWhoseScriptRemovedTheAgentBeforeTheCutOffIsAbandoned(t *testing.T) {
	r := withSwitches(t, devops.Switches{DeleteIgnoresJob: true, DeletedAgent: devops.FarewellUnauthorized})
	r.guard("#!/bin/bash\n"+configure+"(until [ -e now ]; do sleep 0.1; done; "+remove+"; echo it is removed) &\n./run.sh", "--service-check", "0")
	job := r.Queue(devops.JobSpec{Name: "build", Hold: devops.InSteps, CancelDelay: 3 * moment})
	r.AwaitGate(job, devops.InSteps)
	r.pod.Signal(syscall.SIGTERM)
	r.AwaitCalls(devops.PatchAgent, 1)
	harness.WriteFile(t, r.Dir+"/now", "", 0o644)
	r.pod.WaitOutput("it is removed")
	r.pod.Signal(syscall.SIGQUIT)
	r.pod.WantEnd(75, outcome.JobLost)
	r.wantLost(outcome.Abandoned)
}

func TestMaxJobsLetsAScriptLoopOverOneShotListeners(t *testing.T) {
	const loop = "#!/bin/bash\nwhile true; do\n" + configure + "./run.sh --once\n" + remove + "\ndone"
	each(t, map[string]string{"up to a limit": "3", "with no limit": "0"}, func(t *testing.T, limit string) {
		r := plain(t).guard(loop, "--max-jobs", limit)
		for range 3 {
			r.RunScript("true")
		}
		if limit == "0" {
			r.pod.Signal(syscall.SIGTERM)
		}
		r.wantGone(0)
	})
}

func TestAScriptThatLoopsCannotOutrunTheDrain(t *testing.T) {
	type start struct {
		unset   string
		command []string
	}
	each(t, map[string]start{
		"with a credential": {"UNUSED=", []string{"./start.sh"}},
		"with none":         {"AZP_TOKEN_FILE=", []string{"./start.sh"}},
		"behind a wrapper":  {"AZP_TOKEN_FILE=", wrappersThatStay()["sh -c"]},
	}, func(t *testing.T, c start) {
		r := plain(t).env(c.unset, harness.Speedup(speed))
		script := "#!/bin/bash\nAZP_TOKEN_FILE=" + r.TokenFile + "\ntrap '" + remove + "' EXIT\nwhile true; do\n" + configure + "./run.sh --once\n" + remove + "\ndone"
		harness.WriteFile(t, r.Dir+"/start.sh", script, 0o755)
		r.start(append([]string{"--"}, c.command...)...)
		first := r.busy()
		for range 5 {
			r.Queue(devops.JobSpec{Duration: moment})
		}
		first.Release()
		r.wantGone(0)
		jobs := r.Jobs()
		for i, job := range jobs {
			if !job.Assigned.IsZero() && (job.Result != devops.Succeeded || i == len(jobs)-1) {
				t.Errorf("job %d was assigned, and its result is %q", i+1, job.Result)
			}
		}
	})
}

func TestARefusalOfTheScriptsRemovalShowsASecondJob(t *testing.T) {
	r := withSwitches(t, devops.Switches{SecondAssignment: true})
	r.env("AZP_TOKEN_FILE=").guard("#!/bin/bash\nAZP_TOKEN_FILE=" + r.TokenFile + "\n" + configure + "./run.sh --once\nuntil " + remove + "; do sleep 8; done")
	first := r.busy()
	second := r.Queue(devops.JobSpec{})
	first.Release()
	r.WantResult(second, devops.Succeeded)
	r.pod.WantEnd(0, outcome.JobLimit)
	r.wantNote(outcome.LimitPassed)
}

func TestLinesThatAFilterHoldsBackLoseNoJob(t *testing.T) {
	// cat stands in for a filter such as grep, which writes nothing to a pipe until its input ends.
	r := plain(t).guard("#!/bin/bash\n"+configure+"./run.sh 2>&1 | { cat >held; cat held; }", "--max-jobs", "1")
	r.finish(r.busy())
	harness.WantContains(t, r.pod.LastLine(), "1 succeeded, 0 failed)")
}

func TestAnAgentThatAScriptFailedToRemoveBeforeASecondJobIsNamed(t *testing.T) {
	r := withSwitches(t, devops.Switches{SecondAssignment: true})
	r.env("AZP_TOKEN_FILE=").guard("#!/bin/bash\nAZP_TOKEN_FILE="+r.TokenFile+"\ntrap '"+remove+"' EXIT\n"+configure+"./run.sh & wait $!", "--once")
	first := r.busy()
	second := r.Queue(devops.JobSpec{})
	first.Release()
	r.WantResult(second, devops.Succeeded)
	r.pod.WantEnd(0, outcome.JobLimit)
	r.wantNote(outcome.RegistrationLeft)
}
