// The product of a matrix, or of an image's windows, and a row-major matrix B whose rows are padded
// to a multiple of 4 elements. Follows tail.cl.
//
// A group makes TILE_ROWS x TILE_COLUMNS of the output, and goes through the depth TILE_DEPTH at a
// time: it multiplies one pair of tiles in local memory while the next pair is on its way. Each
// work-item keeps ITEM_ROWS x ITEM_COLUMNS sums, in blocks of 4 x 4. With several SLICES, that many
// work-items share each sum and take a part of every step.
//
// A, B             the types of the operands
// HALF_ARITHMETIC  each step is summed in `half`; sums over steps are always `float`
// WINDOWS          rows of A are windows, and not pixels
// WIDE_A           channels are a multiple of 4
// WIDE_Y           columns are a multiple of 4
// ON_CPU           work-items take turns, and their sums lie in memory between barriers

#if HALF_ARITHMETIC
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half number;
typedef half4 number4;
// Element by element, as NVIDIA's driver, on which this is tested, has no `convert_half4`.
#define CONVERT4(T, quad) (JOIN(T, 4))((T)(quad).s0, (T)(quad).s1, (T)(quad).s2, (T)(quad).s3)
#else
typedef float number;
typedef float4 number4;
#define CONVERT4(T, quad) (quad)
#endif

#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define SLICE_ITEMS (ITEMS_DOWN * ITEMS_ACROSS)
#define ITEMS (SLICE_ITEMS * SLICES)
#define SLICE_DEPTH (TILE_DEPTH / SLICES)

// A quad is four neighbouring elements.
#define ITEM_QUADS (ITEM_COLUMNS / 4)
#define DEPTH_QUADS (TILE_DEPTH / 4)
#define COLUMN_QUADS (TILE_COLUMNS / 4)
#define A_QUADS (TILE_ROWS * DEPTH_QUADS)
#define B_QUADS (TILE_DEPTH * COLUMN_QUADS)
#define A_LOADS ((A_QUADS + ITEMS - 1) / ITEMS)
#define B_LOADS ((B_QUADS + ITEMS - 1) / ITEMS)
// Whether the work-item's load `i` lies in a tile of that many quads.
#define IN_TILE(i, quads) ((quads) % ITEMS == 0 || item + (i) * ITEMS < (quads))

// A's tile is stored transposed. A gap after every fourth line spreads those stores over the banks.
#define A_GAP (DEPTH_QUADS >= 8 ? 1 : 8 / DEPTH_QUADS)
#define A_BAND (TILE_ROWS + A_GAP)
#define BUFFER_QUADS (DEPTH_QUADS * A_BAND + B_QUADS)
#define SUM_QUADS (SLICES > 1 ? SLICES * TILE_ROWS * COLUMN_QUADS : 0)
#define TILES_QUADS (2 * BUFFER_QUADS / (HALF_ARITHMETIC ? 2 : 1))

#define UNROLLED _Pragma("unroll")

// As in tiled_product.cc.
typedef struct {
  uint value;
  uint multiplier;
  uint shift;
} Factor;

typedef struct {
  Factor output;
  Factor kernel_size;
  int input;
  int stride;
  int dilation;
  int pad;
} Axis;

typedef struct {
  Axis y;
  Axis x;
  Factor channels;
  Factor column_tiles;
  Factor row_tiles;
  Factor splits;
  int rows;
  int columns;
  int depth;
  int split_depth;
  int a_pixel_stride;
  int a_product_stride;
  int y_row_stride;
  int y_product_stride;
  int y_split_stride;
  int bias_product_stride;
} Layout;

// Divides `*number`, which is below 2^31, and returns the remainder.
INLINE int take_digit(int* number, Factor base) {
  const uint whole = *number;
  *number = (mul_hi(whole, base.multiplier) + whole) >> base.shift;
  return whole - *number * base.value;
}

// A window's first tap, or the way from there to another. Offsets wrap around in the padding.
typedef struct {
  int y;
  int x;
  uint offset;
} Place;

INLINE Place place_of_row(Layout layout, int row) {
  Place place = {0, 0, row};
#if WINDOWS
  place.x = take_digit(&row, layout.x.output) * layout.x.stride - layout.x.pad;
  place.y = take_digit(&row, layout.y.output) * layout.y.stride - layout.y.pad;
  place.offset = ((uint)row * layout.y.input + place.y) * layout.x.input + place.x;
#endif
  place.offset *= layout.a_pixel_stride;
  return place;
}

