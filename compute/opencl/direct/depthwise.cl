// Depthwise convolution. Weights are [taps, output channels]; the residual has the type R.

#define DEPTHWISE_PARAMETERS                                                                  \
  global const X* restrict POINTER(input), global const float* restrict POINTER(weights),     \
      global const float* restrict POINTER(bias), global const R* restrict POINTER(residual), \
      global Y* restrict POINTER(output), Window window, float alpha, float beta
#define BIND_DEPTHWISE BIND(input); BIND(weights); BIND(bias); BIND(residual); BIND(output)

INLINE void finish(Lanes sum, global const R* residual, global Y* output, int offset, float alpha,
                   float beta) {
  if (residual) sum += LOAD_LANES(R, residual, offset);
  STORE_LANES(Y, output, offset, ACTIVATE_LANES(sum, alpha, beta));
}

#ifdef TAPS

// For an undilated window of TAPS x TAPS at STRIDE. A work-item makes ROWS x COLUMNS outputs, and
// reads each input under them once.
kernel void depthwise(DEPTHWISE_PARAMETERS) {
  BIND_DEPTHWISE;
  const Place tile = place_of_item(window, (window.y.output + ROWS - 1) / ROWS,
                                   (window.x.output + COLUMNS - 1) / COLUMNS);
  if (tile.image >= window.images) return;
  const int top = tile.y * ROWS * STRIDE - window.y.pad_begin;
  const int left = tile.x * COLUMNS * STRIDE - window.x.pad_begin;

  Lanes taps[TAPS * TAPS];
#pragma unroll
  for (int i = 0; i < TAPS * TAPS; ++i) {
    taps[i] = LOAD_LANES(f32, weights, i * window.channels + tile.channel);
  }
  const Lanes start = bias ? LOAD_LANES(f32, bias, tile.channel) : (Lanes)0;
  Lanes sums[ROWS * COLUMNS];
#pragma unroll
  for (int i = 0; i < ROWS * COLUMNS; ++i) sums[i] = start;

#pragma unroll
  for (int y = 0; y < (ROWS - 1) * STRIDE + TAPS; ++y) {
    const int first = input_offset(window, tile.image, top + y, left) + tile.channel;
    Lanes row[(COLUMNS - 1) * STRIDE + TAPS];
#pragma unroll
    for (int x = 0; x < (COLUMNS - 1) * STRIDE + TAPS; ++x) {
      const bool inside = is_inside(window.y, top + y) & is_inside(window.x, left + x);
      row[x] = inside ? LOAD_LANES(X, input, first + x * window.channels) : (Lanes)0;
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const int tap_row = y - r * STRIDE;
      if (tap_row < 0 || tap_row >= TAPS) continue;
#pragma unroll
      for (int i = 0; i < COLUMNS * TAPS; ++i) {
        const int c = i % COLUMNS, tap = i / COLUMNS;
        sums[r * COLUMNS + c] += row[c * STRIDE + tap] * taps[tap_row * TAPS + tap];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < ROWS * COLUMNS; ++i) {
    const int y = tile.y * ROWS + i / COLUMNS;
    const int x = tile.x * COLUMNS + i % COLUMNS;
    if (y < window.y.output && x < window.x.output) {
      finish(sums[i], residual, output, output_offset(window, tile.image, y, x) + tile.channel,
             alpha, beta);
    }
  }
}

#else

// For any window. With more outputs than inputs, WIDTH is 1.
kernel void depthwise(DEPTHWISE_PARAMETERS) {
  BIND_DEPTHWISE;
  const Place at = place_of_item(window, window.y.output, window.x.output);
  if (at.image >= window.images) return;
  const int channel =
      WIDTH == 1 ? at.channel / (window.output_channels / window.channels) : at.channel;
  const int2 rows = taps_inside(window.y, at.y);
  const int2 columns = taps_inside(window.x, at.x);
  Lanes sum = bias ? LOAD_LANES(f32, bias, at.channel) : (Lanes)0;
  for (int i = rows.s0; i < rows.s1; ++i) {
    const int y = tap_position(window.y, at.y, i);
    for (int j = columns.s0; j < columns.s1; ++j) {
      const int from = input_offset(window, at.image, y, tap_position(window.x, at.x, j));
      const int tap = i * window.x.kernel_size + j;
      sum += LOAD_LANES(X, input, from + channel) *
             LOAD_LANES(f32, weights, tap * window.output_channels + at.channel);
    }
  }
  finish(sum, residual, output, output_offset(window, at.image, at.y, at.x) + at.channel, alpha,
         beta);
}

#endif
