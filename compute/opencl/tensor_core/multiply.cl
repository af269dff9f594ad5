// Convolution and matrix product on tensor cores, in FP16 if HALF and otherwise in TF32.
//
// A group of WARPS_DOWN x WARPS_ACROSS warps computes a tile of the output, and each warp BANDS
// bands of 16 rows by STRIPS strips of 32 columns. The depth is counted in chunks of 16 bytes, two
// of which make a slice and SLICES slices a step. Local memory is a ring of STAGES steps, which
// asynchronous copies fill while the warps work. packing.h has the order of the weights.
//
// RAGGED says that the output's rows are not whole chunks.

#define TILE_ROWS (WARPS_DOWN * BANDS * 16)
#define TILE_STRIPS (WARPS_ACROSS * STRIPS)
#define STEP_CHUNKS (2 * SLICES)
#define STRIP_CHUNKS (64 * SLICES)
#define A_CHUNKS (TILE_ROWS * STEP_CHUNKS)
#define B_CHUNKS (TILE_STRIPS * STRIP_CHUNKS)
#define STAGE_BYTES (16 * (A_CHUNKS + B_CHUNKS))
#define FIRST_STAGE (16 * RESERVED_CHUNKS)
#define LAST_STAGE (FIRST_STAGE + (STAGES - 1) * STAGE_BYTES)
// For each work-item and step.
#define A_COPIES (A_CHUNKS / ITEMS)
#define B_COPIES (B_CHUNKS / ITEMS)

#if A_CHUNKS % ITEMS || B_CHUNKS % ITEMS || ITEMS < 8 * STEP_CHUNKS || SLICES % 2
#error "A step must be whole rounds of copies, of at least 8 rows each, and pairs of slices"
#endif

// A lane has 8 columns of each strip, in RUNS runs that are one chunk of the output each.
#define RUNS (HALF ? 1 : 2)
#define RUN_LENGTH (8 / RUNS)

// As in launches.cc.
typedef struct {
  int rows, columns, output_stride;
  Divisor column_tiles, output_width, output_height, tap_chunks, kernel_width;
  int height, width, stride_y, stride_x, pad_y, pad_x, dilation_y, dilation_x;
  int pixel_chunks, depth_chunks, strips, strip_chunks, part_chunks;
} Geometry;

// Rotates the chunks of a row of A, so that 8 rows of one chunk lie in different banks.
INLINE uint place_in_a(uint row, uint chunk) {
  return 16 * (row * STEP_CHUNKS + (chunk ^ (row * STEP_CHUNKS / 8 % STEP_CHUNKS)));
}

// Where this work-item's copies come from.
typedef struct {
  // The first tap of each of its rows, which may lie in the padding.
  int y[A_COPIES], x[A_COPIES];
  uint a[A_COPIES];
  uint b[B_COPIES];
} Sources;

INLINE void find_sources(Sources* sources, Geometry g, int first_row, int first_strip) {
  const uint item = get_local_id(0);
  const int group = get_group_id(2);
  UNROLL for (int i = 0; i < A_COPIES; ++i) {
    const int row = min(first_row + (int)((item + i * ITEMS) / STEP_CHUNKS), g.rows - 1);
    const int line = divide(row, g.output_width);
    const int image = divide(line, g.output_height);
    sources->x[i] = (row - line * g.output_width.value) * g.stride_x - g.pad_x;
    sources->y[i] = (line - image * g.output_height.value) * g.stride_y - g.pad_y;
    const uint pixel = ((uint)image * g.height + sources->y[i]) * g.width + sources->x[i];
    sources->a[i] = pixel * g.pixel_chunks + group * g.tap_chunks.value;
  }
  UNROLL for (int i = 0; i < B_COPIES; ++i) {
    const uint chunk = item + i * ITEMS;
    const int strip = min(first_strip + (int)(chunk / STRIP_CHUNKS), g.strips - 1);
    sources->b[i] = (group * g.strips + strip) * g.strip_chunks + chunk % STRIP_CHUNKS;
  }
}

