package soak_test

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/lastcall-init/lastcall/internal/sim/host"
	"github.com/lastcall-init/lastcall/internal/sim/hostoracle"
)

// Package hostoracle holds a run against the five rules. This file gives it the run's history, and adds what only a run
// of the real binary has: the broker's own view, the host's shutdown, and the secrets.

const (
	// freshPoll is how old the empty poll before an idle exit may be.
	freshPoll = 1500 * ms
	// signalToShutdown is how long the host may take to act on a signal.
	signalToShutdown = 100 * ms
	// hostShutdown is how long lastcall may give a host that has been told to stop.
	hostShutdown = 20 * time.Second
)

// keyOrToken matches the key that lastcall makes for the host, and any token signed with it.
var keyOrToken = regexp.MustCompile(`[0-9a-fA-F]{64}|eyJ[\w-]+\.[\w-]+`)

var oracleRules = map[hostoracle.Rule]rule{
	hostoracle.ExitNeedsProof: untruthful, hostoracle.KeepKnownWork: workLost, hostoracle.EndEveryWait: outstayed,
	hostoracle.DoubtIsBusy: doubtTakenForIdle, hostoracle.FreshFactsWin: staleKnowledge,
}

type hostJudge struct {
	*hostWorld
	*verdict
	hostHistory
}

func (w *hostWorld) judge(v *verdict) facts {
	j := hostJudge{w, v, w.readHistory()}
	if j.Has(host.Launched) {
		found := hostoracle.Judge(j.forOracle())
		for _, violation := range found.Violations {
			v.violate(oracleRules[violation.Rule], "%s", violation.Text)
		}
		for _, why := range found.Allowances {
			v.allow(allowance(why))
		}
	}
	j.judgeQueues()
	j.judgeJobLimit()
	j.judgeShutdown()
	j.judgeLastLine()
	f := facts{secrets: keyOrToken.FindAllString(w.log+w.stdout, 1), lastWork: j.stoppedAt, linger: lingerLimit}
	if j.isFrozen() || j.Host.Config.Faults.MissingHandler || !j.Has(host.PortOpened) {
		f.linger += hostShutdown
	}
	f.codes, f.reasons = j.truthfulEndings()
	return f
}

// cutOff follows the documented formula for Functions, which keeps back less than the other modes do.
func (w *hostWorld) cutOff() time.Time {
	return w.signalAt.Add(w.Grace - min(w.Grace/2, 5*time.Second))
}

func (w *hostWorld) outOfTime(at time.Time) bool {
	return happenedBy(w.cancelAt, at) || w.Grace > 0 && !w.signalAt.IsZero() && !at.Before(w.cutOff())
}

