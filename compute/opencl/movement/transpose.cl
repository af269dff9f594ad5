// Transposes matrices through local memory, so that both the loads and the stores are adjacent.
// A group is TILE x LINES work-items. Axes 0 and 1 of the walk count tiles across and down.

kernel __attribute__((reqd_work_group_size(TILE, LINES, 1))) void transpose(
    global UNIT* POINTER(to), Walk walk, Axes to_strides, global const UNIT* POINTER(from),
    Axes from_strides, int rows, int row_stride, int columns, int column_stride) {
  BIND(to); BIND(from);
  // The extra column puts a column's elements in different banks.
  local UNIT tile[TILE][TILE + 1];
  const Axes position = position_of(walk, get_group_id(0));
  const int width = columns - position.at[0] * TILE;
  const int height = rows - position.at[1] * TILE;
  const int x = get_local_id(0);

  from += offset_of(position, from_strides);
  UNIT units[TILE / LINES];
  UNROLLED for (int k = 0; k < TILE / LINES; ++k) {
    const int y = get_local_id(1) + k * LINES;
    units[k] = from[min(y, height - 1) * row_stride + min(x, width - 1)];
  }
  UNROLLED for (int k = 0; k < TILE / LINES; ++k) tile[get_local_id(1) + k * LINES][x] = units[k];
  barrier(CLK_LOCAL_MEM_FENCE);

  to += offset_of(position, to_strides);
  UNROLLED for (int k = 0; k < TILE / LINES; ++k) {
    const int y = get_local_id(1) + k * LINES;
    if (x < height && y < width) to[y * column_stride + x] = tile[x][y];
  }
}
