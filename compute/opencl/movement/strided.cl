// A dense copy of a strided view.

kernel void copy(global UNIT* to, int count, Walk walk, global const UNIT* from, int first,
                 Axes strides) {
  WRITE_EACH(to, count, from[first + offset_of(position_of(walk, i), strides)])
}