func (j hostJudge) forOracle() *hostoracle.Run {
	config := j.Host.Config
	run := &hostoracle.Run{
		IsService: j.MaxJobs == 0 && j.Idle == 0, FunctionTimeout: cmp.Or(j.Host.FunctionTimeout, 30*time.Minute), DrainHarms: j.drainHarms(),
		SignalAt: j.signalAt, Patience: min(30*time.Second, cmp.Or(j.Grace, time.Hour)/2),
		ToldAt: j.toldAt(), StoppedAt: j.stoppedAt, DiedAt: j.diedAt, LastEvent: j.lastEvent(), OutOfTime: j.outOfTime(j.stoppedAt),
		ServeUntil: j.first(host.DrainBegan), IdleWithoutPoll: j.leftIdleWithoutPoll(),
		Frozen: j.isFrozen(), Unfit: j.isUnfit() || j.lostItsWorker() || j.Fault == deafHost || j.Fault == crashedMain && !j.faultAt.IsZero(),
		HidesPolls: j.Fault == noSDKRecords || j.hidesOldJobHost(), HidesProof: j.mayLackProof(), HidesOldJobHost: j.hidesOldJobHost(),
		IsSlowToRead: j.hasSpoiledReads() || j.Fault == httpCallers,
		Slack:        config.LogLag + config.InvokeDelay + j.stall,
		ExitCode:     max(j.code, 0), CutOffReceive: j.Has(host.Stranded) && j.wroteItsLastRecords(), NamesCutOff: strings.Contains(j.pod.LastLine(), "[receive-cut-off]"),
	}
	for _, d := range j.deliveries {
		d.HidesSettlement, d.HidesEnd = j.mayLackProof(), j.hidesOldJobHost()
		d.HidesAll = j.Fault == gapTrigger && d.Received.Add(config.LogLag+signalToShutdown+j.stall).After(j.stoppedAt) // a kill loses the last records
		if config.Faults.MissingHandler {
			d.Hung = d.Received
		}
		run.Deliveries = append(run.Deliveries, &d.Delivery)
	}
	for _, call := range j.Of(host.Began) {
		if isHTTP(call) && !slices.ContainsFunc(j.Record, func(e host.Event) bool { return e.What == host.Ended && e.ID == call.ID }) {
			run.CutCalls = append(run.CutCalls, call.At)
		}
	}
	run.DrainableAt, run.DrainedAt = j.lastDrain()
	if j.leftIdle() {
		run.ToldAt = cmp.Or(run.DrainedAt, j.stoppedAt)
	}
	return run
}

func (j hostJudge) isFrozen() bool { return j.Fault == frozenHost && !j.faultAt.IsZero() }

func (j hostJudge) drainHarms() bool { return j.Fault == oldExtension || j.Fault == gapTrigger }

func (j hostJudge) hidesOldJobHost() bool {
	return j.Host.Config.Faults.RestartHidesEnds && j.Has(host.Restarting)
}

func (j hostJudge) cannotFinish(d *delivery) bool {
	return j.isFrozen() || j.Host.Config.Faults.MissingHandler || happenedBy(d.Hung, j.stoppedAt)
}

// hasSpoiledReads reports a fault in what lastcall reads of the host.
func (j hostJudge) hasSpoiledReads() bool {
	faults := j.Host.Config.Faults
	return faults.BadCounters != "" || faults.HideLogs != "" || j.hidesOldJobHost() || j.Fault == blockedStdout || j.Fault == slowStdout
}

// mayLackProof reports a run in which neither storage nor a listener's stop need show a settlement.
func (j hostJudge) mayLackProof() bool {
	return j.Fault == noSDKRecords || j.hidesOldJobHost() || !j.Host.isStorage() && j.any(j.cannotFinish)
}

// toldAt is when lastcall had a reason to stop intake: a signal, or the start of the last job.
func (j hostJudge) toldAt() time.Time {
	if starts := j.starts(); j.MaxJobs > 0 && len(starts) >= j.MaxJobs && !happenedBy(j.signalAt, starts[j.MaxJobs-1].At) {
		return starts[j.MaxJobs-1].At.Add(j.Host.Config.LogLag)
	}
	return j.signalAt
}

// lastDrain returns when the last job host from before the stop could first be drained, and when it was.
func (j hostJudge) lastDrain() (possible, drained time.Time) {
	lastStart, listening := j.lastBefore(j.stoppedAt, host.Initialized), j.lastBefore(j.stoppedAt, host.Listening)
	for _, drain := range slices.Backward(j.Of(host.DrainBegan)) {
		if drain.At.After(lastStart) && drain.At.Before(j.stoppedAt) {
			drained = drain.At
		}
	}
	cannotCountJobs := j.Host.Config.Faults.HideLogs == "Function" && j.MaxJobs > 0
	if !j.Has(host.PortOpened) || !happenedBy(lastStart, listening) || cannotCountJobs {
		return time.Time{}, drained
	}
	possible = latest(j.first(host.PortOpened), listening)
	if happenedBy(j.first(host.DrainBegan), lastStart) { // the new job host's drain waits behind that of the old one
		possible = latest(possible, cmp.Or(j.first(host.Drained), j.stoppedAt))
	}
	return possible, drained
}

