// Convolutions and matrix products of bytes; see `ops::QuantisedProduct` and `ProductProblem`.

// As in product.cc.
typedef struct {
  Axis y, x;
  // `channels` and `columns` are those of one group.
  int rows, groups, channels, columns;
  // Strides in the weights, and how many channels may be read there.
  int matrix_stride, column_stride, tap_stride, channel_stride, stored_channels;
  uint input_flip, weight_flip, output_flip;
  // 1 if there is one for each output channel, and else 0.
  int weight_zero_step, weight_scale_step;
  int low, high;
} Product;

#define OPERANDS                                                                           \
  global const uchar* POINTER(input), global const uchar* POINTER(weights),                \
      global const uchar* POINTER(input_zero), global const uchar* POINTER(weight_zero),   \
      global const float* POINTER(input_scale), global const float* POINTER(weight_scale), \
      global const uint* POINTER(bias), global const float* POINTER(output_scale),         \
      global const uchar* POINTER(output_zero), global uchar* POINTER(output)
#define BIND_OPERANDS                                                                 \
  BIND(input); BIND(weights); BIND(input_zero); BIND(weight_zero); BIND(input_scale); \
  BIND(weight_scale); BIND(bias); BIND(output_scale); BIND(output_zero); BIND(output)

// What becomes of the sums of four neighbouring output channels.
typedef struct {
  int4 weight_zero;
  float4 scale;
  // The bits of INT32 or FP32.
  uint4 bias;
  bool is_scaled, is_quantised;
  int zero_point;
} Ending;

// Channels from the `count`th repeat the one before.
#define GATHER4(type, list, first, step, count)                                          \
  (type)(list[(first) * (step)], list[((first) + min(1, (count) - 1)) * (step)],         \
         list[((first) + min(2, (count) - 1)) * (step)],                                 \
         list[((first) + min(3, (count) - 1)) * (step)])

INLINE Ending load_ending(global const uchar* weight_zero, global const float* input_scale,
                          global const float* weight_scale, global const uint* bias,
                          global const float* output_scale, global const uchar* output_zero,
                          const Product* p, int first, int count) {
  Ending ending = {(int4)0, (float4)0, (uint4)0, input_scale != 0, output_scale != 0, 0};
  const int step = p->weight_zero_step;
  ending.weight_zero = signed_bytes(
      weight_zero ? load_word(weight_zero, first * step, step, count) : 0, p->weight_flip);
  if (bias) ending.bias = GATHER4(uint4, bias, first, 1, count);
  if (!ending.is_scaled) return ending;
  ending.scale = *input_scale * GATHER4(float4, weight_scale, first, p->weight_scale_step, count);
  if (!ending.is_quantised) return ending;
  ending.scale = divide4(ending.scale, (float4)*output_scale);
  ending.zero_point = true_zero_point(output_zero, p->output_flip);
  return ending;
}
#define LOAD_ENDING(first, count) \
  load_ending(weight_zero, input_scale, weight_scale, bias, output_scale, output_zero, &p, first, count)

INLINE void store_sums(global uchar* output, int at, int count, int4 sums, const Ending* ending,
                       const Product* p) {
  if (ending->is_quantised) {
    const float4 total = convert_float4(convert_long4(sums) + convert_long4(as_int4(ending->bias)));
    const int4 levels = quantise4(multiply4(total, ending->scale), (int4)ending->zero_point,
                                  (int2)(p->low, p->high));
    store_word(output, at, count, levels);
    return;
  }
  const float4 reals = multiply4(convert_float4(sums), ending->scale) + as_float4(ending->bias);
  const int4 bits = ending->is_scaled ? as_int4(reals) : sums;
  global int* target = (global int*)output + at;
  if (count >= 4 && at % 4 == 0) {
    *(global int4*)target = bits;
    return;
  }
  target[0] = bits.s0;
  if (count > 1) target[1] = bits.s1;
  if (count > 2) target[2] = bits.s2;
  if (count > 3) target[3] = bits.s3;
}

#ifndef SIDE

