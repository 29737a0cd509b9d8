// A matrix in FORMAT with NUM_VECTORS vectors in a row, as pack.go lays it out.
//
// Four rows make a quad. One vector of each of its rows, row after row, fills QUAD_PLANES words of
// 16 bytes. Word p of every vector makes plane p:
//
//     quad: [plane 0: NUM_VECTORS words] ... [plane QUAD_PLANES - 1] [4 f16 scales for each block]
//
// So every format is read in coalesced 16-byte loads, and a word is a tensor-core fragment as it
// stands (see matmul_mma.c). In 16 bits the layout is the row-major matrix, which cuBLAS reads too.
// In 4 bits a vector's even values precede its odd ones, so that one mask yields two adjacent f16.
// Another block format needs only its plane count, its scales and its two dequantize functions.

#define QUAD_ROWS 4
#define QUAD_PLANES (FORMAT == F32 ? 8 : FORMAT == Q8 ? 2 : FORMAT == Q4 ? 1 : 4)
#define IS_QUANTIZED (FORMAT >= Q8)
#define BLOCK_VECTORS 4       // of one quantization block
#define SCALE_WORD_VECTORS 8  // whose scales fill a word
#define SCALE_WORDS (IS_QUANTIZED ? CEIL_DIV(NUM_VECTORS, SCALE_WORD_VECTORS) : 0)
#define QUAD_STRIDE (QUAD_PLANES * NUM_VECTORS + SCALE_WORDS)

// One vector of each row of a quad. A row has QUAD_PLANES of the 32-bit parts.
typedef struct {
    uint bits[QUAD_ROWS * QUAD_PLANES], scales[2];
} PackedQuad;

INLINE void load_quad(GLOBAL const uint4 *weights, int quad, int vector, PackedQuad *packed) {
    weights += (long)quad * QUAD_STRIDE;
    UNROLL for (int plane = 0; plane < QUAD_PLANES; plane++)
        unpack_uint4(load_streaming(weights + plane * NUM_VECTORS + vector), packed->bits + 4 * plane);
    uint2 scales = {0, 0};
    if (IS_QUANTIZED) scales = ((GLOBAL const uint2 *)(weights + QUAD_PLANES * NUM_VECTORS))[vector / BLOCK_VECTORS];
    packed->scales[0] = scales.x;
    packed->scales[1] = scales.y;
}

// A quant goes into the top of a float's mantissa, since integer conversion is slow. The result is exact.
INLINE void dequantize(const uint *bits, float scale, float *values) {
    UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) {
#if FORMAT == F32
        values[i] = as_float(bits[i]);
#elif FORMAT == F16
        values[i] = extract_half(bits, i);
#elif FORMAT == BF16
        values[i] = extract_bf16(bits, i);
#elif FORMAT == Q8
        const uint quant = bits[i / 4] >> i % 4 * 8 & 255;
        values[i] = fmaf(as_float(0x43800000u | quant << 15), scale, -384.0f * scale);
#else
        const uint quant = bits[0] >> (i / 2 * 4 + i % 2 * 16) & 15;
        values[i] = fmaf(as_float(0x41800000u | quant << 19), scale, -24.0f * scale);
#endif
    }
}

INLINE void load_row_vector(GLOBAL const uint4 *weights, int row, int vector, float *values) {
    weights += (long)(row / QUAD_ROWS) * QUAD_STRIDE;
    uint bits[QUAD_PLANES];
    UNROLL for (int i = 0; i < QUAD_PLANES; i++) {
        const int part = row % QUAD_ROWS * QUAD_PLANES + i;
        bits[i] = ((GLOBAL const uint *)(weights + part / 4 * NUM_VECTORS + vector))[part % 4];
    }
    GLOBAL const ushort *scales = (GLOBAL const ushort *)(weights + QUAD_PLANES * NUM_VECTORS);
    const int scale_index = vector / BLOCK_VECTORS * QUAD_ROWS + row % QUAD_ROWS;
    dequantize(bits, IS_QUANTIZED ? half_to_float(scales[scale_index]) : 0.0f, values);
}
