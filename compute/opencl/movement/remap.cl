// Copies in which some elements are replaced by a constant.

// `constant_bytes` is one element of `size` bytes. A size of 0 stands for zeros.
INLINE UNIT repeated(global const uchar* constant_bytes, int size) {
  union {
    UNIT whole;
    uchar byte[sizeof(UNIT)];
  } unit;
  UNROLLED for (int i = 0; i < sizeof(UNIT); ++i) {
    unit.byte[i] = size > 0 ? constant_bytes[i & (size - 1)] : 0;
  }
  return unit.whole;
}

// An axis reads its positions from `tables`, from one before its entry in `table_starts`, unless
// that is 0. A position of -1 stands for the constant.
INLINE UNIT remapped(Axes position, global const UNIT* from, Axes strides, global const int* tables,
                     Axes table_starts, global const uchar* constant_bytes, int size) {
  int signs = 0;
  UNROLLED for (int axis = 0; axis < AXES; ++axis) {
    const int start = table_starts.at[axis];
    if (start > 0) position.at[axis] = tables[start - 1 + position.at[axis]];
    signs |= position.at[axis];
  }
  if (signs < 0) return repeated(constant_bytes, size);
  return from[offset_of(position, strides)];
}

kernel void remap(global UNIT* POINTER(to), int count, Walk walk, global const UNIT* POINTER(from),
                  Axes strides, global const int* POINTER(tables), Axes table_starts,
                  global const uchar* POINTER(constant_bytes), int size) {
  BIND(to); BIND(from); BIND(tables); BIND(constant_bytes);
  WRITE_EACH(to, count,
             remapped(position_of(walk, i), from, strides, tables, table_starts, constant_bytes, size))
}

// The walk's axes 0 and 1 are a matrix's columns and rows.
INLINE UNIT in_triangle(Axes position, UNIT unit, long diagonal, int upper) {
  const long own = position.at[0] - position.at[1];
  return (upper ? own >= diagonal : own <= diagonal) ? unit : (UNIT)(0);
}

kernel void triangle(global UNIT* POINTER(to), int count, Walk walk,
                     global const UNIT* POINTER(from), global const long* POINTER(diagonal),
                     int has_diagonal, int upper) {
  BIND(to); BIND(from); BIND(diagonal);
  WRITE_EACH(to, count,
             in_triangle(position_of(walk, i), from[i], has_diagonal ? *diagonal : 0, upper))
}
