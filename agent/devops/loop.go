package devops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/listener"
	"github.com/lastcall-init/lastcall/internal/base/pace"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
	"github.com/lastcall-init/lastcall/internal/core/status"
	"github.com/lastcall-init/lastcall/internal/core/workload"
)

// restFactor keeps polling to a small part of a core, however many processes a look has to read.
const restFactor = 40

// loop owns the agent, from the start of the listener or the script to the clean-up. One goroutine waits for an event, looks
// at the agent, calls the pure decisions of packages drain and care, and carries them out. It alone disables, enables and
// deletes an agent whose listener has run. Anything slow runs beside it, and hands its result back as a task.
type loop struct {
	workload.Env
	watch      *listener.Watch
	runner     listener.Runner
	findRecord func() *enrol.Record
	clock      clock

	tasks chan func()
	// life ends with the clean-up.
	life context.Context
	end  context.CancelFunc

	phase drain.Phase
	// finished is closed when the phase has done its work. It is nil while nobody waits for that.
	finished chan struct{}

	listeners []listener.Instance
	view      listener.Assessment
	state     drain.State
	// awaitsJob says that the latest decision waited for a job that the service has assigned.
	awaitsJob bool
	service   service
	upkeep    upkeep
	report    reporter
	jobs      follower
}

func startLoop(env workload.Env, watch *listener.Watch, runner listener.Runner, findRecord func() *enrol.Record, workFolder string) *loop {
	l := &loop{Env: env, watch: watch, runner: runner, findRecord: findRecord, clock: newClock(), tasks: make(chan func())}
	l.life, l.end = context.WithCancel(context.Background())
	l.jobs = follower{Env: env, watch: watch, ended: map[int]status.JobFacts{}}
	l.report = reporter{Env: env, watch: watch, said: map[string]bool{}, endedJobs: l.jobs.ended}
	l.service = service{Env: env, background: l.inBackground, report: &l.report}
	l.upkeep = newUpkeep(env, watch, workFolder, l.inBackground)
	go l.run()
	return l
}

func (l *loop) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case task := <-l.tasks:
			if task(); l.life.Err() != nil {
				return
			}
		case <-l.watch.Changed():
		case <-timer.C:
		case <-l.upkeep.ticker.C:
			if l.upkeep.sample() {
				continue // the sample brings the next step, so an idle agent takes one for each tick
			}
		}
		timer.Reset(l.step())
	}
}

// do runs task in the loop's goroutine, and waits for it. It is for the workload's calls, until the clean-up.
func (l *loop) do(task func()) {
	done := make(chan struct{})
	l.tasks <- func() { task(); close(done) }
	<-done
}

// background runs slow work in a goroutine of its own, and then what the work returns in the loop's.
type background func(work func() (takeIn func()))

func (l *loop) inBackground(work func() (takeIn func())) {
	go func() {
		select {
		case l.tasks <- work():
		case <-l.life.Done():
		}
	}()
}

// step follows every event, and returns how long the loop may sleep.
func (l *loop) step() time.Duration {
	began := time.Now()
	l.look()
	nextLook := max(min(l.watch.NextLook(), l.view.NextLook), min(restFactor*time.Since(began), time.Second))
	l.keepUp()
	nextDecision := l.decide(false)
	l.report.readiness(l.view, l.upkeep.unfit)
	l.reportEnding()
	return min(nextLook, nextDecision)
}

// look brings the watch and the runner up to date.
func (l *loop) look() {
	find := func() []listener.Instance {
		l.listeners = l.runner.Find()
		return l.listeners
	}
	for exit, hasExited := l.watch.Look(find); hasExited; exit, hasExited = l.watch.Look(find) {
		l.runner.NoteExit(exit, l.situation())
		if !exit.DidItsJob() && l.phase == drain.Serving {
			l.service.wantsRead = true // it may have heard first that its agent is deleted
		}
	}
	l.jobs.update(l.life, l.findRecord())
	l.view = l.runner.Assess(l.situation())
}

func (l *loop) situation() listener.Situation {
	_, job := l.watch.Jobs()
	record := l.findRecord()
	return listener.Situation{
		Phase: l.phase, IsBusy: job.Progress != drain.NoJob, CanAsk: record != nil, IsRemoved: l.state.Membership() != drain.InPool,
		AwaitsJob: l.awaitsJob, MeansToRemove: record != nil && !record.Permanent && !l.service.isFailing(),
	}
}

