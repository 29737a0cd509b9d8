package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/decodelab/decodelab/backends"
	"github.com/decodelab/decodelab/backends/gpu/driver"
)

// minTunedBytes is the size below which a matmul takes about as long as its launch, whatever its configuration.
const minTunedBytes = 256 << 10

// autotune replaces each matrix's default configurations with the fastest on this device.
func (w *deviceWeights) autotune(ctx context.Context) error {
	w.device.setupMu.Lock()
	defer w.device.setupMu.Unlock()
	var untuned []backends.Role
	for _, role := range listMatmulRoles(w.arch) {
		if w.layout(role).bytes() < minTunedBytes {
			continue
		}
		if result, found := w.device.loadResult(w.tuningKey(role)); !found || w.applyTuning(role, result) != nil {
			untuned = append(untuned, role)
		}
	}
	if len(untuned) == 0 {
		return nil
	}
	report := w.startProgress(ctx, "autotuning matrices for "+w.device.info.Hardware, len(untuned))
	for i, role := range untuned {
		choices, err := w.tuneMatrix(ctx, role)
		if errors.Is(err, driver.ErrOutOfMemory) {
			w.logf(ctx, "%s keeps its default kernels: %v", matmulNames[role], err)
			continue
		}
		if err != nil {
			return fmt.Errorf("autotuning %s: %w", matmulNames[role], err)
		}
		result, err := json.Marshal(choices)
		if err != nil {
			return err
		}
		if err := w.applyTuning(role, w.device.storeResult(w.tuningKey(role), result)); err != nil {
			return err
		}
		report(int64(i + 1))
	}
	return nil
}

// tuningKey includes the candidates, so that a cached choice is always one of them.
func (w *deviceWeights) tuningKey(role backends.Role) string {
	m := w.layout(role)
	return fmt.Sprintln("autotune", m.format, m.outputCount(), m.inputCount, w.features.has(PDL), w.arch.RMSNorm,
		w.newDecodeSpace(role), w.newPrefillSpace(role))
}

func (w *deviceWeights) applyTuning(role backends.Role, result []byte) error {
	var choices matmulChoices
	if err := json.Unmarshal(result, &choices); err != nil {
		return err
	}
	w.matmuls[role] = choices
	return nil
}

func (w *deviceWeights) tuneMatrix(ctx context.Context, role backends.Role) (choices matmulChoices, err error) {
	decode, prefill := w.newDecodeSpace(role), w.newPrefillSpace(role)
	harness, err := w.newMatmulHarness(role, decode, prefill)
	if err != nil {
		return choices, err
	}
	defer func() { err = errors.Join(err, harness.close()) }()
	choices.Decode, err = searchFastest(decode, func(trials []*trial) error { return harness.timeTrials(ctx, trials) })
	if err != nil {
		return choices, err
	}
	choices.Prefill, err = searchFastest(prefill, func(trials []*trial) error { return harness.timeTrials(ctx, trials) })
	return choices, err
}

// trial is one configuration at one batch class.
type trial struct {
	kind       passKind
	tokenCount int
	config     matmulConfig
	// plain is the configuration whose output this one must match.
	plain   matmulConfig
	seconds float64 // +Inf if it does not match
}

// searchFastest times every order on the classes that decide the order, and then the other classes
// of the winner. The order with the least product of times wins, so each class counts equally.
func searchFastest(space searchSpace, timeTrials func([]*trial) error) (classChoices, error) {
	if len(space.orders) == 0 || len(space.orders) == 1 && len(space.orders[0][0]) == 1 {
		return space.chooseDefaults(), nil
	}
	type cell struct{ order, class int }
	trials := map[cell][]*trial{}
	var pending []*trial
	addTrials := func(order, class int) {
		if trials[cell{order, class}] != nil {
			return
		}
		plainConfigs := space.orders[len(space.orders)-1][class]
		for _, config := range space.orders[order][class] {
			added := &trial{
				kind:       space.kind,
				tokenCount: space.classes[class],
				config:     config,
				plain:      plainConfigs[len(plainConfigs)-1],
			}
			trials[cell{order, class}] = append(trials[cell{order, class}], added)
			pending = append(pending, added)
		}
	}
	findFastest := func(order, class int) *trial {
		fastest := trials[cell{order, class}][0]
		for _, t := range trials[cell{order, class}] {
			if t.seconds < fastest.seconds {
				fastest = t
			}
		}
		return fastest
	}

	for order := range space.orders {
		for _, class := range space.orderClasses {
			addTrials(order, class)
		}
	}
	for {
		if err := timeTrials(pending); err != nil {
			return nil, err
		}
		pending = nil
		// An order is out once any of its timed classes has no correct configuration.
		bestOrder, bestScore := len(space.orders)-1, math.Inf(1)
		for order := range space.orders {
			score := 0.0
			for _, class := range space.orderClasses {
				score += math.Log(findFastest(order, class).seconds)
			}
			for class := range space.classes {
				if trials[cell{order, class}] != nil && math.IsInf(findFastest(order, class).seconds, 1) {
					score = math.Inf(1)
				}
			}
			if score < bestScore {
				bestOrder, bestScore = order, score
			}
		}
		for class := range space.classes {
			addTrials(bestOrder, class)
		}
		if len(pending) > 0 {
			continue
		}
		var choices classChoices
		for class, maxTokens := range space.classes {
			choices = append(choices, classChoice{maxTokens, findFastest(bestOrder, class).config})
		}
		return choices, nil
	}
}
