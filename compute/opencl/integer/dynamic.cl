// DynamicQuantizeLinear in two launches, each of groups of ITEMS that stride over the input.

// Elements beyond the end are 0, which every range includes.
INLINE float4 load_reals(global const f32* input, int first, int count) {
  if (first + 4 <= count) return LOAD4(f32, input, first);
  return (float4)(input[first], first + 1 < count ? input[first + 1] : 0,
                  first + 2 < count ? input[first + 2] : 0, 0);
}

// A range is the negated least element and the greatest, so that `fmax` joins two. It skips NaNs.
INLINE float2 group_range(float2 range, local float2* ranges) {
  const int item = get_local_id(0);
  ranges[item] = range;
  for (int distance = ITEMS / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < distance) ranges[item] = fmax(ranges[item], ranges[item + distance]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return ranges[0];
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void find_ranges(
    global const f32* POINTER(input), int count, global float2* POINTER(parts)) {
  BIND(input); BIND(parts);
  local float2 ranges[ITEMS];
  float2 range = 0;
  for (uint first = get_global_id(0) * 4; first < count; first += get_global_size(0) * 4) {
    const float4 x = load_reals(input, first, count);
    const float4 pairs = fmax((float4)(-x.s0, x.s0, -x.s1, x.s1), (float4)(-x.s2, x.s2, -x.s3, x.s3));
    range = fmax(range, fmax(pairs.lo, pairs.hi));
  }
  range = group_range(range, ranges);
  if (get_local_id(0) == 0) parts[get_group_id(0)] = range;
}

// Has as many groups as `find_ranges`.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void quantise_to_range(
    global const f32* POINTER(input), int count, global const float2* POINTER(parts),
    global uchar* POINTER(output), global float* POINTER(output_scale),
    global uchar* POINTER(output_zero)) {
  BIND(input); BIND(parts); BIND(output); BIND(output_scale); BIND(output_zero);
  local float2 ranges[ITEMS];
  float2 range = 0;
  for (int i = get_local_id(0); i < get_num_groups(0); i += ITEMS) range = fmax(range, parts[i]);
  range = group_range(range, ranges);

  const int2 levels = (int2)(0, 255);
  const float scale = range.x + range.y == 0 ? 1 : divide(range.x + range.y, levels.y);
  const int4 zero_point = quantise4((float4)divide(range.x, scale), (int4)0, levels);
  if (get_global_id(0) == 0) {
    if (output_scale) *output_scale = scale;
    if (output_zero) *output_zero = zero_point.s0;
  }
  for (uint first = get_global_id(0) * 4; first < count; first += get_global_size(0) * 4) {
    const float4 steps = divide4(load_reals(input, first, count), (float4)scale);
    store_word(output, first, count - first, quantise4(steps, zero_point, levels));
  }
}
