// LRN of [outer, channels, inner], over `size` channels.
kernel void lrn(global const X* restrict POINTER(input), global Y* restrict POINTER(output),
                int count, int channels, int inner, int size, float alpha, float beta, float bias) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= count / WIDTH) return;
  const int offset = get_global_id(0) * WIDTH;
  const int channel = offset / inner % channels;
  const int last = min(size / 2, channels - 1 - channel);
  Lanes squares = 0;
  for (int i = -min((size - 1) / 2, channel); i <= last; ++i) {
    const Lanes x = LOAD_LANES(X, input, offset + i * inner);
    squares += x * x;
  }
  STORE_LANES(Y, output, offset,
              LOAD_LANES(X, input, offset) / pow(bias + alpha * squares, (Lanes)beta));
}
