package soak_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/sim/agentoracle"
	"github.com/lastcall-init/lastcall/internal/sim/devops"
)

// describe tells the oracle what the simulators saw, and what lastcall said.
func (j agentJudge) describe() *agentoracle.Run {
	const never = agentoracle.Never
	switches := j.Agent.Switches
	run := &agentoracle.Run{
		Service: agentoracle.Service{
			IgnoresDisable: switches.IgnoresDisable, HidesAssigned: switches.HidesAssignedRequest, HidesCompleted: switches.HidesLastCompleted,
			SecondAssignment: switches.SecondAssignment || j.Agent.Update != nil, // after an update, run.sh starts another listener
		},
		JobLimit: j.jobLimit(), OneShot: j.hasOneShotListeners(), NoCredential: j.hasNoCredential(),
		Reaction: reaction + j.stall, Recovery: j.recovery(), Outage: agentoracle.Outage{From: never, To: never},
		RejectedAt: j.struckAt(expiredToken), UnansweredAt: j.struckAt(throttled, serverError, hang, lostAnswer, slowAnswers),
		CrashedAt: j.struckAt(crashedMain), DeletedAt: j.since(j.removedByScriptAt()), EnabledAt: j.struckAt(enabledAgain), DisabledAgainAt: never,
		ToldAt: j.since(j.toldAt()), CutOff: j.since(j.outOfTimeAt()), StoppedAt: j.since(j.stoppedAt), LeftAt: j.since(j.exitAt) - j.timeAfterDrain(),
		Failed: j.code == 70 || j.code == 75, Losses: namedLosses(j.pod.LastLine()), InPool: j.isLeftInPool(),
	}
	if from := j.struckAt(outage, longOutage); from != never {
		run.Outage = agentoracle.Outage{From: from, To: j.since(j.faultBy) + j.Agent.Downtime, HitsLastcall: true, HitsListener: true}
		if j.Agent.Lasting {
			run.Outage.To = never
		}
	}
	run.CrashedAt = min(run.CrashedAt, j.since(j.updateFailedAt()))
	if j.hadNoTimeToAsk() {
		run.UnansweredAt = min(run.UnansweredAt, run.CutOff)
	}
	if at := slices.IndexFunc(j.calls, func(call devops.Call) bool { return isDisable(call) && call.At.After(j.faultAt) }); at >= 0 {
		run.DisabledAgainAt = j.since(j.calls[at].At)
	}
	counted := countedResults(j.log)
	for _, job := range j.jobs {
		run.Jobs = append(run.Jobs, j.describeJob(job, counted))
	}
	return run
}

func (j agentJudge) describeJob(job job, counted map[string][]agentoracle.Result) agentoracle.Job {
	described := agentoracle.Job{
		Name: job.Name, Assigned: j.since(job.Assigned), Announced: j.since(job.Announced), Started: j.since(job.Started), Exited: j.since(job.Exited),
		Recorded: j.since(job.Finished), Shown: j.since(j.shownAt(job)), Delivery: job.spec.DeliveryDelay,
		Result: oracleResult(string(job.Result)), Mishap: j.mishap(job), Counted: counted[job.Name],
		DeletedWithAgent: job.Lost == deletedAgent && j.removedByScriptAt().IsZero(),
	}
	if job.ranToItsEnd() {
		described.Outcome = oracleResult(string(job.Outcome))
		described.KilledAfterItsEnd = j.struck(crashedWorker) && happenedBy(job.Started, j.faultBy) && job.Exited.After(j.faultAt)
	}
	// The log has no line for a job that lastcall saw no worker of, and no name for one whose own line it had not read.
	switch unnamed := counted["unnamed job"]; {
	case job.Announced.IsZero():
		described.Counted = nil
	case len(described.Counted) > 0:
	case len(unnamed) > 0:
		described.Counted, counted["unnamed job"] = unnamed[:1], unnamed[1:]
	case !job.ranToItsEnd() || j.struck(crashedMain):
		described.Counted = []agentoracle.Result{""}
	}
	return described
}

func (j agentJudge) since(at time.Time) time.Duration {
	if at.IsZero() {
		return agentoracle.Never
	}
	return at.Sub(j.execAt)
}

func (j agentJudge) struckAt(faults ...fault) time.Duration {
	if !j.struck(faults...) {
		return agentoracle.Never
	}
	return j.since(j.faultAt)
}