// A work-item has four groups, of one channel each, at one pixel.
kernel void depthwise(OPERANDS, Product p) {
  BIND_OPERANDS;
  const int quads = (p.groups + 3) / 4;
  const int row = get_global_id(0) / quads;
  if (row >= p.rows) return;
  const int first = (get_global_id(0) - row * quads) * 4;
  const int count = p.groups - first;
  const Ending ending = LOAD_ENDING(first, count);
  const int4 zero = signed_bytes(load_zero_point(input_zero), p.input_flip);
  const Corner corner = corner_of(row, p.y, p.x);
  int4 sums = 0;
  int weight_at = first * p.matrix_stride;
  for (int tap_y = 0; tap_y < p.y.kernel_size; ++tap_y) {
    for (int tap_x = 0; tap_x < p.x.kernel_size; ++tap_x, weight_at += p.tap_stride) {
      const int pixel = pixel_under(corner, tap_y, tap_x, p.y, p.x);
      if (pixel < 0) continue;
      const uint a = load_word(input, pixel * p.groups + first, 1, count);
      const uint b = load_word(weights, weight_at, p.matrix_stride, count);
      sums += (signed_bytes(a, p.input_flip) - zero) *
              (signed_bytes(b, p.weight_flip) - ending.weight_zero);
    }
  }
  store_sums(output, row * p.groups + first, count, sums, &ending, &p);
}

#else

// A group of SIDE x SIDE work-items has a square tile of the output, and each of them has
// QUADS x QUADS blocks of 4 x 4. The depth is cut into chunks: 16 channels of one tap.
#define TILE (SIDE * QUADS * 4)
// The chunks of each row and column in one step. Each work-item loads one of either.
#define CHUNKS (SIDE * SIDE / TILE)

INLINE uint4 load_chunk(global const uchar* bytes, int at, int stride, int count) {
  if (stride == 1 && count >= 16 && at % 16 == 0) return *(global const uint4*)(bytes + at);
  return (uint4)(load_word(bytes, at, stride, count),
                 load_word(bytes, at + 4 * stride, stride, count - 4),
                 load_word(bytes, at + 8 * stride, stride, count - 8),
                 load_word(bytes, at + 12 * stride, stride, count - 12));
}

// Ones in the first `count` bytes.
INLINE uint4 chunk_mask(int count) {
  const int4 bytes = clamp(count - (int4)(0, 4, 8, 12), (int4)0, (int4)4);
  return as_uint4(bytes == 4) | (((uint4)1 << as_uint4(8 * bytes)) - 1);
}

// Returns the sum of its bytes. `line` is a row or column of a tile whose words lie TILE apart.
INLINE int put_chunk(local uint* line, uint4 chunk) {
  line[0] = chunk.s0;
  line[TILE] = chunk.s1;
  line[2 * TILE] = chunk.s2;
  line[3 * TILE] = chunk.s3;
  const uint ones = 0x01010101;
  const int sum = add_products(chunk.s1, ones, add_products(chunk.s0, ones, 0));
  return add_products(chunk.s3, ones, add_products(chunk.s2, ones, sum));
}

INLINE int4 add_products4(uint a, uint4 b, int4 sums) {
  return (int4)(add_products(a, b.s0, sums.s0), add_products(a, b.s1, sums.s1),
                add_products(a, b.s2, sums.s2), add_products(a, b.s3, sums.s3));
}

