// Transposed convolution. Weights are [taps, channels, output channels of a group].
//
// Outputs that lie a stride apart take the same taps from neighbouring inputs, so a work-item makes
// PIXELS such outputs of one row. It reads DEPTH input channels, 1 or 4, at a time.

// The input whose `tap` lands on `output`. Sets `lands` if there would be one in an endless input.
INLINE int source_of(Axis axis, int output, int tap, bool* lands) {
  const int distance = output + axis.pad_begin - tap * axis.dilation;
  const int source = distance / axis.stride;
  *lands = source * axis.stride == distance;
  return source;
}

// `row` and `matrix` are the offsets of the group's first channel, in pixel 0 and in the weights.
INLINE void add_tap(global const X* input, int row, int left, global const float* weights,
                    int matrix, Window window, int depth, int group_outputs, Lanes* sums) {
#pragma unroll 2
  for (int c = 0; c < depth; c += DEPTH) {
    Lanes w[DEPTH];
#pragma unroll
    for (int d = 0; d < DEPTH; ++d) {
      w[d] = LOAD_LANES(f32, weights, matrix + (c + d) * group_outputs);
    }
#pragma unroll
    for (int p = 0; p < PIXELS; ++p) {
      const bool inside = is_inside(window.x, left + p);
      const int from = row + (left + p) * window.channels + c;
#if DEPTH == 4
      const float4 x = inside ? LOAD4(X, input, from) : (float4)0;
      sums[p] = sums[p] + x.s0 * w[0] + x.s1 * w[1] + x.s2 * w[2] + x.s3 * w[3];
#else
      sums[p] += (inside ? LOAD(X, input, from) : 0) * w[0];
#endif
    }
  }
}

// `columns` work-items share a row.
kernel void transposed(global const X* restrict POINTER(input),
                       global const float* restrict POINTER(weights),
                       global const float* restrict POINTER(bias),
                       global Y* restrict POINTER(output), Window window, int groups, int columns) {
  BIND(input); BIND(weights); BIND(bias); BIND(output);
  const Place at = place_of_item(window, window.y.output, columns);
  if (at.image >= window.images) return;
  const int stride = window.x.stride;
  const int first = at.x + at.x / stride * stride * (PIXELS - 1);
  const int depth = window.channels / groups;
  const int group_outputs = window.output_channels / groups;
  const int group = at.channel / group_outputs;
  const int first_channel = group * depth;

  const Lanes start = bias ? LOAD_LANES(f32, bias, at.channel) : (Lanes)0;
  Lanes sums[PIXELS];
#pragma unroll
  for (int p = 0; p < PIXELS; ++p) sums[p] = start;
  for (int i = 0; i < window.y.kernel_size; ++i) {
    bool lands;
    const int y = source_of(window.y, at.y, i, &lands);
    if (!lands || !is_inside(window.y, y)) continue;
    const int row = input_offset(window, at.image, y, 0) + first_channel;
    for (int j = 0; j < window.x.kernel_size; ++j) {
      const int left = source_of(window.x, first, j, &lands);
      if (!lands) continue;
      const int tap = i * window.x.kernel_size + j;
      const int matrix =
          (tap * window.channels + first_channel - group) * group_outputs + at.channel;
      add_tap(input, row, left, weights, matrix, window, depth, group_outputs, sums);
    }
  }
#pragma unroll
  for (int p = 0; p < PIXELS; ++p) {
    const int x = first + p * stride;
    if (x < window.x.output) {
      STORE_LANES(Y, output, output_offset(window, at.image, at.y, x) + at.channel, sums[p]);
    }
  }
}
