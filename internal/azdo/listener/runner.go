package listener

import (
	"time"

	"github.com/lastcall-init/lastcall/internal/azdo/drain"
	"github.com/lastcall-init/lastcall/internal/core/outcome"
)

// MaxUpdates is how many self-updates may come with no job between them.
const MaxUpdates = 5

// TooManyUpdates says so.
const TooManyUpdates = "the agent has updated itself 5 times in a row and wants to again; put the version that the pool asks for in the image"

// Runner is whatever runs the listeners: a Launcher, or the image's own script. Only the agent's loop calls it, and no call may wait.
type Runner interface {
	// Find returns this agent's listeners that run, the one to follow first.
	Find() []Instance
	// NoteExit is called once for each followed listener that has gone.
	NoteExit(Exit, Situation)
	// Assess is called after each look, and may start a listener.
	Assess(Situation) Assessment
	// StartListener replaces a listener that has done its one job. From its return on, a listener is expected.
	StartListener()
}

// Situation is what a runner is told of the run.
type Situation struct {
	Phase  drain.Phase
	IsBusy bool
	// CanAsk says that lastcall has a credential and a registration, and IsRemoved that the agent is known to be out of its pool.
	CanAsk, IsRemoved bool
	// AwaitsJob says that a drain waits for a job that the service has assigned.
	AwaitsJob bool
	// MeansToRemove says that the agent is lastcall's to remove, and that no call has shown that it cannot.
	MeansToRemove bool
}

// Assessment is a runner's view.
type Assessment struct {
	// Listener is the watch's State for as long as one runs, or is expected.
	Listener drain.Listener
	// IsBetweenJobs says that a listener is missing only because each job gets a new one, so the agent stays ready.
	IsBetweenJobs bool
	// Doing says why no listener listens, if none does.
	Doing string

	// Removal is how far a script has come with removing the agent, and MayHaveRemoved says that a missing record may be its doing.
	Removal        drain.Removal
	MayHaveRemoved bool

	// Ending is set once the run is over for this runner. Log then goes with a crash.
	Ending outcome.Ending
	Log    DiagnosticLog

	// NextLook is how soon the runner wants to be called again, or drain.Forever.
	NextLook time.Duration
}
