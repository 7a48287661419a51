package agent_test

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sim/agent"
	"github.com/lastcall-init/lastcall/internal/sim/devops"
)

// These tests cover a script that goes on to its config.sh while the drain is still talking to the service.

func TestAScriptsRemovalDoesNotCrossLastcallsOnASlowService(t *testing.T) {
	each(t, map[string]devops.Kind{"a slow read": devops.GetAgent, "a slow delete": devops.DeleteAgent, "a slow disable": devops.PatchAgent}, func(t *testing.T, slow devops.Kind) {
		r := plain(t).guard(agent.StartScript(), "--once")
		r.pod.WaitReady()
		r.Inject(devops.Fault{Kind: slow, From: devops.Supervisor, Delay: 2 * time.Second})
		r.finish(r.busy())
		if own, scripts := r.Calls(devops.Supervisor, devops.DeleteAgent), r.Calls(devops.AgentProgram, devops.DeleteAgent); len(own) != 1 || len(scripts) != 0 {
			t.Errorf("lastcall deleted the agent %d time(s), and the script %d", len(own), len(scripts))
		}
	})
}

func TestAScriptRemovesItsAgentIfLastcallCannot(t *testing.T) {
	each(t, map[string]devops.Fault{
		"its token is rejected": {From: devops.Supervisor, Status: http.StatusUnauthorized},
		"only its deletes fail": {From: devops.Supervisor, Kind: devops.DeleteAgent, Status: http.StatusInternalServerError},
	}, func(t *testing.T, fault devops.Fault) {
		r := plain(t).guard(agent.StartScript(), "--once", "--grace", "40")
		job := r.busy()
		r.AwaitCalls(devops.PatchAgent, 1)
		r.Inject(fault)
		r.pod.Signal(syscall.SIGTERM)
		r.finish(job)
		if calls := r.Calls(devops.AgentProgram, devops.DeleteAgent); len(calls) != 1 {
			t.Errorf("the script deleted the agent %d time(s)", len(calls))
		}
	})
}

func TestALoopRegistersNoNewAgentWhileASlowDrainEnds(t *testing.T) {
	r := plain(t).guard("#!/bin/bash\nset -eu\nwhile true; do\n" + configure + "./run.sh --once\n" + remove + "\ndone")
	first := r.busy()
	r.AwaitCalls(devops.PatchAgent, 1)
	r.Inject(devops.Fault{From: devops.Supervisor, Kind: devops.DeleteAgent, Hang: true, Times: 4})
	r.Queue(devops.JobSpec{Duration: moment})
	first.Release()
	r.pod.WantEnd(0, outcome.JobLimit)
	if second := r.Jobs()[1]; !second.Assigned.IsZero() {
		t.Errorf("a second job was assigned: %+v", second)
	}
}

func TestAScriptIsNotKeptWaitingWhileASecondJobNeedsAListener(t *testing.T) {
	r := withSwitches(t, devops.Switches{IgnoresDisable: true, SecondAssignment: true})
	r.guard("#!/bin/bash\n" + configure + "./run.sh --once\n" + remove + " || ./run.sh --once")
	first := r.busy()
	second := r.Queue(devops.JobSpec{})
	first.Release()
	r.finish(second)
	if calls := r.Calls(devops.AgentProgram, devops.DeleteAgent); len(calls) != 1 {
		t.Errorf("the script tried to delete the agent %d time(s)", len(calls))
	}
}
