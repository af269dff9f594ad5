// What integer kernels share: the reference backend's rounding, and bytes moved a word at a time.
//
// A UINT8 tensor and its zero point are read with their top bits flipped, which takes 128 from
// both, so one program serves both 8-bit types. An argument named `flip` is that bit in all four
// bytes of a word, or 0 for INT8.
#pragma OPENCL FP_CONTRACT OFF

#if PTX
INLINE float divide(float a, float b) {
  float quotient;
  asm("div.rn.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}
// Never merged with a following addition.
INLINE float multiply(float a, float b) {
  float product;
  asm("mul.rn.f32 %0, %1, %2;" : "=f"(product) : "f"(a), "f"(b));
  return product;
}
INLINE float4 multiply4(float4 a, float4 b) {
  return (float4)(multiply(a.s0, b.s0), multiply(a.s1, b.s1), multiply(a.s2, b.s2),
                  multiply(a.s3, b.s3));
}
INLINE int add_products(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
#else
// Correctly rounded, where OpenCL's division may be 2.5 units off. One Newton step leaves one of
// the two floats around the quotient, and their remainders are exact.
INLINE float divide(float a, float b) {
  const float rough = a / b;
  const float near = rough + fma(-rough, b, a) / b;
  const float remainder = fma(-near, b, a);
  const float other = as_float(as_int(near) + ((remainder < 0) == (a < 0) ? 1 : -1));
  const float best = fabs(fma(-other, b, a)) < fabs(remainder) ? other : near;
  return isnormal(near) ? best : rough;
}
INLINE float4 multiply4(float4 a, float4 b) { return a * b; }
// Of four pairs of signed bytes.
INLINE int add_products(uint a, uint b, int sum) {
#pragma unroll
  for (int shift = 0; shift < 32; shift += 8) sum += (char)(a >> shift) * (char)(b >> shift);
  return sum;
}
#endif

INLINE float4 divide4(float4 a, float4 b) {
  return (float4)(divide(a.s0, b.s0), divide(a.s1, b.s1), divide(a.s2, b.s2), divide(a.s3, b.s3));
}

// As `IntegerRange::Quantise`, for a range of 16 bits at most.
INLINE int4 quantise4(float4 steps, int4 zero_point, int2 range) {
  const float4 shifted = rint(steps) + convert_float4(zero_point);
  return convert_int4(fmin(fmax(shifted, (float)range.x), (float)range.y));
}

// Bytes `at`, `at + stride` and so on. Those from the `count`th are 0, and are not read.
INLINE uint load_word(global const uchar* bytes, int at, int stride, int count) {
  if (stride == 1 && count >= 4 && at % 4 == 0) return *(global const uint*)(bytes + at);
  uint word = 0;
  for (int i = 0; i < min(count, 4); ++i) word |= (uint)bytes[at + i * stride] << (8 * i);
  return word;
}

// The low bytes of the first `count` of `values`.
INLINE void store_word(global uchar* bytes, int at, int count, int4 values) {
  const uint word = as_uint(convert_uchar4(values & 0xff));
  if (count >= 4 && at % 4 == 0) {
    *(global uint*)(bytes + at) = word;
  } else {
    for (int i = 0; i < min(count, 4); ++i) bytes[at + i] = word >> (8 * i);
  }
}

INLINE int4 signed_bytes(uint word, uint flip) { return convert_int4(as_char4(word ^ flip)); }

// In all four bytes. Null stands for 0.
INLINE uint load_zero_point(global const uchar* zero_point) {
  return zero_point ? *zero_point * 0x01010101u : 0;
}

// A zero point as the number that it is, and not flipped.
INLINE int true_zero_point(global const uchar* zero_point, uint flip) {
  return flip ? *zero_point : as_char(*zero_point);
}

// One spatial axis of a convolution or pool; see `ops::WindowAxis`.
typedef struct {
  int input, output, kernel_size, stride, dilation, pad;
} Axis;

// The image of an output pixel, and where in it the window's first tap lies.
typedef struct {
  int image, top, left;
} Corner;

INLINE Corner corner_of(int pixel, Axis y, Axis x) {
  const int row = pixel / x.output;
  const int image = row / y.output;
  const Corner corner = {image, (row - image * y.output) * y.stride - y.pad,
                         (pixel - row * x.output) * x.stride - x.pad};
  return corner;
}

// The input pixel under a tap, or -1 in the padding.
INLINE int pixel_under(Corner corner, int tap_y, int tap_x, Axis y, Axis x) {
  const int row = corner.top + tap_y * y.dilation;
  const int column = corner.left + tap_x * x.dilation;
  const bool inside = row >= 0 && row < y.input && column >= 0 && column < x.input;
  return inside ? (corner.image * y.input + row) * x.input + column : -1;
}
