package tracer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprobe/goprobe/internal/monotonic"
	"github.com/goprobe/goprobe/internal/tracer/stream"
)

// MaxBudget is the whole of one CPU, in percent.
const MaxBudget = 100

const (
	// meterEvery is how soon the probes are found to have passed a budget.
	meterEvery = 10 * time.Millisecond
	// saveFor is how long an unspent budget adds up. It is the shortest pause too,
	// which must be well above the tenth of a second that closing links takes.
	saveFor = 500 * time.Millisecond
)

// account holds the CPU time that the probes may still spend. It fills at the
// budget's rate, and a debt is paid off, so a late look costs only a longer pause.
type account struct {
	// share is of one CPU.
	share float64
	// spent is what is missing from a full account, as of at.
	spent time.Duration
	at    time.Time
}

// spend books the cost since the last call.
func (a *account) spend(cost time.Duration, now time.Time) {
	a.spent, a.at = max(0, a.spent+cost-a.earned(now.Sub(a.at))), now
}

func (a *account) earned(d time.Duration) time.Duration {
	return time.Duration(a.share * float64(d))
}

func (a *account) overdrawn() bool { return a.spent > a.earned(saveFor) }

// untilFull is cut to what a Duration holds with ease.
func (a *account) untilFull() time.Duration {
	return time.Duration(min(float64(a.spent)/a.share, 1e18))
}

// budget keeps the probes' cost within a share of one CPU.
type budget struct {
	account
	pauses
	// booked is the usage that the account has been charged for.
	booked stream.Usage
	// began is the run's start, and shown the end of the last interval of a summary.
	began, shown reading
	// count is of the pauses, and cut of the calls that they parted from their returns.
	count, cut uint64
	failure    error
}

// unpausable returns why a plan's probes cannot be taken out, or "".
func (p *Plan) unpausable() string {
	if p.share != "" {
		return "a shared stream, whose other readers would not know of the gaps"
	}
	for i := range p.sources {
		if source := &p.sources[i]; source.File == nil {
			return source.Probe.Name() + ", another tool's event, whose probes are not goprobe's to take out"
		}
	}
	return ""
}

// setBudget comes once the plan has its sources.
func (p *Plan) setBudget(percent float64) error {
	if why := p.unpausable(); percent > 0 && why != "" {
		return stream.BadRequest(fmt.Errorf("a budget cannot be kept for %s", why))
	}
	p.budget = percent
	return nil
}

// planCost comes before the probes go in, as a budget cannot be kept without a trap's cost.
func (s *Session) planCost(p *Plan) error {
	if s.remedy = "--budget PERCENT sets a limit"; p.unpausable() != "" {
		s.remedy = "probe a function that is called less often"
	}
	if p.budget == 0 {
		return nil
	}
	s.budget = &budget{account: account{share: p.budget / 100}}
	_, _, err := s.Stream.TrapCost()
	return err
}

func (s *Session) startBudget() {
	b := s.budget
	b.began, b.at = b.read(), time.Now()
	b.shown = b.began
	s.Go(func(ctx context.Context) {
		if err := s.keepBudget(ctx); err != nil {
			b.failure = fmt.Errorf("keep the budget: %w", err)
			s.Stop()
		}
	})
	s.Go(func(ctx context.Context) { // the other may be held up in the kernel
		<-ctx.Done()
		b.freeze()
	})
}

func (s *Session) keepBudget(ctx context.Context) error {
	for b := s.budget; sleep(ctx, meterEvery); {
		last := b.at
		used, err := s.book(0)
		if err != nil {
			return err
		}
		if !b.overdrawn() {
			continue
		}
		used.Programs = 0
		traps, _ := s.Stream.Cost(used) // book has had it
		if err := s.pause(float64(traps) / float64(b.at.Sub(last))); err != nil {
			return err
		}
		if err := s.resume(ctx); err != nil {
			return err
		}
	}
	return nil
}

// book charges the account with what was used since the last call, and with no less than floor.
func (s *Session) book(floor time.Duration) (stream.Usage, error) {
	b := s.budget
	total, err := s.Stream.Usage()
	if err != nil {
		return total, err
	}
	used := total.Since(b.booked)
	cost, err := s.Stream.Cost(used)
	b.booked = total
	b.spend(max(cost, floor), time.Now())
	return used, err
}

// pause takes the probes out. Their traps were keeping so many CPUs busy.
func (s *Session) pause(cpus float64) error {
	b := s.budget
	cut, err := s.Stream.Pause(func() { b.begin(monotonic.Now()) })
	if b.count, b.cut = b.count+1, b.cut+cut; err != nil {
		return err
	}
	var unseen time.Duration
	if s.Stream.Lingers() {
		unseen = time.Duration(cpus * float64(time.Since(b.at)))
	}
	if _, err = s.book(unseen); b.count == 1 {
		s.Log.Printf(Warning, "the probes passed their budget of %g%% of a CPU, so they are paused for stretches, whose hits are missed", 100*b.share)
	}
	return err
}

// resume puts the probes back once the account is full, unless the run ends first.
func (s *Session) resume(ctx context.Context) error {
	b := s.budget
	for wait := b.untilFull(); sleep(ctx, wait); wait = LookEvery {
		b.spend(0, time.Now())
		// A process that is gone will end the run, and one whose main thread is will get other links.
		if err := s.Stream.Resume(func() { b.end(monotonic.Now()) }); !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}

// observed returns the share of the time that the probes were in: since the last
// call for a delta, and otherwise since the run began.
func (b *budget) observed(delta bool) float64 {
	now, since := b.read(), b.began
	if delta {
		since, b.shown = b.shown, now
	}
	return now.observedSince(since)
}

// finish logs what the pauses left out.
func (b *budget) finish(log Log) error {
	if b == nil {
		return nil
	}
	if b.count > 0 {
		log.Printf(Info, "the probes were in for %.3g%% of the time, to keep the budget; counts are of that time alone", 100*min(b.observed(false), 0.999))
	}
	if b.cut > 0 {
		log.Printf(Info, "%d of the calls or spans had not ended when a pause began: they are neither timed nor counted as unfinished", b.cut)
	}
	return b.failure
}
