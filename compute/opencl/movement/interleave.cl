// Interleaves a few planes, as a picture's colours when they become the last axis. A work-item takes
// four adjacent elements from each of PLANES, so all its accesses are wide.

typedef struct __attribute__((aligned(4 * sizeof(UNIT)))) {
  UNIT at[4];
} Four;

kernel void interleave(global Four* restrict POINTER(to), int count, Walk walk, Axes to_strides,
                       global const Four* restrict POINTER(from), Axes from_strides,
                       int plane_stride) {
  BIND(to); BIND(from);
  if (get_global_id(0) >= count) return;
  const Axes position = position_of(walk, get_global_id(0));
  from += offset_of(position, from_strides) / 4;
  to += offset_of(position, to_strides) / 4;
  Four planes[PLANES];
  UNROLLED for (int p = 0; p < PLANES; ++p) planes[p] = from[p * (plane_stride / 4)];
  UNROLLED for (int p = 0; p < PLANES; ++p) {
    Four mixed;
    UNROLLED for (int k = 0; k < 4; ++k) {
      mixed.at[k] = planes[(4 * p + k) % PLANES].at[(4 * p + k) / PLANES];
    }
    to[p] = mixed;
  }
}
