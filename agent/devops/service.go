package devops

import (
	"context"
	"errors"
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/azdo/enrol"
	"github.com/lastcall-init/lastcall/internal/azdo/pool"
	"github.com/lastcall-init/lastcall/internal/base/exit"
	"github.com/lastcall-init/lastcall/internal/base/pace"
	"github.com/lastcall-init/lastcall/internal/core/workload"
)

// shortestCallTimeout keeps a test with shortened limits from failing on a busy machine.
const shortestCallTimeout = 2 * time.Second

// service makes the loop's calls to Azure DevOps, one at a time.
type service struct {
	workload.Env
	background background
	report     *reporter

	// wantsRead asks the drain for a read that it would not make by itself.
	wantsRead bool
	// calling is the call under way, or drain.Wait.
	calling drain.Action
	cancel  context.CancelFunc

	answer drain.Answer
	// hasAnswered says that some call has got through.
	hasAnswered bool
	// callFailed and deleteFailed are about the latest call and the latest deletion, which a good read says nothing of.
	callFailed, deleteFailed bool
}

func (s *service) isCalling() bool { return s.calling != drain.Wait }

func (s *service) isReading() bool { return s.calling == drain.ReadAgent }

func (s *service) isFailing() bool { return s.callFailed || s.deleteFailed }

func (s *service) takeAnswer() (answer drain.Answer) {
	answer, s.answer = s.answer, drain.Answer{}
	return answer
}

// cancelCall makes the call under way return at once, with no reply.
func (s *service) cancelCall() {
	if s.isCalling() {
		s.cancel()
	}
}

func (s *service) call(record *enrol.Record, action drain.Action, phase drain.Phase) {
	timeout := max(pace.Scale(drain.CallTimeout), shortestCallTimeout)
	if phase == drain.Cleaning && action == drain.ReadAgent {
		// The deletion must get its turn, and the clean-up has about a third of the time that is left.
		timeout = s.Stops.ShareOfTimeLeft(min(timeout, drain.RemovalTimeout/3), 6)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	s.calling, s.cancel, s.wantsRead = action, cancel, s.wantsRead && action != drain.ReadAgent
	s.background(func() func() {
		defer cancel()
		work, err := perform(ctx, record, action)
		wasCutShort := err != nil && errors.Is(ctx.Err(), context.Canceled)
		return func() {
			s.calling, s.answer = drain.Wait, answerFrom(action, work)
			if !wasCutShort {
				s.answer.Reply = s.noteReply(action, err)
				s.report.call(action, s.answer.Reply, err, phase)
			}
		}
	})
}

func perform(ctx context.Context, record *enrol.Record, action drain.Action) (pool.Work, error) {
	switch action {
	case drain.ReadAgent:
		return record.Read(ctx)
	case drain.Delete:
		return pool.Work{}, record.Delete(ctx)
	}
	return pool.Work{}, record.SetEnabled(ctx, action == drain.Enable)
}

// noteReply sorts a call's error, and tells the tracker.
func (s *service) noteReply(call drain.Action, err error) drain.Reply {
	reply := drain.OK
	switch {
	case err == nil:
	case errors.Is(err, pool.ErrNotFound):
		reply = drain.NotFound
	case errors.Is(err, pool.ErrJobRunning):
		reply = drain.Refused
	case exit.CodeOf(err, exit.Unavailable) == exit.Denied:
		reply = drain.Rejected
	default:
		reply = drain.Unreachable
	}
	if s.callFailed = reply == drain.Rejected || reply == drain.Unreachable; s.callFailed {
		s.Tracker.ServiceCallFailed()
	}
	s.hasAnswered = s.hasAnswered || !s.callFailed
	if call == drain.Delete {
		s.deleteFailed = s.callFailed
	}
	if reply != drain.Unreachable {
		s.Tracker.CredentialChecked(reply != drain.Rejected)
	}
	return reply
}

func answerFrom(call drain.Action, work pool.Work) drain.Answer {
	return drain.Answer{
		Call: call, Enabled: work.Enabled, Offline: work.Offline, DisabledByLastcall: work.WasDisabledByLastcall,
		Assigned: requestFrom(work.Assigned), Completed: requestFrom(work.Completed),
	}
}

func requestFrom(job pool.Job) drain.Request {
	return drain.Request{ID: job.ID, Name: job.Name, Received: job.Received, Result: drain.ParseResult(job.Result)}
}