// keepUp runs the health check and the gate.
func (l *loop) keepUp() {
	if l.phase >= drain.Stopping || l.Settings.Agent.Placeholder {
		return
	}
	if mustAsk := l.upkeep.decide(l.state, l.situation()); mustAsk && !l.service.isReading() {
		l.service.wantsRead = true
	}
}

// decide carries out one of the drain's decisions, and returns when the next is due. While a call is under way, facts only pile up.
func (l *loop) decide(outOfTime bool) time.Duration {
	if l.service.isCalling() && !outOfTime {
		return drain.Forever
	}
	facts, before := l.facts(outOfTime), l.state
	state, decision := drain.Decide(before, facts, l.clock.now())
	l.state, l.awaitsJob = state, decision.AwaitsJob
	l.report.decision(before, state, facts.Answer.Call, decision)
	if wasDeleted := state.Membership() == drain.RemovedByOther && before.Membership() == drain.InPool; wasDeleted {
		l.report.deletion(l.phase == drain.Serving && !l.view.MayHaveRemoved)
	}
	l.upkeep.takeAnswer(facts.Answer)
	if len(decision.Results) > 0 || facts.Answer.Call != drain.Wait {
		l.watch.Wake() // the gate and the health check are waiting for these
	}
	if decision.Finished && l.finished != nil {
		close(l.finished)
		l.finished = nil
	}
	switch decision.Action {
	case drain.Wait:
		return l.clock.realTimeUntil(decision.Until)
	case drain.AbandonAnnouncedJob:
		l.watch.AbandonAnnouncedJob()
		return 0
	case drain.StartListener:
		l.runner.StartListener()
		return 0
	}
	l.service.call(l.findRecord(), decision.Action, l.phase)
	return drain.Forever
}

func (l *loop) facts(outOfTime bool) drain.Facts {
	status := l.Tracker.Status()
	latest, _ := l.watch.Listener()
	facts := drain.Facts{
		Phase: l.phase, OutOfTime: outOfTime, WantsRead: l.service.wantsRead, Answer: l.service.takeAnswer(),
		Listener: l.view.Listener, Connections: l.watch.Connections(), ExtraPatience: latest.ExtraPatience,
		ScriptsRemoval: l.view.Removal, Ended: l.watch.TakeEnded(),
		// A run that has asked to end is about to drain, so a new listener or an enabled agent would only let a job slip in.
		Hold: l.upkeep.holds() || status.Ending() || l.view.Ending.Reason != "",
	}
	if status.Stuck {
		facts.Listener = drain.Gone
	}
	facts.OutageIsTooLong = slices.ContainsFunc(status.Endings, func(e outcome.Ending) bool { return e.Reason == outcome.ServiceUnreachable })
	facts.Started, facts.Job = l.watch.Jobs()
	limit := cmp.Or(l.Settings.Lifecycle.MaxJobs, status.JobLimit)
	facts.AtJobLimit = limit > 0 && facts.Started >= limit
	if record := l.findRecord(); record != nil {
		facts.Registration = drain.Registration{ID: record.ID, Permanent: record.Permanent, Adopted: record.Adopted}
	}
	return facts
}

// reportEnding lets the service speak first, so that a deleted agent does not read as a crash.
func (l *loop) reportEnding() {
	isInPool := l.findRecord() != nil && l.state.Membership() == drain.InPool
	if isInPool && l.phase == drain.Serving && (l.service.wantsRead || l.service.isReading()) {
		return
	}
	l.report.ending(l.view, l.situation().IsBusy)
}

// clock gives the time of the decisions. It runs fast in a test that has asked for shorter limits.
type clock struct {
	began time.Time
	speed int64
}

func newClock() clock {
	return clock{began: time.Now(), speed: int64(time.Hour / pace.Scale(time.Hour))}
}

func (c clock) now() time.Duration { return time.Since(c.began) * time.Duration(c.speed) }

func (c clock) realTimeUntil(at time.Duration) time.Duration {
	return (at - c.now()) / time.Duration(c.speed)
}
