// The per-pixel operators. A work-item has one element of the output.

// As in graph/ops/vision/pixel.h.
enum { ABS_DIFF, ADD, SUBTRACT, MULTIPLY, AND, OR, XOR, NOT };
enum { L2, L1, RADIANS, DEGREES };

// Each of the `b_count` elements of `b` serves `repeats` neighbours, and then they start again.
kernel void combine(global const uchar* POINTER(a), global const uchar* POINTER(b),
                    global uchar* POINTER(output), int count, int repeats, int b_count,
                    int function, float scale) {
  BIND(a); BIND(b); BIND(output);
  if (get_global_id(0) >= count) return;
  const int i = get_global_id(0);
  const int x = a[i];
  const int y = b[i / repeats % b_count];
  int level = 255 - x;
  if (function == ABS_DIFF) level = abs(x - y);
  if (function == ADD) level = x + y;
  if (function == SUBTRACT) level = x - y;
  if (function == MULTIPLY) level = (int)rint(x * scale * y);
  if (function == AND) level = x & y;
  if (function == OR) level = x | y;
  if (function == XOR) level = x ^ y;
  output[i] = clamp(level, 0, 255);
}

// The tables are used again along the axes of [N,C] that they lack.
kernel void look_up(global const uchar* POINTER(input), global const uchar* POINTER(tables),
                    global uchar* POINTER(output), int count, int image_elements, int channels,
                    int table_count) {
  BIND(input); BIND(tables); BIND(output);
  if (get_global_id(0) >= count) return;
  const int i = get_global_id(0);
  const long table = (i / image_elements * channels + i % channels) % table_count;
  output[i] = tables[table * 256 + input[i]];
}

// A bound is a byte for each channel, the first one lowest.
kernel void mask_range(global const uchar* POINTER(input), global uchar* POINTER(output),
                       int pixels, int channels, uint lower, uint upper, int value) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= pixels) return;
  const int i = get_global_id(0);
  int mask = value;
  for (int channel = 0; channel < channels; ++channel) {
    const uchar level = input[i * channels + channel];
    if (level < (uchar)(lower >> 8 * channel) || level > (uchar)(upper >> 8 * channel)) mask = 0;
  }
  output[i] = mask;
}

kernel void polar(global const short* POINTER(across), global const short* POINTER(down),
                  global float* POINTER(output), int count, int measure) {
  BIND(across); BIND(down); BIND(output);
  if (get_global_id(0) >= count) return;
  const int i = get_global_id(0);
  const float x = across[i];
  const float y = down[i];
  if (measure == L2) {
    output[i] = sqrt(x * x + y * y);
  } else if (measure == L1) {
    output[i] = fabs(x) + fabs(y);
  } else {
    const float angle = atan2(y, x) + (y < 0 ? 2 * M_PI_F : 0);
    output[i] = measure == RADIANS ? angle : degrees(angle);
  }
}
