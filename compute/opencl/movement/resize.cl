// Resamples two neighbouring axes. The walk is over the output as [outer, rows, columns, inner],
// and a work-item takes LANES elements of the last.

#if LANES == 4
typedef float4 Lanes;
#define LOAD_LANES LOAD4
#define STORE_LANES STORE4
#else
typedef float Lanes;
#define LOAD_LANES LOAD
#define STORE_LANES STORE
#endif

typedef struct {
  int offset;
  float weight;
} Tap;

// `taps` holds `height` for each row, and then `width` for each column. A weight of 0 must not turn
// an infinity into NaN.
kernel void interpolate(global OUTPUT* POINTER(to), int count, Walk walk,
                        global const INPUT* POINTER(from), Axes strides,
                        global const Tap* POINTER(taps), int height, int width) {
  BIND(to); BIND(from); BIND(taps);
  if (get_global_id(0) >= count) return;
  const Axes position = position_of(walk, get_global_id(0));
  const int first = offset_of(position, strides);
  global const Tap* row_taps = taps + position.at[2] * height;
  global const Tap* column_taps = taps + walk.extent.at[2] * height + position.at[1] * width;
#ifdef TAPS
  height = width = TAPS;
#endif
  Lanes sum = 0;
  for (int y = 0; y < height; ++y) {
    const Tap row = row_taps[y];
    for (int x = 0; x < width; ++x) {
      const Tap column = column_taps[x];
      const float weight = row.weight * column.weight;
      const Lanes elements = LOAD_LANES(INPUT, from, first + row.offset + column.offset);
      sum += weight != 0 ? weight * elements : (Lanes)(0);
    }
  }
  STORE_LANES(OUTPUT, to, get_global_id(0) * LANES, sum);
}
