package display

import (
	"fmt"
	"io"
	"time"
)

// Progress asks for a line several times a second, until done is closed, and from the first second on shows it. A
// terminal gets one line that is redrawn and then erased, and a log gets one now and then.
func Progress(out io.Writer, done <-chan struct{}, current func() (line string, worthLogging bool)) {
	const eraseLine = "\r\x1b[K"
	_, terminal := TerminalWidth(out)
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	nextReport := time.Now().Add(time.Second)
	drawn := false
	for {
		select {
		case <-done:
			if drawn {
				fmt.Fprint(out, eraseLine)
			}
			return
		case <-ticker.C:
		}
		switch line, worthLogging := current(); {
		case time.Now().Before(nextReport):
		case terminal:
			fmt.Fprint(out, eraseLine+Clean(line))
			drawn = true
		case worthLogging:
			fmt.Fprintln(out, Clean(line))
			nextReport = time.Now().Add(5 * time.Second)
		}
	}
}