INLINE Place place_of_depth(Layout layout, int k) {
  Place place = {0, 0, k};
#if WINDOWS
  const int channel = take_digit(&k, layout.channels);
  place.x = take_digit(&k, layout.x.kernel_size) * layout.x.dilation;
  place.y = k * layout.y.dilation;
  place.offset = ((uint)place.y * layout.x.input + place.x) * layout.a_pixel_stride + channel;
#endif
  return place;
}

INLINE bool is_inside(Layout layout, Place row, Place tap) {
  return !WINDOWS | (((uint)row.y + tap.y < layout.y.input) & ((uint)row.x + tap.x < layout.x.input));
}

// The quad from depth `k` of the work-item's rows. What lies past `end` is zero.
INLINE void fetch_a(Layout layout, global const A* a, const Place* rows, uint item, int k, int end,
                    float4* quads) {
#if WIDE_A
  const Place tap = place_of_depth(layout, k);
  UNROLLED for (int i = 0; i < A_LOADS; ++i) {
    quads[i] = 0;
    if (IN_TILE(i, A_QUADS) & (k < end) & is_inside(layout, rows[i], tap)) {
      quads[i] = LOAD4(A, a, rows[i].offset + tap.offset);
    }
  }
#else
  Place taps[4];
  UNROLLED for (int j = 0; j < 4; ++j) taps[j] = place_of_depth(layout, k + j);
  UNROLLED for (int i = 0; i < A_LOADS; ++i) {
    float elements[4];
    UNROLLED for (int j = 0; j < 4; ++j) {
      elements[j] = 0;
      if (IN_TILE(i, A_QUADS) & (k + j < end) & is_inside(layout, rows[i], taps[j])) {
        elements[j] = LOAD(A, a, rows[i].offset + taps[j].offset);
      }
    }
    quads[i] = (float4)(elements[0], elements[1], elements[2], elements[3]);
  }
#endif
}

INLINE void fetch_b(global const B* b, int stride, uint item, int k, int end, float4* quads) {
  UNROLLED for (int i = 0; i < B_LOADS; ++i) {
    const int line = k + i * (ITEMS / COLUMN_QUADS);
    quads[i] = 0;
    if (IN_TILE(i, B_QUADS) & (line < end)) quads[i] = LOAD4(B, b, line * stride);
  }
}

INLINE void stash(const float4* a_quads, const float4* b_quads, uint item, local number4* buffer) {
  local number* a = (local number*)(buffer + item % DEPTH_QUADS * A_BAND) + item / DEPTH_QUADS;
  UNROLLED for (int i = 0; i < A_LOADS; ++i, a += ITEMS / DEPTH_QUADS) {
    if (!IN_TILE(i, A_QUADS)) continue;
    const number4 quad = CONVERT4(number, a_quads[i]);
    a[0] = quad.s0;
    a[TILE_ROWS] = quad.s1;
    a[2 * TILE_ROWS] = quad.s2;
    a[3 * TILE_ROWS] = quad.s3;
  }
  UNROLLED for (int i = 0; i < B_LOADS; ++i) {
    if (!IN_TILE(i, B_QUADS)) continue;
    buffer[DEPTH_QUADS * A_BAND + item + i * ITEMS] = CONVERT4(number, b_quads[i]);
  }
}

#define EACH_SUM \
  UNROLLED for (int i = 0; i < ITEM_ROWS; ++i) UNROLLED for (int j = 0; j < ITEM_QUADS; ++j)

// `a` and `b` point to the work-item's first quads in its slice. Products lag one behind reads:
// `left` and `right` hold the operands that are yet to be multiplied, so that there is work to do
// while the first read after a barrier is on its way.
INLINE void multiply(local const number4* a, local const number4* b, number left[ITEM_ROWS],
                     number4 right[ITEM_QUADS], number4 sums[ITEM_ROWS][ITEM_QUADS]) {
#if ON_CPU
#pragma unroll 1
#else
#pragma unroll
#endif
  for (uint k = 0; k < SLICE_DEPTH; ++k) {
    number4 next_left[ITEM_ROWS / 4];
    number4 next_right[ITEM_QUADS];
    UNROLLED for (int i = 0; i < ITEM_ROWS / 4; ++i) {
      next_left[i] = a[k * (TILE_ROWS / 4) + k / 4 * A_GAP + i * ITEMS_DOWN];
    }
    UNROLLED for (int j = 0; j < ITEM_QUADS; ++j) {
      next_right[j] = b[k * COLUMN_QUADS + j * ITEMS_ACROSS];
    }
    EACH_SUM sums[i][j] += left[i] * right[j];
    UNROLLED for (int i = 0; i < ITEM_ROWS / 4; ++i) {
      left[4 * i] = next_left[i].s0;
      left[4 * i + 1] = next_left[i].s1;
      left[4 * i + 2] = next_left[i].s2;
      left[4 * i + 3] = next_left[i].s3;
    }
    UNROLLED for (int j = 0; j < ITEM_QUADS; ++j) right[j] = next_right[j];
  }
}

