// Conversions between reals of type T and integers of type Q, with scales of type S. A work-item has
// four neighbouring elements.

// As in quantise.cc. A tensor is [outer, length, inner], and `block` is 0 or the size of a block.
typedef struct {
  int length, inner, block;
} Spread;

typedef JOIN(Q, 4) Integers;

// Where element `i` has its scale and zero point.
INLINE int parameter_of(int i, Spread spread) {
  if (spread.length == 1 && spread.block == 0) return 0;
  const int line = i / spread.inner;
  const int outer = line / spread.length;
  const int along = line - outer * spread.length;
  if (spread.block == 0) return along;
  const int blocks = (spread.length + spread.block - 1) / spread.block;
  return (outer * blocks + along / spread.block - line) * spread.inner + i;
}

// Elements beyond the end repeat the last.
#define FOUR(type, each)                                                               \
  (type)(each(first), each(min(first + 1, count - 1)), each(min(first + 2, count - 1)), \
         each(min(first + 3, count - 1)))
#define SCALE(i) LOAD(S, scale, parameter_of(i, spread))
#define ZERO_POINT(i) (zero_point ? (int)zero_point[parameter_of(i, spread)] : 0)
#define REAL(i) LOAD(T, input, i)
#define INTEGER(i) (int)input[i]

kernel void quantise(global const T* POINTER(input), global const S* POINTER(scale),
                     global const Q* POINTER(zero_point), global Q* POINTER(output), int count,
                     Spread spread, int2 range) {
  BIND(input); BIND(scale); BIND(zero_point); BIND(output);
  const int first = get_global_id(0) * 4;
  if (first >= count) return;
  const bool is_whole = first + 4 <= count;
  const float4 reals = is_whole ? LOAD4(T, input, first) : FOUR(float4, REAL);
  const int4 levels = quantise4(divide4(reals, FOUR(float4, SCALE)), FOUR(int4, ZERO_POINT), range);
  if (is_whole) {
    *(global Integers*)(output + first) = JOIN(JOIN(convert_, Q), 4)(levels);
    return;
  }
  output[first] = levels.s0;
  if (first + 1 < count) output[first + 1] = levels.s1;
  if (first + 2 < count) output[first + 2] = levels.s2;
}

kernel void dequantise(global const Q* POINTER(input), global const S* POINTER(scale),
                       global const Q* POINTER(zero_point), global T* POINTER(output), int count,
                       Spread spread) {
  BIND(input); BIND(scale); BIND(zero_point); BIND(output);
  const int first = get_global_id(0) * 4;
  if (first >= count) return;
  const bool is_whole = first + 4 <= count;
  const int4 levels =
      is_whole ? convert_int4(*(global const Integers*)(input + first)) : FOUR(int4, INTEGER);
  const int4 zeros = FOUR(int4, ZERO_POINT);
  const float4 steps = sizeof(Q) < 4
                           ? convert_float4(levels - zeros)
                           : convert_float4(convert_long4(levels) - convert_long4(zeros));
  const float4 reals = steps * FOUR(float4, SCALE);
  if (is_whole) {
    STORE4(T, output, first, reals);
    return;
  }
  STORE(T, output, first, reals.s0);
  if (first + 1 < count) STORE(T, output, first + 1, reals.s1);
  if (first + 2 < count) STORE(T, output, first + 2, reals.s2);
}