// Starts the copies of the step that begins at chunk `depth`, unless that is at or past `end`.
INLINE void fetch_step(local uint4* memory, uint stage, global const uint4* input,
                       global const uint4* weights, const Sources* sources, Geometry g, int depth,
                       int end) {
  const uint item = get_local_id(0);
  const int chunk = depth + item % STEP_CHUNKS;
  const int tap = divide(chunk, g.tap_chunks);
  const int tap_y = divide(tap, g.kernel_width);
  const int dy = tap_y * g.dilation_y;
  const int dx = (tap - tap_y * g.kernel_width.value) * g.dilation_x;
  const uint offset = ((uint)dy * g.width + dx) * g.pixel_chunks + chunk - tap * g.tap_chunks.value;
  const uint height = chunk < end ? g.height : 0;
  const uint place = stage + place_in_a(item / STEP_CHUNKS, item % STEP_CHUNKS);
  UNROLL for (int i = 0; i < A_COPIES; ++i) {
    const bool inside = ((uint)(sources->y[i] + dy) < height) &
                        ((uint)(sources->x[i] + dx) < (uint)g.width);
    start_copy(memory, place + 16 * i * ITEMS, input + (sources->a[i] + offset), inside,
               depth < end);
  }
  UNROLL for (int i = 0; i < B_COPIES; ++i) {
    start_copy(memory, stage + 16 * (A_CHUNKS + item + i * ITEMS),
               weights + (sources->b[i] + 32 * depth), true, depth < end);
  }
  close_batch();
}

// A lane's share of one slice.
typedef struct {
  uint4 a[BANDS];
  uint4 b[2 * STRIPS];
} Operands;

INLINE void load_slice(Operands* operands, local uint4* memory, uint stage, int slice) {
  const uint lane = get_local_id(0) % 32;
  const uint warp = get_local_id(0) / 32;
  const uint a = place_in_a(warp / WARPS_ACROSS * BANDS * 16 + lane % 16, 2 * slice + lane / 16);
  UNROLL for (int band = 0; band < BANDS; ++band) {
    operands->a[band] = load_matrices(memory, stage + a + band * 256 * STEP_CHUNKS);
  }
  const uint b = stage + 16 * (A_CHUNKS + warp % WARPS_ACROSS * STRIPS * STRIP_CHUNKS + lane);
  UNROLL for (int i = 0; i < 2 * STRIPS; ++i) {
    const uint offset = 16 * (i / 2 * STRIP_CHUNKS + slice * 64 + i % 2 * 32);
    operands->b[i] = *(local const uint4*)((local const char*)memory + b + offset);
  }
}

typedef float4 Sums[BANDS][4 * STRIPS];

INLINE void multiply_slice(Sums sums, local uint4* memory, const Operands* operands) {
  UNROLL for (int band = 0; band < BANDS; ++band) {
    uint4 a = operands->a[band];
#if !HALF
    a = (uint4)(round_to_tf32(a.x), round_to_tf32(a.y), round_to_tf32(a.z), round_to_tf32(a.w));
#endif
    UNROLL for (int i = 0; i < 4 * STRIPS; ++i) {
      const uint4 b = operands->b[i / 2];
      sums[band][i] = multiply_add(memory, a, i % 2 == 0 ? b.lo : b.hi, sums[band][i]);
    }
  }
}

// The run of `tensor` at element `index`, of which only `count` elements exist.
INLINE uint4 load_run(global const T* tensor, int index, int count) {
  union {
    uint4 chunk;
    Bits elements[RUN_LENGTH];
  } run = {(uint4)0};
#if RAGGED
  UNROLL for (int i = 0; i < RUN_LENGTH; ++i) {
    if (i < count) run.elements[i] = ((global const Bits*)tensor)[index + i];
  }
#else
  if (count > 0) run.chunk = *(global const uint4*)(tensor + index);
#endif
  return run.chunk;
}

