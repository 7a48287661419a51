package soak_test

import (
	"net/http"
	"regexp"

	"github.com/lastcall-init/lastcall/internal/sim/host"
)

// isUnfit reports a host that could never have run a message.
func (j hostJudge) isUnfit() bool {
	return j.Fault == unfitApp || j.Fault == failingReceives && j.Host.Config.Faults.Receives.Status != http.StatusNotFound
}

// lostItsWorker reports a worker that exited 0 unasked, on a host that does not replace it.
func (j hostJudge) lostItsWorker() bool {
	return j.Fault == quitWorker && !j.Host.Config.Faults.ReplacesWorkers && happenedBy(j.first(host.WorkerExited), j.stoppedAt)
}

// truthfulEndings returns the exit codes and reason codes that fit what happened.
func (j hostJudge) truthfulEndings() (codes []int, reasons []string) {
	late := j.outOfTime(j.exitAt)
	if j.any(func(d *delivery) bool { return d.IsLost() }) {
		reasons = []string{"job-lost", "job-cancelled", "workload-crashed", "workload-dead", "host-stuck", "functions-broken", "stop-timeout"}
		switch timeRanOut := j.outOfTime(j.stoppedAt) && j.diedAt.IsZero(); {
		case timeRanOut && !j.any(func(d *delivery) bool { return j.cannotFinish(d) || !d.Refused.IsZero() }):
			return []int{75}, reasons
		case late, j.Fault == gapTrigger:
			return []int{70, 75}, reasons
		}
		return []int{70}, reasons
	}

	codes, mustFail := j.failureCodes()
	if j.couldNotConfirm() {
		if codes = append(codes, 70); late {
			codes = append(codes, 75)
		}
	}
	if !mustFail {
		codes = append(codes, j.cleanCodes()...)
	}
	if j.code == 0 {
		reasons = j.cleanReasons()
	}
	return codes, reasons
}

// failureCodes is for a run that lost no message. A failure is optional if the run was ending anyway.
func (j hostJudge) failureCodes() (codes []int, mustFail bool) {
	unasked := j.signalAt.IsZero()
	switch {
	case !j.diedAt.IsZero():
		wasEnding := happenedBy(j.toldAt(), j.diedAt.Add(reaction+j.stall)) || j.Idle > 0 && j.Has(host.DrainBegan) && !j.isUnfit()
		// If the cut-off comes before the records of the host's end, they read like the result of the cut-off.
		if len(j.deliveries) > 0 && j.outOfTime(j.diedAt.Add(j.Host.Config.LogLag+signalToShutdown+j.stall)) {
			return []int{70, 75}, !wasEnding
		}
		return []int{70}, !wasEnding
	case j.isUnfit():
		return []int{64, 69, 70}, unasked
	case j.isFrozen():
		return []int{69, 70}, unasked && !j.Has(host.DrainBegan)
	case j.lostItsWorker():
		return []int{70}, unasked && j.MaxJobs > 0 && j.first(host.WorkerExited).Add(reaction+j.stall).Before(j.first(host.DrainBegan))
	case j.Fault == crashedMain && !j.faultAt.IsZero():
		return []int{70}, false // in its shutdown
	}
	return nil, false
}

// couldNotConfirm reports a stop after which lastcall cannot know that nothing was lost.
func (j hostJudge) couldNotConfirm() bool {
	if j.isFrozen() || j.mayLackProof() {
		return true
	}
	// Work that was settled in the host's shutdown shows only on the console.
	blind := j.hasSpoiledReads() || !j.Host.isStorage()
	// No record can show a delete whose answer the host did not live to read. And the record of a
	// failure that comes during the shutdown does not say whether the shutdown caused the failure.
	endedUnclearly := j.any(func(d *delivery) bool {
		return d.answerUnread || d.failed && d.Ended.Add(j.Host.Config.LogLag+signalToShutdown+j.stall).After(j.stoppedAt)
	})
	return j.outOfTime(j.stoppedAt) && (blind && len(j.deliveries) > 0 || !j.Has(host.Exiting) || endedUnclearly)
}

// cleanCodes is for a run that lost nothing, on a host that was fit.
func (j hostJudge) cleanCodes() []int {
	switch failed := j.any(func(d *delivery) bool { return d.failed || d.wasPoisoned }); {
	case !failed || !j.FailOnJobFailure:
		return []int{0}
	case j.Host.Config.Faults.HideLogs == "Function" || j.couldNotConfirm() || !j.diedAt.IsZero():
		return []int{0, 1} // the failure's record may never have come
	}
	return []int{1}
}

func (j hostJudge) cleanReasons() (reasons []string) {
	if !j.signalAt.IsZero() {
		reasons = append(reasons, "stopped")
	}
	if j.MaxJobs > 0 && (j.handled() >= j.MaxJobs || j.handled() > 0 && j.Host.Config.Faults.HideLogs == "Function") {
		reasons = append(reasons, "job-limit")
	}
	if j.Idle > 0 {
		reasons = append(reasons, "idle-timeout")
	}
	return reasons
}

var namesPoison = regexp.MustCompile(`poison`)

func (j hostJudge) wroteItsLastRecords() bool {
	return !j.killed && !j.isFrozen() && j.diedAt.IsZero() && (j.Has(host.Exiting) || j.Fault == deafHost)
}

// judgeLastLine wants what the exit code cannot say.
func (j hostJudge) judgeLastLine() {
	if !j.wroteItsLastRecords() {
		return
	}
	want := func(happened bool, words *regexp.Regexp, what string) {
		if happened {
			j.wantNamed(j.verdict, words, what)
		}
	}
	hidesEnds := j.hidesOldJobHost()
	want(j.Has(host.Poisoned) && j.Host.isStorage() && !hidesEnds, namesPoison, "the poisoned message")
	want(j.MaxJobs > 0 && len(j.starts()) > j.MaxJobs && j.Host.Config.Faults.HideLogs != "Function" && !hidesEnds, namesPassedLimit, "the limit that was passed")
}
