// One level of compute/reference/vision/lucas_kanade.cc, which explains the constants. A group
// tracks a point, and its work-items share the window's pixels. Needs border.cl.

typedef struct {
  global const uchar* pixels;
  int height, width;
} Frame;

// False for a NaN.
INLINE bool is_within(float2 point, float margin, Frame frame) {
  return point.x >= -margin && point.x < frame.width && point.y >= -margin && point.y < frame.height;
}

INLINE float pixel_at(Frame frame, int y, int x) {
  return frame.pixels[border_source(y, frame.height, BORDER_REFLECT) * frame.width +
                      border_source(x, frame.width, BORDER_REFLECT)];
}

// The weight of one of the four pixels around a position.
INLINE float tap_weight(float2 phase, int tap) {
  return (tap % 2 ? phase.x : 1 - phase.x) * (tap / 2 ? phase.y : 1 - phase.y);
}

// Of pixel `i` of a window.
INLINE float window_value(Frame frame, float2 corner, int size, int i) {
  const float2 whole = floor(corner);
  float value = 0;
  for (int tap = 0; tap < 4; ++tap) {
    value += tap_weight(corner - whole, tap) *
             pixel_at(frame, (int)whole.y + i / size + tap / 2, (int)whole.x + i % size + tap % 2);
  }
  return value;
}

INLINE float2 window_gradient(Frame frame, float2 corner, int size, int i) {
  const float2 whole = floor(corner);
  float2 gradient = 0;
  for (int tap = 0; tap < 4; ++tap) {
    const int y = (int)whole.y + i / size + tap / 2;
    const int x = (int)whole.x + i % size + tap % 2;
    if (y < 0 || x < 0 || y >= frame.height || x >= frame.width) continue;
    for (int aside = -1; aside <= 1; ++aside) {
      const float weight = tap_weight(corner - whole, tap) * (aside == 0 ? 10 : 3) / 32;
      gradient.x += weight * (pixel_at(frame, y + aside, x + 1) - pixel_at(frame, y + aside, x - 1));
      gradient.y += weight * (pixel_at(frame, y + 1, x + aside) - pixel_at(frame, y - 1, x + aside));
    }
  }
  return gradient;
}

// Every work-item gets the same bits, so they all branch alike.
INLINE float4 group_total(local float4* parts, float4 part) {
  parts[get_local_id(0)] = part;
  barrier(CLK_LOCAL_MEM_FENCE);
  float4 total = 0;
  for (int i = 0; i < GROUP; ++i) total += parts[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  return total;
}

// `guesses` is the coarser level's `moved`, unless this level `is_first`.
kernel void track_points(global float2* POINTER(moved), global uchar* POINTER(status),
                         global const float2* POINTER(points), global const float2* POINTER(guesses),
                         global const uchar* POINTER(previous), global const uchar* POINTER(next),
                         int count, int full_height, int full_width, int height, int width,
                         int level, int is_first, int size, int iterations, float epsilon,
                         float min_eigenvalue) {
  BIND(moved);
  BIND(status);
  BIND(points);
  BIND(guesses);
  BIND(previous);
  BIND(next);
  local float values[MAX_SIZE * MAX_SIZE];
  local float2 gradients[MAX_SIZE * MAX_SIZE];
  local float4 parts[GROUP];
  const int at = get_group_id(0);
  const Frame full = {0, full_height, full_width};
  const Frame before = {previous + at / count * height * width, height, width};
  const Frame after = {next + at / count * height * width, height, width};
  const bool is_point = is_within(points[at], 0, full);
  const int area = is_point ? size * size : 0;
  const float half_size = (size - 1) * 0.5f;
  const float2 start = points[at] * ldexp(1.0f, -level) - half_size;
  float2 corner = is_first ? start : 2 * guesses[at] - half_size;

  float4 part = 0;
  for (int i = get_local_id(0); i < area; i += GROUP) {
    const float2 gradient = window_gradient(before, start, size, i);
    values[i] = window_value(before, start, size, i);
    gradients[i] = gradient;
    part += gradient.xxyy * gradient.xyxy;
  }
  const float4 moments = group_total(parts, part);
  const float xx = moments.x, xy = moments.y, yy = moments.w;
  const float determinant = xx * yy - xy * xy;
  const float eigenvalue = (xx + yy - sqrt((xx - yy) * (xx - yy) + 4 * xy * xy)) / 2;
  const bool textured = eigenvalue >= min_eigenvalue * 1024 * size * size && determinant >= 0.125f;

  float2 last = 0;
  bool done = !textured || !is_within(corner, size, after);
  for (int iteration = 0; iteration < iterations && !done; ++iteration) {
    part = 0;
    for (int i = get_local_id(0); i < area; i += GROUP) {
      part += (window_value(after, corner, size, i) - values[i]) * gradients[i].xyxy;
    }
    const float2 error = group_total(parts, part).xy;
    const float2 move = (xy * error.yx - moments.wx * error) / determinant;
    const bool settled = dot(move, move) <= epsilon * epsilon;
    const bool swung = iteration > 0 && all(fabs(move + last) < 0.01f);
    corner += (swung && !settled ? 0.5f : 1.0f) * move;
    done = settled || swung || !is_within(corner, size, after);
    last = move;
  }
  if (get_local_id(0) == 0) {
    const bool found = textured && is_within(corner, size, after);
    moved[at] = found || level > 0 ? corner + half_size : (float2)NO_POINT;
    status[at] = found;
  }
}
