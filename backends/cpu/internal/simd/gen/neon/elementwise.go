package main

// The registers of package simd's constants, and of sigmoidActivation's polynomial.
const (
	expFloor = 16 + iota
	expCeiling
	log2E
	ln2High
	ln2Low
	taylor
	taylorTerms                      = 8
	polynomialFirst, polynomialTerms = 8, 7
)

func broadcast(parameter string, first, count int) {
	emit("MOVD %s, R2", parameter)
	for i := range count {
		emit("VLD1R.P 4(R2), [V%d.S4]", first+i)
	}
}

// horner leaves a polynomial of x in V3 or V4, and returns that register.
func horner(x, first, terms int) (result int) {
	result = first + terms - 1
	for term := terms - 2; term >= 0; term-- {
		next := 3 + term%2
		emit("VMOV V%d.B16, V%d.B16", first+term, next)
		fmla.emit(next, result, x)
		result = next
	}
	return result
}

// exp replaces V1 with 2^n · e^r, where |r| ≤ ln(2)/2.
func exp() {
	fmax.emit(1, 1, expFloor)
	fmin.emit(1, 1, expCeiling)
	fmul.emit(2, 1, log2E)
	fcvtns.emit(2, 2)
	scvtf.emit(3, 2)
	fmls.emit(1, 3, ln2High)
	fmls.emit(1, 3, ln2Low)
	emit("VSHL $23, V2.S4, V2.S4")
	emit("VADD V2.S4, V%d.S4, V1.S4", horner(1, taylor, taylorTerms))
}

// emitVectorLoop replaces each V0 of the parameter x with V1.
func emitVectorLoop(body func()) {
	emit("MOVD x_base+0(FP), R0")
	emit("MOVD x_len+8(FP), R1")
	label("loop")
	emit("VLD1 (R0), [V0.S4]")
	body()
	emit("VST1.P [V1.S4], 16(R0)")
	emit("SUBS $4, R1")
	emit("BGT loop")
}

func emitExp() {
	const sum, maxValue, scale = 5, 6, 7
	emitFunction("exp", 44)
	broadcast("table+32(FP)", expFloor, taylor+taylorTerms-expFloor)
	emit("FMOVS maxValue+24(FP), F%d", maxValue)
	emit("FMOVS scale+28(FP), F%d", scale)
	emit("VDUP V%d.S[0], V%[1]d.S4", maxValue)
	emit("VDUP V%d.S[0], V%[1]d.S4", scale)
	emit("VEOR V%d.B16, V%[1]d.B16, V%[1]d.B16", sum)
	emitVectorLoop(func() {
		fsub.emit(1, 0, maxValue)
		fmul.emit(1, 1, scale)
		exp()
		fadd.emit(sum, sum, 1)
	})
	faddp.emit(sum, sum, sum)
	faddp.emit(sum, sum, sum)
	emit("FMOVS F%d, sum+40(FP)", sum)
	emit("RET")
}

func emitSigmoidActivation() {
	emitFunction("sigmoidActivation", 40)
	broadcast("table+32(FP)", expFloor, taylor+taylorTerms-expFloor)
	broadcast("polynomial+24(FP)", polynomialFirst, polynomialTerms)
	emitVectorLoop(func() {
		fmul.emit(1, 0, 0)
		fmul.emit(1, 0, horner(1, polynomialFirst, polynomialTerms))
		exp()
		fadd.emit(1, 1, taylor)
		fdiv.emit(1, 0, 1)
	})
	emit("RET")
}
