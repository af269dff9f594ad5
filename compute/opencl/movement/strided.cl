// A dense copy of a strided view.

kernel void copy(global UNIT* POINTER(to), int count, Walk walk, global const UNIT* POINTER(from),
                 int first, Axes strides) {
  BIND(to); BIND(from);
  WRITE_EACH(to, count, from[first + offset_of(position_of(walk, i), strides)])
}
