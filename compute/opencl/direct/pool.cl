// Pooling. KIND is that of ops::Pool.

#define MAX_POOL 0
#define AVERAGE_POOL 1
#define LP_POOL 2

INLINE int counted_taps(Axis axis, int output, int counts_pads) {
  return counts_pads ? taps_before(axis, output, axis.input + axis.pad_end)
                     : taps_before(axis, output, axis.input) - taps_before(axis, output, 0);
}

INLINE Lanes pool_in(Lanes total, Lanes x, float p) {
  if (KIND == MAX_POOL) return LARGER(total, x);
  return total + (KIND == LP_POOL ? pow(fabs(x), (Lanes)p) : x);
}

kernel void pool(global const X* restrict POINTER(input), global Y* restrict POINTER(output),
                 Window window, int counts_pads, float p) {
  BIND(input); BIND(output);
  const Place at = place_of_item(window, window.y.output, window.x.output);
  if (at.image >= window.images) return;
  const int2 rows = taps_inside(window.y, at.y);
  const int2 columns = taps_inside(window.x, at.x);
  const float nothing = KIND == MAX_POOL ? -INFINITY : 0;
  const int step = window.x.dilation * window.channels;
  Lanes total = nothing;
  for (int i = rows.s0; i < rows.s1; ++i) {
    const int y = tap_position(window.y, at.y, i);
    // Three taps at a time, so that their loads overlap.
    for (int j = columns.s0; j < columns.s1; j += 3) {
      const int from =
          input_offset(window, at.image, y, tap_position(window.x, at.x, j)) + at.channel;
      const Lanes a = LOAD_LANES(X, input, from);
      const Lanes b = j + 1 < columns.s1 ? LOAD_LANES(X, input, from + step) : (Lanes)nothing;
      const Lanes c = j + 2 < columns.s1 ? LOAD_LANES(X, input, from + 2 * step) : (Lanes)nothing;
      total = pool_in(pool_in(pool_in(total, a, p), b, p), c, p);
    }
  }
  if (KIND == AVERAGE_POOL) {
    total /= (float)counted_taps(window.y, at.y, counts_pads) *
             counted_taps(window.x, at.x, counts_pads);
  }
  if (KIND == LP_POOL) total = pow(total, (Lanes)(1 / p));
  STORE_LANES(Y, output, output_offset(window, at.image, at.y, at.x) + at.channel, total);
}