INLINE void store_run(global T* tensor, int index, int count, const float2* pairs) {
#if RAGGED
  UNROLL for (int i = 0; i < RUN_LENGTH; ++i) {
    if (i < count) STORE(T, tensor, index + i, i % 2 == 0 ? pairs[i / 2].x : pairs[i / 2].y);
  }
#else
#if HALF
  const uint4 run = (uint4)(pack_halves(pairs[0]), pack_halves(pairs[1]), pack_halves(pairs[2]),
                            pack_halves(pairs[3]));
#else
  const uint4 run = as_uint4((float4)(pairs[0], pairs[1]));
#endif
  if (count > 0) store4_f32((global float*)(tensor + index), 0, as_float4(run));
#endif
}

INLINE float2 pair_of_run(uint4 run, int pair) {
#if HALF
  return unpack_halves(pair == 0 ? run.x : pair == 1 ? run.y : pair == 2 ? run.z : run.w);
#else
  return as_float2(pair == 0 ? run.lo : run.hi);
#endif
}

// The lane's rows are `row` + 8 i, and its runs begin at `column` + 4 RUN_LENGTH j.
typedef struct {
  int row, column;
} Corner;

INLINE int index_of_run(Geometry g, Corner corner, int i, int j) {
  return (uint)(corner.row + 8 * i) * g.output_stride + get_group_id(2) * g.columns +
         corner.column + 4 * RUN_LENGTH * j;
}

INLINE int room_for_run(Geometry g, Corner corner, int i, int j) {
  return corner.row + 8 * i < g.rows ? g.columns - corner.column - 4 * RUN_LENGTH * j : 0;
}

// The sums start from the bias and the residual, whose loads so overlap the first copies.
INLINE void start_sums(Sums sums, global const T* bias, global const T* residual, Geometry g,
                       Corner corner) {
  uint4 biases[STRIPS * RUNS];
  uint4 residuals[2 * BANDS][STRIPS * RUNS];
  const Corner top = {0, corner.column};
  UNROLL for (int j = 0; j < STRIPS * RUNS; ++j) {
    biases[j] = load_run(bias, index_of_run(g, top, 0, j), bias ? room_for_run(g, top, 0, j) : 0);
  }
  UNROLL for (int i = 0; i < 2 * BANDS; ++i) {
    UNROLL for (int j = 0; j < STRIPS * RUNS; ++j) {
      residuals[i][j] = load_run(residual, index_of_run(g, corner, i, j),
                                 residual ? room_for_run(g, corner, i, j) : 0);
    }
  }
  UNROLL for (int band = 0; band < BANDS; ++band) {
    UNROLL for (int i = 0; i < 4 * STRIPS; ++i) {
      const int j = i / (RUN_LENGTH / 2);
      const int pair = i % (RUN_LENGTH / 2);
      sums[band][i] = pair_of_run(biases[j], pair).xyxy +
                      (float4)(pair_of_run(residuals[2 * band][j], pair),
                               pair_of_run(residuals[2 * band + 1][j], pair));
    }
  }
}

INLINE float2 pair_of_sums(Sums sums, int i, int j, int pair) {
  const float4 both = sums[i / 2][j * RUN_LENGTH / 2 + pair];
  return i % 2 == 0 ? both.lo : both.hi;
}

INLINE void store_results(Sums sums, global T* output, Geometry g, Corner corner, float alpha,
                          float beta) {
  UNROLL for (int i = 0; i < 2 * BANDS; ++i) {
    UNROLL for (int j = 0; j < STRIPS * RUNS; ++j) {
      float2 pairs[RUN_LENGTH / 2];
      UNROLL for (int pair = 0; pair < RUN_LENGTH / 2; ++pair) {
        const float2 sum = pair_of_sums(sums, i, j, pair);
        pairs[pair] = (float2)(ACTIVATE(sum.x, alpha, beta), ACTIVATE(sum.y, alpha, beta));
      }
      store_run(output, index_of_run(g, corner, i, j), room_for_run(g, corner, i, j), pairs);
    }
  }
}

