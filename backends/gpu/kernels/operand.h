// Stores of a matmul's input. Its format is F32, or F16 or BF16 for tensor cores.

INLINE uint pack_operand_pair(int format, float first, float second) {
#if HAS_TENSOR_CORES
    if (format == BF16) return pack_bf16x2(first, second);
#endif
    return pack_half2(first, second);
}

INLINE void store_operand(int format, GLOBAL void *target, long index, float value) {
    if (format == F32) ((GLOBAL float *)target)[index] = value;
    else ((GLOBAL ushort *)target)[index] = (ushort)pack_operand_pair(format, value, 0.0f);
}

// The index is even.
INLINE void store_operand_pair(int format, GLOBAL void *target, long index, float first, float second) {
    if (format == F32) store_float_pair((GLOBAL float *)target + index, first, second);
    else ((GLOBAL uint *)target)[index / 2] = pack_operand_pair(format, first, second);
}

INLINE void store_operand_vector(int format, GLOBAL void *target, long vector, const float *values) {
    if (format == F32) {
        UNROLL for (int i = 0; i < 2; i++) {
            const float4 word = {values[4 * i], values[4 * i + 1], values[4 * i + 2], values[4 * i + 3]};
            ((GLOBAL float4 *)target)[2 * vector + i] = word;
        }
        return;
    }
    uint bits[4];
    UNROLL for (int i = 0; i < 4; i++) bits[i] = pack_operand_pair(format, values[2 * i], values[2 * i + 1]);
    const uint4 word = {bits[0], bits[1], bits[2], bits[3]};
    ((GLOBAL uint4 *)target)[vector] = word;
}
