// From the number of an element to its place in strided operands. See walk.h.

#define UNROLLED _Pragma("unroll")

// One number for each axis, innermost first.
typedef struct {
  int at[AXES];
} Axes;

// Dividing by an extent is a multiplication and a shift.
typedef struct {
  Axes extent;
  Axes multiplier;
  Axes shift;
} Walk;

INLINE Axes position_of(Walk walk, uint element) {
  Axes position;
  UNROLLED for (int axis = 0; axis < AXES - 1; ++axis) {
    const uint rest =
        (mul_hi(element, (uint)walk.multiplier.at[axis]) + element) >> walk.shift.at[axis];
    position.at[axis] = element - rest * walk.extent.at[axis];
    element = rest;
  }
  position.at[AXES - 1] = element;
  return position;
}

INLINE int offset_of(Axes position, Axes strides) {
  int offset = 0;
  UNROLLED for (int axis = 0; axis < AXES; ++axis) offset += position.at[axis] * strides.at[axis];
  return offset;
}

// The body of a kernel that sets each of the `count` UNITs of `to` to `fetch`, an expression of
// `i`. A work-item takes BATCH of them, and loads all before it stores any: one narrow load at a
// time would leave most of the memory's bandwidth unused.
#define WRITE_EACH(to, count, fetch)                            \
  const int item = get_global_id(0);                            \
  const int items = (count + BATCH - 1) / BATCH;                \
  if (item >= items) return;                                    \
  UNIT units[BATCH];                                            \
  UNROLLED for (int k = 0; k < BATCH; ++k) {                    \
    const int i = min(item + k * items, count - 1);             \
    units[k] = fetch;                                           \
  }                                                             \
  UNROLLED for (int k = 0; k < BATCH; ++k) {                    \
    if (item + k * items < count) to[item + k * items] = units[k]; \
  }
