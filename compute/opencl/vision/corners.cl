// The scores of FAST and Harris, a pixel for each work-item. Needs border.cl.

// The rows of FAST's circle. Its columns are the same, a quarter turn on.
constant int kCircle[16] = {0, 1, 2, 3, 3, 3, 2, 1, 0, -1, -2, -3, -3, -3, -2, -1};

kernel void fast_scores(global uchar* POINTER(scores), global const uchar* POINTER(pixels),
                        int count, int height, int width, int threshold) {
  BIND(scores);
  BIND(pixels);
  const int at = get_global_id(0);
  if (at >= count) return;
  const int x = at % width;
  const int y = at / width % height;
  int contrast = 0;
  if (x >= 3 && y >= 3 && x + 3 < width && y + 3 < height) {
    int circle[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      circle[i] = pixels[at + kCircle[i] * width + kCircle[(i + 4) % 16]];
    }
    // The levels that a whole arc is above, and below. The centre is subtracted last, since
    // NVIDIA's compiler gives wrong results for a negated operand among these `max` calls.
    int above = 0;
    int below = 255;
#pragma unroll
    for (int start = 0; start < 16; ++start) {
      int darkest = circle[start];
      int brightest = circle[start];
#pragma unroll
      for (int i = 1; i < 9; ++i) {
        darkest = min(darkest, circle[(start + i) % 16]);
        brightest = max(brightest, circle[(start + i) % 16]);
      }
      above = max(above, darkest);
      below = min(below, brightest);
    }
    contrast = max(above - pixels[at], pixels[at] - below);
  }
  scores[at] = contrast > threshold ? contrast - 1 : 0;
}

INLINE int reflected(int position, int extent) {
  return border_source(position, extent, BORDER_REFLECT);
}

kernel void harris_scores(global float* POINTER(scores), global const uchar* POINTER(pixels),
                          int count, int height, int width, int block, float k, float scale) {
  BIND(scores);
  BIND(pixels);
  const int at = get_global_id(0);
  if (at >= count) return;
  global const uchar* image = pixels + (at - at % (height * width));
  int sum_xx = 0, sum_xy = 0, sum_yy = 0;
  for (int i = 0; i < block; ++i) {
    const int y = reflected(at / width % height + i - block / 2, height);
    global const uchar* above = image + reflected(y - 1, height) * width;
    global const uchar* row = image + y * width;
    global const uchar* below = image + reflected(y + 1, height) * width;
    for (int j = 0; j < block; ++j) {
      const int x = reflected(at % width + j - block / 2, width);
      const int left = reflected(x - 1, width);
      const int right = reflected(x + 1, width);
      const int falling = below[right] - above[left];
      const int rising = above[right] - below[left];
      const int dx = falling + rising + 2 * (row[right] - row[left]);
      const int dy = falling - rising + 2 * (below[x] - above[x]);
      sum_xx += dx * dx;
      sum_xy += dx * dy;
      sum_yy += dy * dy;
    }
  }
  const float xx = sum_xx, xy = sum_xy, yy = sum_yy;
  scores[at] = fma(-k * (xx + yy), xx + yy, fma(xx, yy, -xy * xy)) * scale;
}
