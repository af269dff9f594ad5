// Filters over [images, height, width, channels]. Follows border.cl. A work-item makes an element.

#define RANK_MEDIAN 0
#define RANK_MINIMUM 1
#define RANK_MAXIMUM 2

// The input's extents and its border. filter.cc has the same struct.
typedef struct {
  int height, width, channels, border, border_value;
} Source;

typedef struct {
  int image, y, x, channel;
} Place;

INLINE Place place_of(int index, int height, int width, int channels) {
  const int pixel = index / channels;
  const int row = pixel / width;
  const int image = row / height;
  const Place place = {image, row - image * height, pixel - row * width, index - pixel * channels};
  return place;
}

INLINE int pixel_near(global const uchar* input, Source source, Place at, int down, int across) {
  const int y = border_source(at.y + down, source.height, source.border);
  const int x = border_source(at.x + across, source.width, source.border);
  if (y < 0 || x < 0) return source.border_value;
  return input[((at.image * source.height + y) * source.width + x) * source.channels + at.channel];
}

// As a uchar, short or int, by `size`. With a `divisor`, halves round up and else to even.
INLINE void store_sum(global uchar* output, int index, float sum, int size, int divisor) {
  const float number = isnan(sum) ? 0 : clamp(sum, -1e9f, 1e9f);
  const int whole = divisor == 0 ? (int)rint(number) : ((int)number + divisor / 2) / divisor;
  if (size == 1) output[index] = clamp(whole, 0, UCHAR_MAX);
  if (size == 2) ((global short*)output)[index] = clamp(whole, SHRT_MIN, SHRT_MAX);
  if (size == 4) ((global int*)output)[index] = whole;
}

// The first half of a separable filter, for every `step`th row. A row of `sums` ends with one more
// pixel: the sum of a column of the border's value.
kernel void sum_down(global const uchar* POINTER(input), global const float* POINTER(taps),
                     global float* POINTER(sums), int count, Source source, int tap_count,
                     int step) {
  BIND(input); BIND(taps); BIND(sums);
  if (get_global_id(0) >= count) return;
  Place at = place_of(get_global_id(0), (source.height + step - 1) / step, source.width + 1,
                      source.channels);
  at.y *= step;
  float sum = 0;
  for (int i = 0; i < tap_count; ++i) {
    sum += taps[i] * (at.x == source.width ? source.border_value
                                           : pixel_near(input, source, at, i - tap_count / 2, 0));
  }
  sums[get_global_id(0)] = sum;
}

// The second half, for every `step`th column.
kernel void sum_across(global const float* POINTER(sums), global const float* POINTER(taps),
                       global uchar* POINTER(output), int count, Source source, int tap_count,
                       int step, int element_size, int divisor) {
  BIND(sums); BIND(taps); BIND(output);
  if (get_global_id(0) >= count) return;
  // Each row counts as an image.
  const Place at = place_of(get_global_id(0), 1, (source.width + step - 1) / step, source.channels);
  global const float* row = sums + (long)at.image * (source.width + 1) * source.channels;
  float sum = 0;
  for (int i = 0; i < tap_count; ++i) {
    const int x = border_source(at.x * step + i - tap_count / 2, source.width, source.border);
    sum += taps[i] * row[(x < 0 ? source.width : x) * source.channels + at.channel];
  }
  store_sum(output, get_global_id(0), sum, element_size, divisor);
}

kernel void sum_window(global const uchar* POINTER(input), global const float* POINTER(taps),
                       global uchar* POINTER(output), int count, Source source, int height,
                       int width, int element_size) {
  BIND(input); BIND(taps); BIND(output);
  if (get_global_id(0) >= count) return;
  const Place at = place_of(get_global_id(0), source.height, source.width, source.channels);
  float sum = 0;
  for (int i = 0; i < height; ++i) {
    for (int j = 0; j < width; ++j) {
      sum += taps[i * width + j] * pixel_near(input, source, at, i - height / 2, j - width / 2);
    }
  }
  store_sum(output, get_global_id(0), sum, element_size, 0);
}

typedef struct {
  int count;
  // Of the pixels below a bar: how many, and the largest. Of the others: the least.
  int below, largest_below, least_other;
} Split;

INLINE Split split_window(global const uchar* input, global const uchar* mask, bool masked,
                          Source source, Place at, int height, int width, int bar) {
  Split split = {0, 0, 0, UCHAR_MAX};
  for (int i = 0; i < height; ++i) {
    for (int j = 0; j < width; ++j) {
      if (masked && mask[i * width + j] == 0) continue;
      const int pixel = pixel_near(input, source, at, i - height / 2, j - width / 2);
      ++split.count;
      if (pixel < bar) {
        ++split.below;
        split.largest_below = max(split.largest_below, pixel);
      } else {
        split.least_other = min(split.least_other, pixel);
      }
    }
  }
  return split;
}

// A median is found by halving the range that holds it, so the window is never stored.
kernel void rank_window(global const uchar* POINTER(input), global const uchar* POINTER(mask),
                        global uchar* POINTER(output), int count, Source source, int height,
                        int width, int masked, int function) {
  BIND(input); BIND(mask); BIND(output);
  const int index = get_global_id(0);
  if (index >= count) return;
  const Place at = place_of(index, source.height, source.width, source.channels);
  int least = 0;
  int most = UCHAR_MAX;
  while (least < most) {
    int bar = (least + most + 1) / 2;
    if (function != RANK_MEDIAN) bar = function == RANK_MINIMUM ? 0 : UCHAR_MAX + 1;
    const Split split = split_window(input, mask, masked, source, at, height, width, bar);
    if (split.count == 0) {
      least = most = input[index];
    } else if (function != RANK_MEDIAN) {
      least = most = function == RANK_MINIMUM ? split.least_other : split.largest_below;
    } else if (split.below > split.count / 2) {
      most = split.largest_below;
    } else {
      least = split.least_other;
    }
  }
  output[index] = least;
}
