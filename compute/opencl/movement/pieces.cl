// Concat and Split. The whole tensor is rows, each made of one piece from every part. A launch
// serves eight parts, whose pieces lie between `bounds` and cover the walk's axis 0.

#define CHOOSE(part_k, k)                     \
  if (column >= bounds.at[k]) {               \
    part = part_k;                            \
    start = bounds.at[k];                     \
    end = bounds.at[k + 1];                   \
  }

typedef struct {
  int at[9];
} Bounds;

kernel void move_pieces(global UNIT* POINTER(whole), int count, Walk walk, int row_length,
                        Bounds bounds, int join, global UNIT* POINTER(part0),
                        global UNIT* POINTER(part1), global UNIT* POINTER(part2),
                        global UNIT* POINTER(part3), global UNIT* POINTER(part4),
                        global UNIT* POINTER(part5), global UNIT* POINTER(part6),
                        global UNIT* POINTER(part7)) {
  BIND(whole); BIND(part0); BIND(part1); BIND(part2); BIND(part3); BIND(part4); BIND(part5);
  BIND(part6); BIND(part7);
  if (get_global_id(0) >= count) return;
  const Axes position = position_of(walk, get_global_id(0));
  const int column = bounds.at[0] + position.at[0];
  const int row = position.at[1];

  global UNIT* part = part0;
  int start = bounds.at[0];
  int end = bounds.at[1];
  CHOOSE(part1, 1)
  CHOOSE(part2, 2)
  CHOOSE(part3, 3)
  CHOOSE(part4, 4)
  CHOOSE(part5, 5)
  CHOOSE(part6, 6)
  CHOOSE(part7, 7)
  part += row * (end - start) + column - start;
  whole += row * row_length + column;
  if (join) {
    *whole = *part;
  } else {
    *part = *whole;
  }
}
