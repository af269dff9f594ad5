// Brings an operand that is not constant into the layout that the product reads. FROM and TO are
// types.

// Writes `count` elements of [matrix][tap][channel][row_length], of which those past `columns` are
// zero. The source's taps are neighbours.
kernel void rearrange(global const FROM* restrict POINTER(from), global TO* restrict POINTER(to),
                      int count, int taps, int channels, int columns, int row_length,
                      int matrix_stride, int channel_stride, int column_stride, float scale) {
  BIND(from); BIND(to);
  const int index = get_global_id(0);
  if (index >= count) return;
  const int line = index / row_length;
  const int block = line / channels;
  const int matrix = block / taps;
  const int column = index - line * row_length;
  const int channel = line - block * channels;
  const int tap = block - matrix * taps;
  float element = 0;
  if (column < columns) {
    element = LOAD(FROM, from,
                   matrix * matrix_stride + tap + channel * channel_stride + column * column_stride);
  }
  STORE(TO, to, index, scale * element);
}