func (j hostJudge) lastEvent() time.Time {
	last := latest(j.execAt, j.faultAt, j.lastBefore(j.stoppedAt, host.PortOpened, host.Listening, host.Began, host.Ended, host.Orphaned,
		host.Settling, host.Deleted, host.Released, host.Poisoned, host.Unsettled))
	if !happenedBy(j.toldAt(), j.stoppedAt) {
		return last.Add(j.Idle + freshPoll)
	}
	return latest(last, j.signalAt)
}

func (j hostJudge) handled() int { return len(j.starts()) + len(j.Of(host.Poisoned)) }

// leftIdle reports a run that ended well with no signal and short of its job limit.
func (j hostJudge) leftIdle() bool {
	reachedLimit := j.MaxJobs > 0 && (j.handled() >= j.MaxJobs || j.handled() > 0 && j.Host.Config.Faults.HideLogs == "Function")
	return (j.code == 0 || j.code == 1) && !happenedBy(j.signalAt, j.stoppedAt) && !reachedLimit
}

func (j hostJudge) leftIdleWithoutPoll() bool {
	poll := host.FoundEmpty
	if j.Host.Config.Faults.Receives.Status == http.StatusNotFound {
		poll = host.PollFailed // a queue that does not exist is empty
	}
	drained := cmp.Or(j.first(host.DrainBegan), j.stoppedAt)
	allowed := freshPoll + j.Host.Config.LogLag + j.Host.Config.Faults.Receives.Delay + j.stall
	return j.leftIdle() && j.Host.isStorage() && drained.Sub(j.lastBefore(drained, poll)) > allowed
}

// judgeQueues goes by the broker, not by the host's own account.
func (j hostJudge) judgeQueues() {
	waiting, outputs := j.broker.IDs(host.Input), j.broker.IDs(host.Output)
	for _, id := range j.sent {
		if !slices.Contains(slices.Concat(waiting, outputs, j.broker.IDs(host.Input+"-poison")), id) {
			j.violate(workLost, "the message %s is gone and has no output", id)
		}
		if slices.Contains(waiting, id) && slices.Contains(outputs, id) && j.code == 0 {
			j.violate(untruthful, "the message %s has an output and will be delivered again, yet the exit code is 0", id)
		}
	}
}

func (j hostJudge) judgeJobLimit() {
	if happenedBy(j.first(host.DrainedEarly), j.stoppedAt.Add(-ms)) && !j.Has(host.Restarting) {
		j.violate(lateWork, "the host was drained before it was Running, which stops no listener")
	}
	if j.MaxJobs > 0 && len(j.starts()) > j.MaxJobs {
		j.allow(limitPassed)
	}
	if j.leftIdle() && j.Idle == 0 {
		j.violate(untruthful, "lastcall left after %d of %d jobs", j.handled(), j.MaxJobs)
	}
}

// judgeShutdown wants a host that can hear a signal, and bears one, to get one and the time to obey it.
func (j hostJudge) judgeShutdown() {
	isDeaf := j.Fault == deafHost || j.Host.Background && !j.Host.Config.Faults.ObeySIGTERM
	harmed := j.isFrozen() || isDeaf || j.Fault == crashedMain && !j.faultAt.IsZero()
	hasNoUseForIt := j.any(j.cannotFinish) || j.Fault == gapTrigger
	switch {
	case harmed || hasNoUseForIt || j.killed || !j.Has(host.PortOpened) || j.outOfTime(j.exitAt) || j.Host.Config.Faults.MissingHandler:
	case !j.Has(host.Stopping):
		j.violate(disorderly, "the host got no signal that it obeys")
	case !j.Has(host.Exiting):
		j.violate(disorderly, "the host was killed in its shutdown, with time left")
	}
}