// Of these two, the first reads and the second writes the `count` elements from `index`, or the
// first four of them.
#if WIDE_Y
#define LOAD_QUAD(T, tensor, index, count) LOAD4(T, tensor, index)
#define STORE_QUAD(index, count, quad) STORE4(Y, y, index, quad)
#else
#define LOAD_QUAD(T, tensor, index, count)                                                      \
  (float4)(LOAD(T, tensor, index), LOAD(T, tensor, index + min(1, count - 1)),                  \
           LOAD(T, tensor, index + min(2, count - 1)), LOAD(T, tensor, index + min(3, count - 1)))
#define STORE_QUAD(index, count, quad)              \
  {                                                 \
    STORE(Y, y, index, quad.s0);                    \
    if (count > 1) STORE(Y, y, index + 1, quad.s1); \
    if (count > 2) STORE(Y, y, index + 2, quad.s2); \
    if (count > 3) STORE(Y, y, index + 3, quad.s3); \
  }
#endif

// The sums that a work-item finishes, and how far their rows lie from the first.
#if SLICES > 1
#define FINAL_ROWS ((TILE_ROWS * COLUMN_QUADS + ITEMS - 1) / ITEMS)
#define FINAL_QUADS 1
#define ROW_STEP(i) ((i) * (ITEMS / COLUMN_QUADS))
#else
#define FINAL_ROWS ITEM_ROWS
#define FINAL_QUADS ITEM_QUADS
#define ROW_STEP(i) ITEM_ROW_STEP(i)
#endif
#define ITEM_ROW_STEP(i) ((i) / 4 * 4 * ITEMS_DOWN + (i) % 4)

// `rows` and `columns` count those of the output from the first sum on, which is element `first`.
INLINE void finish(float4 sums[ITEM_ROWS][ITEM_QUADS], int rows, int columns, int first_channel,
                   int first, int row_stride, global const BIAS* bias,
                   global const RESIDUAL* residual, global Y* y, float scale, float alpha,
                   float beta) {
  UNROLLED for (int j = 0; j < FINAL_QUADS; ++j) {
    const int column = 4 * j * ITEMS_ACROSS;
    const int count = columns - column;
    float4 addend = 0;
    if (bias && count > 0) addend = LOAD_QUAD(BIAS, bias, first_channel + column, count);
    UNROLLED for (int i = 0; i < FINAL_ROWS; ++i) sums[i][j] = scale * sums[i][j] + addend;
  }
  // Loads past the edge repeat the first, so that none is behind a branch and all overlap.
  if (residual) {
    UNROLLED for (int i = 0; i < FINAL_ROWS; ++i) {
      UNROLLED for (int j = 0; j < FINAL_QUADS; ++j) {
        const int column = 4 * j * ITEMS_ACROSS < columns ? 4 * j * ITEMS_ACROSS : 0;
        const int index = first + (ROW_STEP(i) < rows ? ROW_STEP(i) : 0) * row_stride + column;
        const int count = columns - column;
        sums[i][j] += LOAD_QUAD(RESIDUAL, residual, index, count);
      }
    }
  }
  UNROLLED for (int i = 0; i < FINAL_ROWS; ++i) {
    UNROLLED for (int j = 0; j < FINAL_QUADS; ++j) {
      const int column = 4 * j * ITEMS_ACROSS;
      const int count = columns - column;
      const int index = first + ROW_STEP(i) * row_stride + column;
      const float4 result = ACTIVATE4(sums[i][j], alpha, beta);
      if (ROW_STEP(i) < rows && count > 0) STORE_QUAD(index, count, result);
    }
  }
}