// The bytes are multiplied as they are, and the zero points are made good at the end from the sums
// of rows and columns. `batch` is null, or has the matrices of both operands for each of the
// output's.
kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void tiled(
    OPERANDS, Product p, global const int2* POINTER(batch)) {
  BIND_OPERANDS; BIND(batch);
  local uint4 a_tile[CHUNKS * 4][TILE / 4];
  local uint4 b_tile[CHUNKS * 4][TILE / 4];
  const uint item = get_local_id(0);
  const int column_tiles = (p.columns + TILE - 1) / TILE;
  const int row_tiles = (p.rows + TILE - 1) / TILE;
  const int tile = get_group_id(0);
  const int band = tile / column_tiles;
  const int product = band / row_tiles;
  const int first_column = (tile - band * column_tiles) * TILE;
  const int first_row = (band - product * row_tiles) * TILE;
  const int group = batch ? 0 : product;
  const int2 matrices = batch ? batch[product] : (int2)(0, group);

  // Lines beyond the end repeat the last.
  const int line = item % TILE;
  const int slot = item / TILE;
  const Corner corner =
      corner_of(matrices.x * p.rows + min(first_row + line, p.rows - 1), p.y, p.x);
  const int column_at =
      matrices.y * p.matrix_stride + min(first_column + line, p.columns - 1) * p.column_stride;
  local uint* a_line = (local uint*)a_tile + slot * 4 * TILE + line;
  local uint* b_line = (local uint*)b_tile + slot * 4 * TILE + line;
  const uint padding = load_zero_point(input_zero);
  const int taps = p.y.kernel_size * p.x.kernel_size;
  const int tap_chunks = (p.channels + 15) / 16;
  const int across = item % SIDE;
  const int down = item / SIDE;
  const bool has_output = first_row + down * 4 < p.rows && first_column + across * 4 < p.columns;

  int4 sums[QUADS][QUADS][4];
#pragma unroll
  for (int i = 0; i < QUADS * QUADS * 4; ++i) sums[i / 4 / QUADS][i / 4 % QUADS][i % 4] = 0;
  int row_sum = 0;
  int column_sum = 0;
  for (int step = 0; step < taps * tap_chunks; step += CHUNKS) {
    const int tap = taps == 1 ? step + slot >= tap_chunks : (step + slot) / tap_chunks;
    const int channel = (step + slot - tap * tap_chunks) * 16;
    uint4 a = 0;
    uint4 b = 0;
    if (tap < taps) {
      const int tap_y = taps == 1 ? 0 : tap / p.x.kernel_size;
      const int pixel = pixel_under(corner, tap_y, tap - tap_y * p.x.kernel_size, p.y, p.x);
      const int count = p.channels - channel;
      a = padding;
      if (pixel >= 0) a = load_chunk(input, (pixel * p.groups + group) * p.channels + channel, 1, count);
      b = load_chunk(weights, column_at + tap * p.tap_stride + channel * p.channel_stride,
                     p.channel_stride, p.stored_channels - channel);
      a = (a ^ p.input_flip) & chunk_mask(count);
      b = (b ^ p.weight_flip) & chunk_mask(count);
    }
    row_sum += put_chunk(a_line, a);
    column_sum += put_chunk(b_line, b);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; has_output && k < CHUNKS * 4; ++k) {
#pragma unroll
      for (int block = 0; block < QUADS * QUADS; ++block) {
        const int i = block / QUADS;
        const int j = block % QUADS;
        const uint4 rows = a_tile[k][i * SIDE + down];
        const uint4 columns = b_tile[k][j * SIDE + across];
        sums[i][j][0] = add_products4(rows.s0, columns, sums[i][j][0]);
        sums[i][j][1] = add_products4(rows.s1, columns, sums[i][j][1]);
        sums[i][j][2] = add_products4(rows.s2, columns, sums[i][j][2]);
        sums[i][j][3] = add_products4(rows.s3, columns, sums[i][j][3]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  *a_line = row_sum;
  *b_line = column_sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int zero = signed_bytes(padding, p.input_flip).s0;
  const int first_pixel = batch ? product * p.rows : 0;
#pragma unroll
  for (int block = 0; block < QUADS * QUADS; ++block) {
    const int i = block / QUADS;
    const int j = block % QUADS;
    const int column = first_column + (j * SIDE + across) * 4;
    const int count = p.columns - column;
    if (count <= 0) continue;
    int4 row_sums = -taps * p.channels * zero;
    int4 column_sums = 0;
    for (int chunk = 0; chunk < CHUNKS; ++chunk) {
      row_sums += as_int4(a_tile[chunk * 4][i * SIDE + down]);
      column_sums += as_int4(b_tile[chunk * 4][j * SIDE + across]);
    }
    const Ending ending = LOAD_ENDING(group * p.columns + column, count);
#pragma unroll
    for (int r = 0; r < 4; ++r, row_sums = row_sums.s1230) {
      const int row = first_row + (i * SIDE + down) * 4 + r;
      if (row >= p.rows) continue;
      store_sums(output, ((first_pixel + row) * p.groups + group) * p.columns + column, count,
                 sums[i][j][r] - ending.weight_zero * row_sums.s0 - zero * column_sums, &ending, &p);
    }
  }
}

#endif
