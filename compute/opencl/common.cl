// What every program starts with: element types, their loads and stores, and activations.

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define INLINE static inline __attribute__((always_inline))

// A kernel's pointer to global memory arrives as a buffer and a byte offset: declare it as
// `global T* POINTER(name)`, and start the body with `BIND(name)`. Sub-buffers would do the same,
// but those of an arena overlap, and NVIDIA's driver crashes as it releases such.
#define POINTER(name) name##_buffer, ulong name##_first_byte
#define BIND(name)                 \
  __typeof__(name##_buffer) name = \
      (__typeof__(name##_buffer))((global char*)name##_buffer + name##_first_byte)

// Types as they lie in memory. `f16` may only be pointed to.
typedef float f32;
typedef half f16;
typedef ushort bf16;
typedef uchar flag;
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;

// Element `i` of a tensor of the float type `T`, as a `float`.
#define LOAD(T, tensor, i) JOIN(load_, T)(tensor, i)
#define STORE(T, tensor, i, value) JOIN(store_, T)(tensor, i, value)
// Four elements from `i`, a multiple of 4, of an `f32` or `f16` tensor.
#define LOAD4(T, tensor, i) JOIN(load4_, T)(tensor, i)
#define STORE4(T, tensor, i, value) JOIN(store4_, T)(tensor, i, value)

INLINE float load_f32(global const f32* tensor, int i) { return tensor[i]; }
INLINE void store_f32(global f32* tensor, int i, float value) { tensor[i] = value; }
INLINE float4 load4_f32(global const f32* tensor, int i) {
  return *(global const float4*)(tensor + i);
}
// Compilers drop the `select`. Without it, Oclgrind takes a vector literal for uninitialised.
INLINE void store4_f32(global f32* tensor, int i, float4 value) {
  *(global float4*)(tensor + i) = select(value, value, (int4)0);
}

INLINE float load_f16(global const f16* tensor, int i) { return vload_half(0, tensor + i); }
INLINE void store_f16(global f16* tensor, int i, float value) {
  vstore_half_rte(value, 0, tensor + i);
}
// Through a register, so that the access is one wide one on every compiler.
INLINE float4 load4_f16(global const f16* tensor, int i) {
  const uint2 bits = *(global const uint2*)(tensor + i);
  return vload_half4(0, (private const half*)&bits);
}
INLINE void store4_f16(global f16* tensor, int i, float4 value) {
  uint2 bits;
  vstore_half4_rte(value, 0, (private half*)&bits);
  *(global uint2*)(tensor + i) = bits;
}

INLINE float from_bf16(bf16 bits) { return as_float((uint)bits << 16); }
INLINE bf16 to_bf16(float value) {
  const uint bits = as_uint(value);
  return isnan(value) ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}
INLINE float load_bf16(global const bf16* tensor, int i) { return from_bf16(tensor[i]); }
INLINE void store_bf16(global bf16* tensor, int i, float value) { tensor[i] = to_bf16(value); }

// As in graph/ops/activation.h. A NaN stays one.
INLINE float activate_clip(float x, float alpha, float beta) {
  const float raised = x < alpha ? alpha : x;
  return raised > beta ? beta : raised;
}
INLINE float activate_leaky_relu(float x, float alpha, float beta) { return x < 0 ? alpha * x : x; }
INLINE float activate_sigmoid(float x, float alpha, float beta) { return 1 / (1 + exp(-x)); }
INLINE float activate_hard_sigmoid(float x, float alpha, float beta) {
  return activate_clip(alpha * x + beta, 0, 1);
}
INLINE float activate_hard_swish(float x, float alpha, float beta) {
  return x * activate_hard_sigmoid(x, 1.0f / 6, 0.5f);
}
INLINE float activate_silu(float x, float alpha, float beta) { return x / (1 + exp(-x)); }
INLINE float activate_tanh(float x, float alpha, float beta) { return tanh(x); }
INLINE float activate_gelu(float x, float alpha, float beta) {
  return 0.5f * x * (1 + erf(x * M_SQRT1_2_F));
}
INLINE float activate_gelu_tanh(float x, float alpha, float beta) {
  // (1 + tanh(u)) / 2 as a sigmoid, which stays accurate near 0.
  return x / (1 + exp(-2 * 0.7978845608f * (x + 0.044715f * x * x * x)));
}
#define ACTIVATE4(x, alpha, beta)                                        \
  (float4)(ACTIVATE((x).s0, alpha, beta), ACTIVATE((x).s1, alpha, beta), \
           ACTIVATE((x).s2, alpha, beta), ACTIVATE((x).s3, alpha, beta))
