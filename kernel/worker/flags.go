package worker

import (
	"errors"
	"flag"
	"os"
	"sync"

	"github.com/decodelab/decodelab/kernel/internal/cellruntime"
)

// flags gives each cell a new flag.CommandLine, so that it can redefine a flag. The flags of earlier
// cells are merged into it before parsing.
type flags struct {
	mutex      sync.Mutex
	persistent map[string]*flag.Flag
	parsed     []*flag.Flag // set by the last arguments
	inMain     bool
}

func (f *flags) begin(args []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.persistent == nil {
		f.persistent = map[string]*flag.Flag{}
	}
	f.inMain = false
	os.Args = append([]string{"notebook"}, args...)
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.ContinueOnError)
}

// persist records the cell's flags, unless they are local to its %% block or main function.
func (f *flags) persist() {
	if !f.inMain {
		flag.VisitAll(func(defined *flag.Flag) { f.persistent[defined.Name] = defined })
	}
}

func (f *flags) merge() {
	f.persist()
	for name, old := range f.persistent {
		if flag.Lookup(name) == nil {
			flag.Var(old.Value, name, old.Usage)
			flag.Lookup(name).DefValue = old.DefValue
		}
	}
}

func (f *flags) reset() {
	for _, set := range f.parsed {
		if _, holdsValue := set.Value.(flag.Getter); holdsValue { // setting a flag.Func would call it
			_ = set.Value.Set(set.DefValue) // a flag that rejects its default keeps its value
		}
	}
	f.parsed = nil
}

func (f *flags) startMain() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.persist()
	f.inMain = true
	if !flag.Parsed() {
		f.reset()
	}
}

func (f *flags) parse() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.merge()
	f.reset()
	err := flag.CommandLine.Parse(os.Args[1:])
	flag.Visit(func(set *flag.Flag) { f.parsed = append(f.parsed, set) })
	if errors.Is(err, flag.ErrHelp) {
		cellruntime.Exit(0)
	} else if err != nil {
		panic(cellruntime.Failure{Err: err})
	}
}

func (f *flags) end() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.merge()
}