// cutOff follows the documented formula: once a job has run during the stop, 14 s are kept back, or all but a quarter of a second.
func (j agentJudge) cutOff() time.Time {
	cutOff, early := j.run.cutOff(), j.signalAt.Add(max(j.Grace-14*time.Second, 250*ms))
	for _, job := range j.jobsThat(func(job job) bool { return !job.Announced.IsZero() }) {
		// lastcall learns of a job's start a moment before the simulator records it, and of its end some time after.
		if job.Exited.IsZero() || j.soonAfter(job.Exited).After(j.signalAt) {
			cutOff = earliest(cutOff, latest(early, job.Announced.Add(-50*ms-j.stall)))
		}
	}
	return cutOff
}

func (j agentJudge) outOfTime(at time.Time) bool { return happenedBy(j.outOfTimeAt(), at) }

func (j agentJudge) outOfTimeAt() time.Time {
	if j.Grace == 0 || j.signalAt.IsZero() {
		return j.cancelAt
	}
	return earliest(j.cancelAt, j.cutOff())
}

// toldAt is the latest that lastcall can have had a reason to leave. It is zero if no listener ran.
func (j agentJudge) toldAt() time.Time {
	if j.listenedAt.IsZero() {
		return time.Time{}
	}
	told := earliest(j.closedAt(), j.removedByScriptAt())
	if j.Idle > 0 {
		lastWork := j.listenedAt
		for _, job := range j.jobs {
			lastWork = latest(lastWork, job.Assigned, job.Announced, job.Exited)
		}
		told = earliest(told, lastWork.Add(j.Idle))
	}
	if j.struck(crashedMain) && j.Workload == guardedAgent {
		told = earliest(j.closedAt(), latest(j.faultBy, j.lastWorkerExit(j.exitAt)).Add(time.Minute)) // the script may start another
	} else if j.struck(crashedMain) {
		told = earliest(told, j.faultBy)
	}
	if told.IsZero() {
		return told
	}
	listenedAt := j.listenedAt
	if len(j.jobs) > 0 { // a job that waits is assigned before the call that opens the session is answered
		listenedAt = earliest(listenedAt, j.jobs[0].Assigned.Add(-time.Microsecond))
	}
	return latest(told, listenedAt)
}

// recovery is short for a prompt listener, and for faults that pass.
func (j agentJudge) recovery() time.Duration {
	if j.Agent.Lasting || j.Agent.Quirks.Pace > 0 {
		return 140 * time.Second
	}
	return 40 * time.Second // the longest Retry-After, and a pause
}

// timeAfterDrain is how long the stop and the clean-up may take.
func (j agentJudge) timeAfterDrain() time.Duration {
	allowed := lingerLimit - reaction
	if j.Agent.Update != nil || j.Agent.Quirks.Pace > 0 || j.Workload == guardedAgent || j.Fault == blockedStdout {
		allowed += relaunch
	}
	if j.isTroubled() {
		allowed += removalEffort
	}
	// Only a script whose removal keeps failing does not end by itself.
	if j.Workload == guardedAgent && (j.isTroubled() || j.Fault == fullDisk) {
		allowed += scriptsTime
	} else if j.Agent.Script == usualScript && slices.ContainsFunc(j.pool.Calls(devops.AgentProgram, devops.DeleteAgent), isRefusedDelete) {
		allowed += 30 * time.Second // its pause before the next try, which looks like any other closing step
	}
	return allowed
}

// removedByScriptAt leaves out a removal that follows a signal from lastcall.
func (j agentJudge) removedByScriptAt() time.Time {
	if endedByItself := j.Agent.Script == retiringScript || j.hasOneShotListeners() || j.struck(crashedMain); !endedByItself {
		return time.Time{}
	}
	return j.firstAnswer(devops.AgentProgram, devops.DeleteAgent)
}

// shownAt is when the service first told lastcall of the job while it was unfinished.
func (j agentJudge) shownAt(job job) time.Time {
	for _, call := range j.calls {
		showsJobs := isRefusedDelete(call) || call.Kind == devops.GetAgent && succeeded(call) && !j.Agent.Switches.HidesAssignedRequest
		if showsJobs && !call.Faulted && call.At.After(job.Assigned) && !happenedBy(job.Finished, call.Answered) {
			return call.Answered
		}
	}
	return time.Time{}
}

