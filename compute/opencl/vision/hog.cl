// One level of HOG: scaled pixels, their votes, a grid of blocks, and the windows. Needs border.cl.

// `vision::Hog` and `vision::HogLevel`, as feature.cc lays them out.
typedef struct {
  int channels, height, width;
  int grid_rows, grid_columns, grid_step;
  int rows, columns;
  int block_size, cells, bins;
  int blocks_down, blocks_across;
  // In steps of the grid.
  int block_stride, window_stride;
} Level;

// A work-item for each element. `tones` maps a pixel to a float; `taps` has the level's rows and
// then its columns.
kernel void hog_shrink(global float* POINTER(scaled), global const uchar* POINTER(pixels),
                       global const int2* POINTER(taps), global const float* POINTER(tones),
                       int count, Level level, int height, int width) {
  BIND(scaled);
  BIND(pixels);
  BIND(taps);
  BIND(tones);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int channels = level.channels;
  const int row = at / channels / level.width;
  const int2 down = taps[row % level.height];
  const int2 across = taps[level.height + at / channels % level.width];
  global const uchar* upper =
      pixels + ((row / level.height * height + down.x) * width + across.x) * channels + at % channels;
  global const uchar* lower = upper + width * channels;
  const int top = upper[0] * (256 - across.y) + upper[channels] * across.y;
  const int bottom = lower[0] * (256 - across.y) + lower[channels] * across.y;
  scaled[at] = tones[(top * (256 - down.y) + bottom * down.y + 32768) >> 16];
}

// A work-item for each pixel, which gets its magnitude and 1 more than its position among the bins.
kernel void hog_votes(global float2* POINTER(votes), global const float* POINTER(scaled), int count,
                      Level level) {
// Each square is rounded alone, as in the reference.
#pragma OPENCL FP_CONTRACT OFF
  BIND(votes);
  BIND(scaled);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int x = at % level.width;
  const int y = at / level.width % level.height;
  const int left = at + border_source(x - 1, level.width, BORDER_REFLECT) - x;
  const int right = at + border_source(x + 1, level.width, BORDER_REFLECT) - x;
  const int above = at + (border_source(y - 1, level.height, BORDER_REFLECT) - y) * level.width;
  const int below = at + (border_source(y + 1, level.height, BORDER_REFLECT) - y) * level.width;
  float dx = 0, dy = 0, best = 0;
  for (int c = 0; c < level.channels; ++c) {
    const float across = scaled[right * level.channels + c] - scaled[left * level.channels + c];
    const float down = scaled[below * level.channels + c] - scaled[above * level.channels + c];
    const float square = across * across + down * down;
    if (square > best) dx = across, dy = down, best = square;
  }
  const float turn = atan2(dy, dx) * M_1_PI_F;
  votes[at].x = sqrt(best);
  votes[at].y = (turn < 0 ? turn + 1 : turn) * level.bins + 0.5f;
}

INLINE void normalise_block(global float* block, int length, float damping, float most) {
  float squares = 0;
  for (int i = 0; i < length; ++i) squares += block[i] * block[i];
  const float scale = 1 / (sqrt(squares) + damping);
  for (int i = 0; i < length; ++i) block[i] = min(block[i] * scale, most);
}

// A work-item for each block. `weights` is [cells][block_size].
kernel void hog_blocks(global float* POINTER(grid), global const float2* POINTER(votes),
                       global const float* POINTER(weights), int count, Level level) {
  BIND(grid);
  BIND(votes);
  BIND(weights);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int row = at / level.grid_columns;
  const int top = row / level.grid_rows * level.height + row % level.grid_rows * level.grid_step;
  votes += top * level.width + at % level.grid_columns * level.grid_step;
  const int length = level.cells * level.cells * level.bins;
  global float* block = grid + (long)at * length;
  for (int cell = 0; cell < level.cells * level.cells; ++cell) {
    global const float* across = weights + cell / level.cells * level.block_size;
    global const float* down = weights + cell % level.cells * level.block_size;
    // Slot `s` is bin `s - 1`, modulo their number.
    float slots[MAX_BINS + 2];
    for (int s = 0; s < level.bins + 2; ++s) slots[s] = 0;
    for (int i = 0; i < level.block_size; ++i) {
      if (down[i] == 0) continue;
      for (int j = 0; j < level.block_size; ++j) {
        const float2 vote = votes[i * level.width + j];
        const int slot = (int)vote.y;
        const float share = vote.x * down[i] * across[j];
        slots[slot] += share * (slot + 1 - vote.y);
        slots[slot + 1] += share * (vote.y - slot);
      }
    }
    slots[1] += slots[level.bins + 1];
    slots[level.bins] += slots[0];
    for (int bin = 0; bin < level.bins; ++bin) block[cell * level.bins + bin] = slots[bin + 1];
  }
  normalise_block(block, length, 0.1f * length, 0.2f);
  normalise_block(block, length, 1e-3f, 1);
}

// Where in the grid a window's block lies. Windows are counted through all the images.
INLINE long block_of(Level level, int window, int block) {
  const int row = window / level.columns;
  const int y = row / level.rows * level.grid_rows + row % level.rows * level.window_stride +
                block % level.blocks_down * level.block_stride;
  const int x = window % level.columns * level.window_stride +
                block / level.blocks_down * level.block_stride;
  return (long)y * level.grid_columns + x;
}

// A work-item for each element.
kernel void hog_descriptors(global float* POINTER(descriptors), global const float* POINTER(grid),
                            int count, Level level) {
  BIND(descriptors);
  BIND(grid);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int length = level.cells * level.cells * level.bins;
  const int blocks = level.blocks_down * level.blocks_across;
  descriptors[at] = grid[block_of(level, at / length / blocks, at / length % blocks) * length + at % length];
}

// A work-item for each window. An image has `total` scores, and this level's start at `first`.
kernel void hog_scores(global float* POINTER(scores), global const float* POINTER(grid),
                       global const float* POINTER(weights), int count, Level level, int has_bias,
                       int first, int total) {
  BIND(scores);
  BIND(grid);
  BIND(weights);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int length = level.cells * level.cells * level.bins;
  float score = 0;
  for (int b = 0; b < level.blocks_down * level.blocks_across; ++b, weights += length) {
    global const float* block = grid + block_of(level, at, b) * length;
    float sum = 0;
    for (int i = 0; i < length; ++i) sum += block[i] * weights[i];
    score += sum;
  }
  const int windows = level.rows * level.columns;
  scores[at / windows * total + first + at % windows] = has_bias ? score + *weights : score;
}
