// What ptx.cl does, slowly and on any device, so that multiply.cl can be tested without tensor
// cores. Lanes exchange registers through local memory, and so the whole group must call together.

#define UNROLL _Pragma("unroll 1")
#define RESERVED_CHUNKS (2 * ITEMS)

// The place of an unwanted copy is loaded but must never be multiplied, which NaNs would show.
INLINE void start_copy(local uint4* memory, uint place, global const uint4* source, bool inside,
                       bool wanted) {
  memory[place / 16] = !wanted ? (uint4)UINT_MAX : inside ? *source : (uint4)0;
}

INLINE void close_batch(void) {}
#define AWAIT_BATCHES(pending)

INLINE uint round_to_tf32(uint bits) { return isfinite(as_float(bits)) ? bits + 0x1000 : bits; }

INLINE uint pack_halves(float2 pair) {
  uint word;
  vstore_half2_rte(pair, 0, (private half*)&word);
  return word;
}

INLINE float2 unpack_halves(uint word) { return vload_half2(0, (private const half*)&word); }

// Posts two chunks, and returns those of the warp's first lane. The other lanes' follow.
INLINE local const uint4* post(local uint4* memory, uint4 first, uint4 second) {
  const int item = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  // See `store4_f32` for the `select`.
  memory[2 * item] = select(first, first, (int4)0);
  memory[2 * item + 1] = select(second, second, (int4)0);
  barrier(CLK_LOCAL_MEM_FENCE);
  return memory + item / 32 * 64;
}

INLINE uint4 load_matrices(local uint4* memory, uint place) {
  const int lane = get_local_id(0) % 32;
  local const uint* row = (local const uint*)post(memory, memory[place / 16], (uint4)0) +
                          lane / 4 * 8 + lane % 4;
  return (uint4)(row[0], row[64], row[128], row[192]);
}

INLINE float multiply_words(uint a, uint b) {
#if HALF
  return dot(unpack_halves(a), unpack_halves(b));
#else
  return as_float(a & ~0x1fffu) * as_float(b & ~0x1fffu);
#endif
}

INLINE float4 multiply_add(local uint4* memory, uint4 a, uint2 b, float4 sums) {
  const int lane = get_local_id(0) % 32;
  local const uint4* posted = post(memory, a, b.xyxy);
  UNROLL for (int word = 0; word < 4; ++word) {
    const uint4 rows = posted[2 * (lane / 4 * 4 + word)];
    const uint4 left = posted[2 * (lane % 4 * 8 + word) + 1];
    const uint4 right = posted[2 * (lane % 4 * 8 + 4 + word) + 1];
    sums += (float4)(multiply_words(rows.x, left.x) + multiply_words(rows.z, left.y),
                     multiply_words(rows.x, right.x) + multiply_words(rows.z, right.y),
                     multiply_words(rows.y, left.x) + multiply_words(rows.w, left.y),
                     multiply_words(rows.y, right.x) + multiply_words(rows.w, right.y));
  }
  return sums;
}
