package fleet

import "time"

// workerLinger is how long a worker waits for more work.
const workerLinger = 5 * time.Second

// workers runs work in goroutines that stay for a while, and so keep the large stacks that counting takes.
type workers chan func()

// start never waits.
func (w workers) start(work func()) {
	select {
	case w <- work:
	default:
		go w.run(work)
	}
}

func (w workers) run(work func()) {
	for {
		work()
		select {
		case work = <-w:
		case <-time.After(workerLinger):
			return
		}
	}
}
