// Any chain of element-wise operators. A work-item computes LANES adjacent elements, which lie in
// memory as the unsigned type of their size. family.cc generates the macros:
//   PARAMETERS   the inputs, their strides and the numbers
//   READ_INPUTS  a READ for each input
//   COMPUTE      the statements for one `lane`, whose result is RESULT

INLINE float from_f32(uint bits) { return as_float(bits); }
INLINE uint to_f32(float x) { return as_uint(x); }
INLINE float from_f16(ushort bits) { return vload_half(0, (private const half*)&bits); }
INLINE ushort to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (private half*)&bits);
  return bits;
}

// A device's division may be some units off in the last place, which Floor or Cast would make a
// whole 1. The remainder corrects it.
INLINE float quotient(float x, float y) {
  const float estimate = x / y;
  const float corrected = estimate + fma(-estimate, y, x) / y;
  return isfinite(corrected) && estimate != 0 ? corrected : estimate;
}

INLINE float softplus(float x) { return (x < 0 ? 0 : x) + log1p(exp(-fabs(x))); }

INLINE ulong integer_power(long base, long exponent) {
  // The exact result is then a fraction, which truncates.
  if (exponent < 0 && base != 1 && base != -1) return 0;
  ulong power = 1;
  ulong square = base;
  for (ulong bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) power *= square;
  }
  return power;
}

// Dividing by 0 may trap, and so may dividing the least integer by -1.
#define IS_MINUS_ONE(y) (y < 0 && y == -1)
#define SAFE_DIVISOR(y, fault) (y == 0 ? (*fault = 1) : IS_MINUS_ONE(y) ? 1 : y)
// `%` beside `/` compiles to an instruction that Oclgrind lacks.
#define REMAINDER(x, y) (x - x / y * y)

#if LANES == 1
#define WHOLE(BITS) BITS
#else
#define WHOLE(BITS) JOIN(BITS, LANES)
#endif
#define LANES_OF(BITS) \
  union {              \
    WHOLE(BITS) whole; \
    BITS lane[LANES];  \
  }

// Along the innermost axis an input is either dense or repeated.
#define READ(BITS, name, tensor, strides)                  \
  LANES_OF(BITS) name;                                     \
  BIND(tensor);                                            \
  tensor += offset_of(position, strides);                  \
  if (LANES > 1 && strides.at[0] != 0) {                   \
    name.whole = *(global const WHOLE(BITS)*)tensor;       \
  } else {                                                 \
    name.whole = (WHOLE(BITS))(*tensor);                   \
  }

// Aligned, so that it is stored at once. Oclgrind cannot follow a vector that is built lane by lane.
typedef struct __attribute__((aligned(LANES * sizeof(OUTPUT_BITS)))) {
  OUTPUT_BITS lane[LANES];
} Results;

kernel void chain(global OUTPUT_BITS* POINTER(output), int count, Walk walk PARAMETERS) {
  BIND(output);
  if (get_global_id(0) >= count) return;
  const Axes position = position_of(walk, get_global_id(0));
  READ_INPUTS
  Results results;
  UNROLLED for (int lane = 0; lane < LANES; ++lane) {
    COMPUTE
    results.lane[lane] = RESULT;
  }
  ((global Results*)output)[get_global_id(0)] = results;
}
