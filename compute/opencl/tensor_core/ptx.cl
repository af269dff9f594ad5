// The instructions of NVIDIA's GPUs from capability 8.0 that multiply.cl is written in.
// emulation.cl has the same functions in plain OpenCL C.
//
// A chunk is 16 bytes, and `place` is an offset in bytes into `memory`. A warp is 32 work-items,
// which must call `load_matrices` and `multiply_add` together.

#define UNROLL _Pragma("unroll")
// How much of the start of `memory` these functions keep for themselves.
#define RESERVED_CHUNKS 0

INLINE uint local_address(local uint4* memory, uint place) { return (uint)(size_t)memory + place; }

// If `wanted`, starts to copy a chunk, or zeros unless it is `inside` its tensor.
INLINE void start_copy(local uint4* memory, uint place, global const uint4* source, bool inside,
                       bool wanted) {
  __asm__ volatile("{ .reg .pred wanted; setp.ne.u32 wanted, %3, 0;\n"
                   "@wanted cp.async.cg.shared.global [%0], [%1], 16, %2; }"
                   :
                   : "r"(local_address(memory, place)), "l"(source), "r"(inside ? 16 : 0),
                     "r"((uint)wanted)
                   : "memory");
}

// Makes a batch of this work-item's copies since the last.
INLINE void close_batch(void) { __asm__ volatile("cp.async.commit_group;" : : : "memory"); }
// Waits for all its batches but the newest `pending`, which is a constant.
#define AWAIT_BATCHES(pending) \
  __asm__ volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory")

// Lane l names row l % 8 of matrix l / 8, a chunk, and gets word l % 4 of row l / 4 of all four.
INLINE uint4 load_matrices(local uint4* memory, uint place) {
  uint x, y, z, w;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "r"(local_address(memory, place))
                   : "memory");
  return (uint4)(x, y, z, w);
}

#if HALF
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#endif

// Adds the product of 16 rows and 8 columns, each two chunks deep, to `sums`. With r = lane / 4 and
// w = lane % 4, `a` has word w of the first chunk of rows r and r + 8, and then of their second;
// `b` has word w of both chunks of column r; and `sums` has columns 2w and 2w + 1 of those rows.
INLINE float4 multiply_add(local uint4* memory, uint4 a, uint2 b, float4 sums) {
  float x = sums.x, y = sums.y, z = sums.z, w = sums.w;
  __asm__ volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : "+f"(x), "+f"(y), "+f"(z), "+f"(w)
                   : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  return (float4)(x, y, z, w);
}

// To nearest, ties away from zero. The tensor cores would truncate.
INLINE uint round_to_tf32(uint bits) {
  uint rounded;
  __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(bits)));
  return rounded;
}

INLINE uint pack_halves(float2 pair) {
  uint word;
  __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(pair.x), "f"(pair.y));
  return word;
}

INLINE float2 unpack_halves(uint word) {
  float x, y;
  __asm__("{ .reg .b16 low, high; mov.b32 {low, high}, %2;\n"
          "cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
          : "=f"(x), "=f"(y)
          : "r"(word));
  return (float2)(x, y);
}
