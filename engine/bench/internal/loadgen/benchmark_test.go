package loadgen

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/decodelab/decodelab/engine/bench/internal/loadgen/mockserver"
)

// The benchmarks' servers run in a subprocess, so that the client's CPU time and memory are its own.
// `loadgen.test serve-immediately` also serves other load generators, until its standard input ends.
func TestMain(m *testing.M) {
	handlers := map[string]http.Handler{
		"serve-immediately": &mockserver.Server{},
		"serve-paced":       &pacedServer{sendTimes: map[string][]int64{}},
	}
	handler := handlers[os.Args[len(os.Args)-1]]
	if handler == nil {
		os.Exit(m.Run())
	}
	fmt.Println(httptest.NewServer(handler).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startServerProcess(b *testing.B, mode string) (url string) {
	command := exec.Command(os.Args[0], mode)
	stdin, _ := command.StdinPipe() // Start fails if either pipe is missing
	stdout, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = stdin.Close()
		_ = command.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		b.Fatal(err)
	}
	return strings.TrimSpace(url)
}

func getUsage() (cpuSeconds, peakMB float64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	peakMB = float64(usage.Maxrss) / 1e3
	if runtime.GOOS == "darwin" {
		peakMB /= 1e3
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9, peakMB
}

func BenchmarkChunkRate(b *testing.B) {
	const requestCount, tokenCount = 256, 1000
	client := newTestClient(b, Config{URL: startServerProcess(b, "serve-immediately"), Chat: true})
	cpuBefore, _ := getUsage()
	for b.Loop() {
		round := runRound(b, client, repeatRequest(requestCount, tokenCount), Schedule{Concurrency: 32})
		for _, response := range round.Responses {
			if len(response.ChunkTimes) != tokenCount {
				b.Fatalf("got %d chunks and the failure %v", len(response.ChunkTimes), response.Failure)
			}
		}
	}
	cpuAfter, _ := getUsage()
	b.ReportMetric(float64(b.N*requestCount*tokenCount)/(cpuAfter-cpuBefore), "chunks/CPU-s")
}

const (
	pacedInterval = 20 * time.Millisecond
	pacedTokens   = 400
)

// pacedServer streams 50 tokens/s, and records the wall-clock time at which it sends each.
type pacedServer struct {
	mu        sync.Mutex
	sendTimes map[string][]int64 // by prompt
}

func (s *pacedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Prompt string }
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = json.NewEncoder(w).Encode(s.sendTimes) // the benchmark reports a failure
		return
	}
	sendTimes := make([]int64, pacedTokens)
	ticker := time.NewTicker(pacedInterval)
	defer ticker.Stop()
	for i := range sendTimes {
		<-ticker.C
		_, _ = io.WriteString(w, `data: {"id":"cmpl-0123456789","object":"text_completion","created":1700000000,`+
			`"model":"mock","choices":[{"index":0,"text":" word","finish_reason":null}],"usage":null}`+"\n\n")
		sendTimes[i] = time.Now().UnixNano()
		w.(http.Flusher).Flush()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sendTimes[body.Prompt] = sendTimes
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

// BenchmarkStreams reports the delay from the server's write to the client's timestamp.
// Run one size in each process, since peak-MB is the process's.
func BenchmarkStreams(b *testing.B) {
	for _, streamCount := range []int{250, 500, 1000, 2000} {
		b.Run(strconv.Itoa(streamCount), func(b *testing.B) {
			url := startServerProcess(b, "serve-paced")
			requests := repeatRequest(streamCount, pacedTokens)
			for i := range requests {
				requests[i].Prompt = strconv.Itoa(i)
			}
			cpuBefore, _ := getUsage()
			// All streams start within the first second.
			schedule := Schedule{Concurrency: streamCount, Rate: float64(streamCount)}
			round := runRound(b, newTestClient(b, Config{URL: url}), requests, schedule)
			cpuAfter, peakMB := getUsage()

			response, err := http.Get(url)
			if err != nil {
				b.Fatal(err)
			}
			defer response.Body.Close()
			var sendTimes map[string][]int64
			if err := json.NewDecoder(response.Body).Decode(&sendTimes); err != nil {
				b.Fatal(err)
			}
			var delays []time.Duration
			for i, response := range round.Responses {
				if response.Failure != nil {
					b.Fatal(response.Failure)
				}
				for chunk, sendTime := range sendTimes[strconv.Itoa(i)] {
					arrival := round.Start.Add(response.Start + response.ChunkTimes[chunk])
					delays = append(delays, arrival.Sub(time.Unix(0, sendTime)))
				}
			}
			slices.Sort(delays)
			b.ReportMetric(delays[len(delays)/2].Seconds()*1e3, "p50-ms")
			b.ReportMetric(delays[len(delays)*99/100].Seconds()*1e3, "p99-ms")
			b.ReportMetric(round.ClientDelay.Seconds()*1e3, "reported-p99-ms")
			b.ReportMetric((cpuAfter-cpuBefore)/float64(len(delays))*1e6, "CPU-µs/chunk")
			b.ReportMetric(peakMB, "peak-MB")
		})
	}
}
