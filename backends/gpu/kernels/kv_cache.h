// One layer's KV cache, for the positions of all sequences. A thread scores a whole key, and threads
// share a value, so the two have different layouts for coalesced loads:
//
//     keys [KV head][vector][position][VECTOR_WIDTH], then values [KV head][position][HEAD_STRIDE]

#define HEAD_VECTORS (HEAD_STRIDE / VECTOR_WIDTH)

#if HALF_CACHE
typedef ushort CacheElement;
INLINE void store_cache_pair(GLOBAL CacheElement *target, float first, float second) {
    *(GLOBAL uint *)target = pack_half2(first, second);
}
INLINE void load_cache_vector(GLOBAL const CacheElement *cache, long vector, float *values) {
    uint bits[4];
    unpack_uint4(((GLOBAL const uint4 *)cache)[vector], bits);
    UNROLL for (int i = 0; i < VECTOR_WIDTH; i++) values[i] = extract_half(bits, i);
}
#else
typedef float CacheElement;
#define store_cache_pair store_float_pair
#define load_cache_vector load_vector
#endif

INLINE long key_index(int kv_capacity, int head, int position, int vector) {
    return ((long)head * HEAD_VECTORS + vector) * kv_capacity + position;
}

INLINE long value_index(int kv_capacity, int head, int position, int vector) {
    return ((long)(NUM_KV_HEADS + head) * kv_capacity + position) * HEAD_VECTORS + vector;
}
