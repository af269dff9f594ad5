// Canny's suppression, with the numbers of graph/ops/vision/edge_grade.h.

#define NO_EDGE 0
#define WEAK_EDGE 1
#define STRONG_EDGE 2
#define TANGENT 13573
#define TANGENT_UNIT 32768

typedef struct {
  // Of one image.
  global const short* along_x;
  global const short* along_y;
  int height, width, channels, squared;
} Gradients;

typedef struct {
  int x, y, strength;
} Slope;

// Of the first of the strongest channels. All is flat outside the image.
INLINE Slope steepest(const Gradients* gradients, int y, int x) {
  Slope best = {0, 0, 0};
  if (y < 0 || y >= gradients->height || x < 0 || x >= gradients->width) return best;
  const int first = (y * gradients->width + x) * gradients->channels;
  for (int i = first; i < first + gradients->channels; ++i) {
    const int dx = gradients->along_x[i];
    const int dy = gradients->along_y[i];
    const int strength = gradients->squared ? dx * dx + dy * dy : (int)(abs(dx) + abs(dy));
    if (strength > best.strength) best = (Slope){dx, dy, strength};
  }
  return best;
}

kernel void grade_edges(global const short* POINTER(along_x), global const short* POINTER(along_y),
                        global uchar* POINTER(grades), int count, int height, int width,
                        int channels, int squared, int low, int high) {
  BIND(along_x); BIND(along_y); BIND(grades);
  const int index = get_global_id(0);
  if (index >= count) return;
  const int row = index / width;
  const int x = index - row * width;
  const int y = row % height;
  const int image = (index - y * width - x) * channels;
  const Gradients gradients = {along_x + image, along_y + image, height, width, channels, squared};
  const Slope slope = steepest(&gradients, y, x);

  const int rise = (int)abs(slope.y) * TANGENT_UNIT;
  const int run = (int)abs(slope.x);
  const int down = rise < run * TANGENT ? 0 : 1;
  int across = down == 1 && (slope.x < 0) != (slope.y < 0) ? -1 : 1;
  if (rise > run * (TANGENT + 2 * TANGENT_UNIT)) across = 0;
  // A peak may equal its right or lower neighbour.
  const int earlier = steepest(&gradients, y - down, x - across).strength;
  const int later = steepest(&gradients, y + down, x + across).strength - (down * across == 0);
  const bool edge = slope.strength > max(max(earlier, later), low);
  grades[index] = !edge ? NO_EDGE : slope.strength > high ? STRONG_EDGE : WEAK_EDGE;
}