// Groups are numbered [product][split][row tile][column tile]. `pairs` holds the matrices of A and
// B for each product, or is null if those have the product's own number.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void tiled_product(
    Layout layout, global const A* restrict POINTER(a), global const B* restrict POINTER(b),
    global const int2* restrict POINTER(pairs), TAIL_PARAMETERS) {
  BIND(a); BIND(b); BIND(pairs); BIND_TAIL;
  local float4 memory[TILES_QUADS > SUM_QUADS ? TILES_QUADS : SUM_QUADS];
  local number4* const buffers = (local number4*)memory;

  int product = get_group_id(0);
  const int first_column = take_digit(&product, layout.column_tiles) * TILE_COLUMNS;
  const int first_row = take_digit(&product, layout.row_tiles) * TILE_ROWS;
  const int split = take_digit(&product, layout.splits);
  const int begin = split * layout.split_depth;
  const int end = begin + min(layout.split_depth, layout.depth - begin);
  const int2 pair = pairs ? pairs[product] : (int2)product;

  // Rows and columns past the edge repeat the last, and their sums are dropped.
  const uint item = get_local_id(0);
  Place rows[A_LOADS];
  UNROLLED for (int i = 0; i < A_LOADS; ++i) {
    const int row = first_row + item / DEPTH_QUADS + i * (ITEMS / DEPTH_QUADS);
    rows[i] = place_of_row(layout, min(row, layout.rows - 1));
    rows[i].offset += pair.x * layout.a_product_stride;
  }
  const int b_stride = (layout.columns + 3) & ~3;
  b += pair.y * layout.depth * b_stride +
       min(first_column + (int)(item % COLUMN_QUADS) * 4, b_stride - 4);

  // Neighbouring work-items share their quad of B, and those two apart their quad of A. That halves
  // the cost of reading both on hardware that serves 16-byte reads a few work-items at a time.
  const uint run = ITEMS_ACROSS < 8 ? ITEMS_ACROSS : 8;
  const uint slice = SLICES > 1 ? item / SLICE_ITEMS : 0;
  const uint block = item % SLICE_ITEMS / (2 * run);
  const uint down = block % (ITEMS_DOWN / 2) * 2 + item % 2;
  const uint across = block / (ITEMS_DOWN / 2) * run + item / 2 % run;
  const uint a_start = slice * (SLICE_DEPTH / 4) * A_BAND + down;
  const uint b_start = DEPTH_QUADS * A_BAND + slice * SLICE_DEPTH * COLUMN_QUADS + across;

  float4 sums[ITEM_ROWS][ITEM_QUADS];
  number left[ITEM_ROWS];
  number4 right[ITEM_QUADS];
  EACH_SUM {
    sums[i][j] = 0;
    left[i] = 0;
    right[j] = 0;
  }

  // Each round fetches the step at `k` and multiplies the one before it.
  uint ready = 0;
  for (int k = begin; k < end + TILE_DEPTH; k += TILE_DEPTH) {
    float4 a_quads[A_LOADS];
    float4 b_quads[B_LOADS];
    fetch_a(layout, a, rows, item, k + item % DEPTH_QUADS * 4, end, a_quads);
    fetch_b(b, b_stride, item, k + item / COLUMN_QUADS, end, b_quads);
    if (k > begin) {
#if HALF_ARITHMETIC || ON_CPU
      number4 step_sums[ITEM_ROWS][ITEM_QUADS];
      EACH_SUM step_sums[i][j] = 0;
      multiply(buffers + ready + a_start, buffers + ready + b_start, left, right, step_sums);
      EACH_SUM sums[i][j] += CONVERT4(float, step_sums[i][j]);
#else
      multiply(buffers + ready + a_start, buffers + ready + b_start, left, right, sums);
#endif
    }
    ready = BUFFER_QUADS - ready;
    stash(a_quads, b_quads, item, buffers + ready);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  EACH_SUM sums[i][j] += (float)left[i] * CONVERT4(float, right[j]);

#if SLICES > 1
  EACH_SUM {
    const uint row = slice * TILE_ROWS + 4 * down + ITEM_ROW_STEP(i);
    memory[row * COLUMN_QUADS + across + j * ITEMS_ACROSS] = sums[i][j];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!IN_TILE(0, TILE_ROWS * COLUMN_QUADS)) return;
  UNROLLED for (int i = 0; i < FINAL_ROWS; ++i) {
    sums[i][0] = 0;
    UNROLLED for (int part = 0; part < SLICES; ++part) {
      sums[i][0] += memory[part * TILE_ROWS * COLUMN_QUADS + i * ITEMS + item];
    }
  }
  const int row = first_row + item / COLUMN_QUADS;
  const int column = first_column + item % COLUMN_QUADS * 4;
#else
  const int row = first_row + 4 * down;
  const int column = first_column + 4 * across;
#endif
  if (row >= layout.rows || column >= layout.columns) return;
  const int first = split * layout.y_split_stride + product * layout.y_product_stride +
                    row * layout.y_row_stride + column;
  finish(sums, layout.rows - row, layout.columns - column,
         product * layout.bias_product_stride + column, first, layout.y_row_stride, bias, residual,
         y, scale, alpha, beta);
}