func (j agentJudge) mishap(job job) agentoracle.Mishap {
	announced := j.announced()
	followsAJob := len(announced) > 0 && announced[0].Assigned.Before(job.Assigned)
	switch {
	case job.ranToItsEnd():
	case job.wasWithdrawn():
		return agentoracle.Withdrawn
	case j.hadItsWorkerKilled(job):
		return agentoracle.WorkerKilled
	case job.Started.IsZero() && j.struck(crashedMain), job.Announced.IsZero() && !j.updateFailedAt().IsZero():
		return agentoracle.ListenerDied
	case job.spec.WorkerCannotStart && !job.Announced.IsZero():
		return agentoracle.WorkerCannotStart
	case job.Announced.IsZero() && followsAJob && j.hasOneShotListeners() && j.Agent.Switches.NoRedelivery:
		return agentoracle.NotOfferedAgain
	case job.Lost == deletedAgent && !j.removedByScriptAt().IsZero():
		return agentoracle.AgentDeleted
	}
	return ""
}

// updateFailedAt is when a script's listener left for its update in an outage, before anything had asked it to leave.
// It cannot end its session then, so it exits with an error, after which run.sh starts no other.
func (j agentJudge) updateFailedAt() time.Time {
	sessions := j.pool.Calls(devops.AgentProgram, devops.OpenSession, devops.CloseSession)
	if j.Workload != guardedAgent || j.Agent.Update == nil || len(sessions) == 0 {
		return time.Time{}
	}
	last := sessions[len(sessions)-1]
	wasAsked := happenedBy(j.closedAt(), last.At) || !j.lastCall(last.At, isDisable).At.IsZero()
	if last.Kind != devops.CloseSession || !last.Faulted || wasAsked {
		return time.Time{}
	}
	return last.At
}

func (j agentJudge) hadItsWorkerKilled(job job) bool {
	// A worker can be killed before it has told the harness that it exists.
	diedThen := job.Started.IsZero() || job.Exited.After(j.faultAt) && happenedBy(job.Exited, j.soonAfter(j.faultBy))
	return j.struck(crashedWorker) && happenedBy(job.Announced, j.faultBy) && job.Ended.IsZero() && diedThen
}

// hadNoTimeToAsk reports a run whose last worker went too shortly before the deadline for a call to the service.
func (j agentJudge) hadNoTimeToAsk() bool {
	if j.Grace == 0 || j.signalAt.IsZero() {
		return false
	}
	free, deadline := latest(j.cutOff(), j.lastWorkerExit(j.exitAt.Add(time.Minute))), j.signalAt.Add(j.Grace)
	return j.outOfTime(j.exitAt) && j.soonAfter(free).After(deadline.Add(-deadline.Sub(j.cutOff())/4))
}

// isLeftInPool leaves out an earlier pod's record, which becomes this one's when it is replaced; under a script, when that is saved too.
func (j agentJudge) isLeftInPool() bool {
	unsaved := j.Workload == guardedAgent && j.Fault == fullDisk && j.listenedAt.IsZero()
	isEarlierPods := j.Agent.Replaces && (j.timeOf(preparing).IsZero() || unsaved)
	return len(j.pool.Agents()) > 0 && !j.killed && !isEarlierPods
}

var (
	lossWords = regexp.MustCompile(`(?:"([^"]*)"|a job) (` + strings.Join([]string{
		string(outcome.Cancelled), string(outcome.Abandoned), string(outcome.NeverStarted), string(outcome.MayBeAssigned),
	}, "|") + `)`)
	resultLine = regexp.MustCompile(`job "([^"]*)" (?:ended after [^:]*: (\w+)|was (cancelled) before)`)
)

func namedLosses(lastLine string) (losses []outcome.Loss) {
	for _, words := range lossWords.FindAllStringSubmatch(lastLine, -1) {
		losses = append(losses, outcome.Loss{Job: words[1], Fate: outcome.Fate(words[2])})
	}
	return losses
}

func countedResults(log string) map[string][]agentoracle.Result {
	counted := map[string][]agentoracle.Result{}
	for _, words := range resultLine.FindAllStringSubmatch(log, -1) {
		counted[words[1]] = append(counted[words[1]], oracleResult(cmp.Or(words[2], words[3])))
	}
	return counted
}

func oracleResult(word string) agentoracle.Result {
	return map[string]agentoracle.Result{
		"succeeded": agentoracle.Succeeded, "failed": agentoracle.Failed, "abandoned": agentoracle.Abandoned,
		"cancelled": agentoracle.Cancelled, "canceled": agentoracle.Cancelled,
	}[strings.ToLower(word)]
}
