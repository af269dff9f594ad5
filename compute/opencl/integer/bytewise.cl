// Additions and pools of bytes. A work-item has four neighbouring elements of the output.

#define MOST_AXES 6

// As in bytewise.cc, from the last axis. Rank 0 means that both operands have the output's shape.
typedef struct {
  int rank;
  int extents[MOST_AXES], a_strides[MOST_AXES], b_strides[MOST_AXES];
} Broadcast;

INLINE float4 reals_of(uint word, global const float* scale, global const uchar* zero_point,
                       uint flip) {
  const int4 steps = signed_bytes(word, flip) - signed_bytes(load_zero_point(zero_point), flip);
  return multiply4(convert_float4(steps), (float4)*scale);
}

kernel void add(global const uchar* POINTER(a), global const float* POINTER(a_scale),
                global const uchar* POINTER(a_zero), global const uchar* POINTER(b),
                global const float* POINTER(b_scale), global const uchar* POINTER(b_zero),
                global const float* POINTER(scale), global const uchar* POINTER(zero_point),
                global uchar* POINTER(output), int count, Broadcast broadcast, uint flip,
                int2 range) {
  BIND(a); BIND(a_scale); BIND(a_zero); BIND(b); BIND(b_scale); BIND(b_zero); BIND(scale);
  BIND(zero_point); BIND(output);
  const int first = get_global_id(0) * 4;
  if (first >= count) return;
  uint a_word;
  uint b_word;
  if (broadcast.rank == 0) {
    a_word = load_word(a, first, 1, count - first);
    b_word = load_word(b, first, 1, count - first);
  } else {
    int4 rest = min(first + (int4)(0, 1, 2, 3), (int4)(count - 1));
    int4 a_at = 0;
    int4 b_at = 0;
#pragma unroll
    for (int axis = 0; axis < MOST_AXES; ++axis) {
      if (axis >= broadcast.rank) continue;
      const int4 outer = rest / broadcast.extents[axis];
      const int4 index = rest - outer * broadcast.extents[axis];
      rest = outer;
      a_at += index * broadcast.a_strides[axis];
      b_at += index * broadcast.b_strides[axis];
    }
    a_word = as_uint((uchar4)(a[a_at.s0], a[a_at.s1], a[a_at.s2], a[a_at.s3]));
    b_word = as_uint((uchar4)(b[b_at.s0], b[b_at.s1], b[b_at.s2], b[b_at.s3]));
  }
  const float4 sum = reals_of(a_word, a_scale, a_zero, flip) + reals_of(b_word, b_scale, b_zero, flip);
  store_word(output, first, count - first,
             quantise4(divide4(sum, (float4)*scale), (int4)true_zero_point(zero_point, flip), range));
}

kernel void max_pool(global const uchar* POINTER(input), global uchar* POINTER(output), int pixels,
                     int channels, Axis y, Axis x, uint flip) {
  BIND(input); BIND(output);
  const int quads = (channels + 3) / 4;
  const int pixel = get_global_id(0) / quads;
  if (pixel >= pixels) return;
  const int first = (get_global_id(0) - pixel * quads) * 4;
  const Corner corner = corner_of(pixel, y, x);
  int4 greatest = -128;
  for (int tap_y = 0; tap_y < y.kernel_size; ++tap_y) {
    for (int tap_x = 0; tap_x < x.kernel_size; ++tap_x) {
      const int source = pixel_under(corner, tap_y, tap_x, y, x);
      if (source < 0) continue;
      const uint word = load_word(input, source * channels + first, 1, channels - first);
      greatest = max(greatest, signed_bytes(word, flip));
    }
  }
  store_word(output, pixel * channels + first, channels - first, greatest ^ (int)(flip & 0xff));
}
