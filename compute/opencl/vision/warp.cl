// `vision::Warp`, with a work-item for each output pixel.

#define WARP_REMAP 0
#define WARP_AFFINE 1
#define WARP_PERSPECTIVE 2

INLINE float row_product(global const f32* m, int x, int y) {
  return fma(m[0], (float)x, fma(m[1], (float)y, m[2]));
}

// A device's division may be 2.5 ulp off. One step of refinement nearly always rounds it correctly.
INLINE float quotient(float a, float b) {
  const float rough = a / b;
  const float refined = rough + fma(-rough, b, a) / b;
  return isfinite(refined) ? refined : rough;
}

INLINE int fixed_point(float coordinate, int bits, float farthest) {
  const float raised = coordinate > -farthest ? coordinate : -farthest;  // Also for a NaN.
  return (int)rint(fmin(raised, farthest) * (float)(1 << bits));
}

// Nearest sampling has 0 `bits` of fraction.
kernel void warp(global const u8* restrict POINTER(input),
                 global const f32* restrict POINTER(transform), global u8* restrict POINTER(output),
                 int pixels, int height, int width, int channels, int output_height,
                 int output_width, int kind, int transform_stride, int bits, float farthest,
                 int border, int border_value) {
  BIND(input); BIND(transform); BIND(output);
  if (get_global_id(0) >= pixels) return;
  const int image = (int)get_global_id(0) / (output_height * output_width);
  const int pixel = (int)get_global_id(0) % (output_height * output_width);
  input += image * height * width * channels;
  transform += image * transform_stride;

  float source_x, source_y;
  if (kind == WARP_REMAP) {
    source_x = transform[2 * pixel];
    source_y = transform[2 * pixel + 1];
  } else {
    const int row = pixel / output_width, column = pixel % output_width;
    source_x = row_product(transform, column, row);
    source_y = row_product(transform + 3, column, row);
    if (kind == WARP_PERSPECTIVE) {
      const float divisor = row_product(transform + 6, column, row);
      source_x = quotient(source_x, divisor);
      source_y = quotient(source_y, divisor);
    }
  }

  const int one = 1 << bits;
  const int x = fixed_point(source_x, bits, farthest), y = fixed_point(source_y, bits, farthest);
  const int x_fraction = x & (one - 1), y_fraction = y & (one - 1);
  const int taps = bits == 0 ? 1 : 4;
  int offsets[4], weights[4];
  for (int tap = 0; tap < taps; ++tap) {
    const int row = border_source((y >> bits) + tap / 2, height, border);
    const int column = border_source((x >> bits) + tap % 2, width, border);
    offsets[tap] = row < 0 || column < 0 ? -1 : (row * width + column) * channels;
    weights[tap] = (tap / 2 ? y_fraction : one - y_fraction) *
                   (tap % 2 ? x_fraction : one - x_fraction);
  }
  for (int c = 0; c < channels; ++c) {
    int sum = one * one / 2;
    for (int tap = 0; tap < taps; ++tap) {
      sum += weights[tap] * (offsets[tap] < 0 ? border_value : input[offsets[tap] + c]);
    }
    output[get_global_id(0) * channels + c] = sum >> (2 * bits);
  }
}
