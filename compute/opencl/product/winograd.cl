// The transforms of Winograd's F(TILE, 3), for a TILE of 2 or 4. Follows tail.cl; X is the input's
// type. The points are those of winograd.cc, and the last is infinity.
//
// A work-item takes one channel of one tile. Patches and products are [point][tile][channel].

#define SIDE (TILE + 2)
#define UNROLLED _Pragma("unroll")

// Each works in place on SIDE elements that are `step` apart. The second leaves TILE of them.
#if TILE == 2
INLINE void to_points(float* v, int step) {
  const float d0 = v[0], d1 = v[step], d2 = v[2 * step], d3 = v[3 * step];
  v[0] = d2 - d0;
  v[step] = d2 + d1;
  v[2 * step] = d2 - d1;
  v[3 * step] = d3 - d1;
}

INLINE void from_points(float* v, int step) {
  v[0] += v[step] + v[2 * step];
  v[step] += v[3 * step] - v[2 * step];
}
#else
INLINE void to_points(float* v, int step) {
  const float d0 = v[0], d1 = v[step], d2 = v[2 * step];
  const float d3 = v[3 * step], d4 = v[4 * step], d5 = v[5 * step];
  const float near_even = d4 - 2 * d2, near_odd = d3 - 2 * d1;
  const float far_even = d4 - 0.5f * d2, far_odd = d3 - 0.5f * d1;
  v[0] = d0 + d4 - 2.5f * d2;
  v[step] = near_even + M_SQRT1_2_F * near_odd;
  v[2 * step] = near_even - M_SQRT1_2_F * near_odd;
  v[3 * step] = far_even + M_SQRT2_F * far_odd;
  v[4 * step] = far_even - M_SQRT2_F * far_odd;
  v[5 * step] = d1 + d5 - 2.5f * d3;
}

INLINE void from_points(float* v, int step) {
  const float near_even = v[step] + v[2 * step], near_odd = v[step] - v[2 * step];
  const float far_even = v[3 * step] + v[4 * step], far_odd = v[3 * step] - v[4 * step];
  v[0] += near_even + far_even;
  v[step] = M_SQRT1_2_F * near_odd + M_SQRT2_F * far_odd;
  v[2 * step] = 0.5f * near_even + 2 * far_even;
  v[3 * step] = 0.5f * M_SQRT1_2_F * near_odd + 2 * M_SQRT2_F * far_odd + v[5 * step];
}
#endif

// The first output of a work-item's tile.
typedef struct {
  int image;
  int y;
  int x;
  int channel;
} Corner;

INLINE Corner corner_of(uint index, uint down, uint across, uint channels) {
  const uint tile = index / channels;
  const uint line = tile / across;
  const uint image = line / down;
  const Corner corner = {image, (line - image * down) * TILE, (tile - line * across) * TILE,
                         index - tile * channels};
  return corner;
}

// `count` is tiles times channels.
kernel void transform_patches(global const X* restrict POINTER(x),
                              global float* restrict POINTER(patches), int count, int down,
                              int across, int height, int width, int channels, int pad_top,
                              int pad_left) {
  BIND(x); BIND(patches);
  const int index = get_global_id(0);
  if (index >= count) return;
  const Corner corner = corner_of(index, down, across, channels);
  float patch[SIDE * SIDE];
  UNROLLED for (int i = 0; i < SIDE; ++i) {
    UNROLLED for (int j = 0; j < SIDE; ++j) {
      const uint row = corner.y - pad_top + i;
      const uint column = corner.x - pad_left + j;
      const uint pixel = (corner.image * height + row) * width + column;
      patch[i * SIDE + j] = 0;
      if ((row < height) & (column < width)) {
        patch[i * SIDE + j] = LOAD(X, x, pixel * channels + corner.channel);
      }
    }
  }
  UNROLLED for (int i = 0; i < SIDE; ++i) to_points(patch + i, SIDE);
  UNROLLED for (int i = 0; i < SIDE; ++i) to_points(patch + i * SIDE, 1);
  UNROLLED for (int i = 0; i < SIDE * SIDE; ++i) patches[i * count + index] = patch[i];
}

kernel void transform_products(global const float* restrict POINTER(products), int count, int down,
                               int across, int height, int width, int channels, TAIL_PARAMETERS) {
  BIND(products); BIND_TAIL;
  const int index = get_global_id(0);
  if (index >= count) return;
  const Corner corner = corner_of(index, down, across, channels);
  float sums[SIDE * SIDE];
  UNROLLED for (int i = 0; i < SIDE * SIDE; ++i) sums[i] = products[i * count + index];
  UNROLLED for (int i = 0; i < SIDE; ++i) from_points(sums + i, SIDE);
  UNROLLED for (int i = 0; i < TILE; ++i) from_points(sums + i * SIDE, 1);

  const int first = ((corner.image * height + corner.y) * width + corner.x) * channels;
#define EACH_OUTPUT                                                                   \
  UNROLLED for (int i = 0; i < TILE; ++i) UNROLLED for (int j = 0; j < TILE; ++j) if ( \
      (corner.y + i < height) & (corner.x + j < width))
#define OUTPUT_INDEX (first + (i * width + j) * channels + corner.channel)
  EACH_OUTPUT sums[i * SIDE + j] = ADD_OPERANDS(sums[i * SIDE + j], corner.channel, OUTPUT_INDEX);
  EACH_OUTPUT ACTIVATE_AND_STORE(sums[i * SIDE + j], OUTPUT_INDEX);
}
