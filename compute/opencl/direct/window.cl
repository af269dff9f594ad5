// The sliding window over a channels-last image. See window.h.

typedef struct {
  int input, output, kernel_size, stride, dilation, pad_begin, pad_end;
} Axis;

typedef struct {
  Axis y, x;
  int images, channels, output_channels;
} Window;

typedef struct {
  int image, y, x, channel;
} Place;

// Work-items count through WIDTH output channels at a time, then `columns`, `rows` and images.
// Those that are left over get an image past the last.
INLINE Place place_of_item(Window window, uint rows, uint columns) {
  const uint item = get_global_id(0);
  const uint per_pixel = window.output_channels / WIDTH;
  const uint pixel = item / per_pixel;
  const uint row = pixel / columns;
  const uint image = row / rows;
  const Place place = {image, row - image * rows, pixel - row * columns,
                       (item - pixel * per_pixel) * WIDTH};
  return place;
}

INLINE bool is_inside(Axis axis, int position) { return (uint)position < (uint)axis.input; }

INLINE int tap_position(Axis axis, int output, int tap) {
  return output * axis.stride - axis.pad_begin + tap * axis.dilation;
}

// How many taps of an output lie before `position`.
INLINE int taps_before(Axis axis, int output, int position) {
  const int distance = max(position - tap_position(axis, output, 0), 0);
  return min(axis.dilation == 1 ? distance : (distance + axis.dilation - 1) / axis.dilation,
             axis.kernel_size);
}

// The first tap inside the input, and the one after the last.
INLINE int2 taps_inside(Axis axis, int output) {
  return (int2)(taps_before(axis, output, 0), taps_before(axis, output, axis.input));
}

INLINE int input_offset(Window window, int image, int y, int x) {
  return ((image * window.y.input + y) * window.x.input + x) * window.channels;
}

INLINE int output_offset(Window window, int image, int y, int x) {
  return ((image * window.y.output + y) * window.x.output + x) * window.output_channels;
}
