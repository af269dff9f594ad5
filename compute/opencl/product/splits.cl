// Ends a product whose depth was split between groups. Follows tail.cl.

// `parts` is [splits][count]. They are added in order, so every run gives the same bits.
kernel void join_splits(global const float* restrict POINTER(parts), int splits, int count,
                        int channels, TAIL_PARAMETERS) {
  BIND(parts); BIND_TAIL;
  const int index = get_global_id(0);
  if (index >= count) return;
  float sum = 0;
#pragma unroll 4
  for (int split = 0; split < splits; ++split) sum += parts[split * count + index];
  sum = ADD_OPERANDS(sum, (uint)index % channels, index);
  ACTIVATE_AND_STORE(sum, index);
}