INLINE void store_part(Sums sums, global float* part, Geometry g, Corner corner) {
  UNROLL for (int i = 0; i < 2 * BANDS; ++i) {
    UNROLL for (int j = 0; j < STRIPS * RUNS; ++j) {
      if (room_for_run(g, corner, i, j) <= 0) continue;
      UNROLL for (int pair = 0; pair < RUN_LENGTH / 2; pair += 2) {
        STORE4(f32, part, index_of_run(g, corner, i, j) + 2 * pair,
               (float4)(pair_of_sums(sums, i, j, pair), pair_of_sums(sums, i, j, pair + 1)));
      }
    }
  }
}

// The groups along the axes are tiles, parts of the depth, and the convolution's groups. If there
// are several parts, each writes its sums to `parts` for `add_parts`; that excludes RAGGED.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void multiply(
    global const uint4* POINTER(input), global const uint4* POINTER(weights),
    global const T* POINTER(bias), global const T* POINTER(residual), global T* POINTER(output),
    global float* POINTER(parts), Geometry g, float alpha, float beta) {
  BIND(input); BIND(weights); BIND(bias); BIND(residual); BIND(output); BIND(parts);
  local uint4 memory[RESERVED_CHUNKS + STAGES * STAGE_BYTES / 16] __attribute__((aligned(128)));
  const int row_tile = divide(get_group_id(0), g.column_tiles);
  const int first_strip = ((int)get_group_id(0) - row_tile * g.column_tiles.value) * TILE_STRIPS;
  const int part = get_group_id(1);
  const int begin = part * g.part_chunks;
  const int end = min(begin + g.part_chunks, g.depth_chunks);

  Sources sources;
  find_sources(&sources, g, row_tile * TILE_ROWS, first_strip);
  UNROLL for (int i = 0; i < STAGES; ++i) {
    fetch_step(memory, FIRST_STAGE + i * STAGE_BYTES, input, weights, &sources, g,
               begin + i * STEP_CHUNKS, end);
  }

  const uint lane = get_local_id(0) % 32;
  const uint warp = get_local_id(0) / 32;
  const Corner corner = {row_tile * TILE_ROWS + warp / WARPS_ACROSS * BANDS * 16 + lane / 4,
                         (first_strip + warp % WARPS_ACROSS * STRIPS) * 32 + lane % 4 * RUN_LENGTH};
  Sums sums;
  start_sums(sums, part == 0 ? bias : 0, part == 0 ? residual : 0, g, corner);

  // Each slice is loaded while the one before it is multiplied. So a stage is free for new copies
  // before its last slice is multiplied, and that work hides the barrier's.
  Operands operands[2];
  uint stage = FIRST_STAGE;
  AWAIT_BATCHES(STAGES - 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  load_slice(&operands[0], memory, stage, 0);
  _Pragma("unroll 1") for (int depth = begin; depth < end; depth += STEP_CHUNKS) {
    UNROLL for (int slice = 0; slice < SLICES; ++slice) {
      const uint used = stage;
      if (slice == SLICES - 1) {
        AWAIT_BATCHES(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        stage = stage == LAST_STAGE ? FIRST_STAGE : stage + STAGE_BYTES;
      }
      load_slice(&operands[(slice + 1) % 2], memory, stage, (slice + 1) % SLICES);
      if (slice == SLICES - 1) {
        fetch_step(memory, used, input, weights, &sources, g, depth + STAGES * STEP_CHUNKS, end);
      }
      multiply_slice(sums, memory, &operands[slice % 2]);
    }
  }

  if (!RAGGED && parts) {
    store_part(sums, parts + part * g.rows * g.output_stride, g, corner);
  } else {
    store_results(sums, output, g, corner, alpha, beta);
  }
}
