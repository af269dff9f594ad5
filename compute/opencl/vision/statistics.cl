// Image statistics. All but the integral follow from the counts of each level.
//
// A plane is one channel of one image, numbered as in [N,C]. Its pixels are cut into `parts` runs
// of `part_pixels`, and `counts` is [plane][part][256]. Groups have any size.

#define LEVELS 256
#define EACH_OF_GROUP(i, begin, end) \
  for (int i = (begin) + get_local_id(0); i < (end); i += get_local_size(0))

// As in statistics.cc.
typedef struct {
  int pixels, width, channels, parts, part_pixels;
} Planes;

INLINE global const uchar* plane_start(global const uchar* input, Planes planes, int plane) {
  return input + plane / planes.channels * planes.channels * (planes.pixels - 1) + plane;
}

INLINE uint count_in_part(global const uint* counts, Planes planes, int plane, int part, int level) {
  return counts[((long)plane * planes.parts + part) * LEVELS + level];
}

// For the whole group to call.
INLINE void total_counts(global const uint* counts, Planes planes, int plane, local uint* totals) {
  EACH_OF_GROUP(level, 0, LEVELS) {
    uint total = 0;
    for (int part = 0; part < planes.parts; ++part) {
      total += count_in_part(counts, planes, plane, part, level);
    }
    totals[level] = total;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// The first level that occurs, going from `level` by `step`.
INLINE int first_level(local const uint* totals, int level, int step) {
  while (totals[level] == 0) level += step;
  return level;
}

// A group has one part of a plane.
kernel void count_levels(global const uchar* POINTER(input), Planes planes,
                         global uint* POINTER(counts)) {
  BIND(input); BIND(counts);
  local uint own[LEVELS];
  EACH_OF_GROUP(level, 0, LEVELS) own[level] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  const int plane = get_group_id(0) / planes.parts;
  global const uchar* levels = plane_start(input, planes, plane);
  const int first = ((int)get_group_id(0) - plane * planes.parts) * planes.part_pixels;
  EACH_OF_GROUP(pixel, first, min(first + planes.part_pixels, planes.pixels)) {
    atomic_inc(own + levels[pixel * planes.channels]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_OF_GROUP(level, 0, LEVELS) counts[get_group_id(0) * LEVELS + level] = own[level];
}

// In the next four, a group has a plane.
kernel void fill_bins(global const uint* POINTER(counts), Planes planes,
                      global uint* POINTER(output), int bins) {
  BIND(counts); BIND(output);
  local uint totals[LEVELS];
  total_counts(counts, planes, get_group_id(0), totals);
  EACH_OF_GROUP(bin, 0, bins) {
    uint total = 0;
    for (int level = (bin * LEVELS + bins - 1) / bins; level * bins < (bin + 1) * LEVELS; ++level) {
      total += totals[level];
    }
    output[get_group_id(0) * bins + bin] = total;
  }
}

// As `Equalise::Table`.
kernel void equalising_tables(global const uint* POINTER(counts), Planes planes,
                              global uchar* POINTER(tables)) {
  BIND(counts); BIND(tables);
  local uint totals[LEVELS];
  total_counts(counts, planes, get_group_id(0), totals);
  const int darkest = first_level(totals, 0, 1);
  const uint brighter = planes.pixels - totals[darkest];
  const float step = divide(255, max(brighter, 1u));
  EACH_OF_GROUP(level, 0, LEVELS) {
    uint rank = 0;
    for (int below = darkest + 1; below <= level; ++below) rank += totals[below];
    tables[get_group_id(0) * LEVELS + level] = brighter == 0 ? level : (int)rint(rank * step);
  }
}

// Offsets are from the whole number nearest the mean, so that little cancels in the floats.
kernel void mean_deviation(global const uint* POINTER(counts), Planes planes,
                           global float* POINTER(mean), global float* POINTER(deviation)) {
  BIND(counts); BIND(mean); BIND(deviation);
  local uint totals[LEVELS];
  total_counts(counts, planes, get_group_id(0), totals);
  if (get_local_id(0) != 0) return;
  long sum = 0;
  for (int level = 0; level < LEVELS; ++level) sum += (long)totals[level] * level;
  const long centre = (sum + planes.pixels / 2) / planes.pixels;
  long squares = 0;
  for (int level = 0; level < LEVELS; ++level) {
    squares += totals[level] * (level - centre) * (level - centre);
  }
  const float offset = divide(sum - centre * planes.pixels, planes.pixels);
  mean[get_group_id(0)] = centre + offset;
  deviation[get_group_id(0)] = sqrt(divide(squares, planes.pixels) - offset * offset);
}

// Lowers `*place` to the first pixel at a level. Only the first part that has one is searched.
INLINE void find_level(global const uchar* input, global const uint* counts, Planes planes,
                       int plane, int level, local int* place) {
  int part = 0;
  while (count_in_part(counts, planes, plane, part, level) == 0) ++part;
  global const uchar* levels = plane_start(input, planes, plane);
  const int first = part * planes.part_pixels;
  int found = INT_MAX;
  EACH_OF_GROUP(pixel, first, min(first + planes.part_pixels, planes.pixels)) {
    if (levels[pixel * planes.channels] == level) found = min(found, pixel);
  }
  atomic_min(place, found);
}

INLINE void store_point(global int* point, int pixel, int width) {
  const int y = pixel / width;
  point[0] = pixel - y * width;
  point[1] = y;
}

kernel void min_max(global const uint* POINTER(counts), Planes planes,
                    global const uchar* POINTER(input), global uchar* POINTER(minimum),
                    global uchar* POINTER(maximum), global int* POINTER(minimum_at),
                    global int* POINTER(maximum_at)) {
  BIND(counts); BIND(input); BIND(minimum); BIND(maximum); BIND(minimum_at); BIND(maximum_at);
  local uint totals[LEVELS];
  local int places[2];
  const int plane = get_group_id(0);
  EACH_OF_GROUP(i, 0, 2) places[i] = INT_MAX;
  total_counts(counts, planes, plane, totals);
  const int least = first_level(totals, 0, 1);
  const int greatest = first_level(totals, LEVELS - 1, -1);
  find_level(input, counts, planes, plane, least, places);
  find_level(input, counts, planes, plane, greatest, places + 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) != 0) return;
  minimum[plane] = least;
  maximum[plane] = greatest;
  store_point(minimum_at + 2 * plane, places[0], planes.width);
  store_point(maximum_at + 2 * plane, places[1], planes.width);
}

// The integral's first step. A work-item has a column of the output, whose rows are `stride` long.
kernel void sum_columns(global const uchar* POINTER(input), global uint* POINTER(output),
                        int columns, int height, int stride, int channels) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= columns) return;
  const int image = get_global_id(0) / stride;
  const int x = (int)get_global_id(0) - image * stride;
  global uint* column = output + image * (height + 1) * stride + x;
  uint sum = 0;
  column[0] = 0;
  for (int y = 0; y < height; ++y) {
    if (x >= channels) sum += input[(image * height + y) * (stride - channels) + x - channels];
    column[(y + 1) * stride] = sum;
  }
}

// The second. A group has one channel of a row of `width` pixels, and a work-item a run of them.
kernel void sum_rows(global uint* POINTER(output), int width, int channels) {
  BIND(output);
  local uint run_sums[MOST_ITEMS];
  const int line = get_group_id(0);
  global uint* row = output + line / channels * channels * (width - 1) + line;
  const int item = get_local_id(0);
  const int length = (width + get_local_size(0) - 1) / get_local_size(0);
  const int end = min((item + 1) * length, width);
  uint own = 0;
  for (int x = item * length; x < end; ++x) own += row[x * channels];
  run_sums[item] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint sum = 0;
  for (int earlier = 0; earlier < item; ++earlier) sum += run_sums[earlier];
  for (int x = item * length; x < end; ++x) {
    sum += row[x * channels];
    row[x * channels] = sum;
  }
}
