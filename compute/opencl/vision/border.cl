// `vision::Border` on the device.
#define BORDER_REPLICATE 0
#define BORDER_CONSTANT 1
#define BORDER_REFLECT 2

// The position within `extent` that stands for `position`, or -1 for the border's value.
int border_source(int position, int extent, int mode) {
  if (position >= 0 && position < extent) return position;
  if (mode == BORDER_CONSTANT) return -1;
  if (mode == BORDER_REPLICATE || extent == 1) return position < 0 ? 0 : extent - 1;
  const int period = 2 * (extent - 1);
  const int phase = (int)(abs(position) % (uint)period);
  return min(phase, period - phase);
}
