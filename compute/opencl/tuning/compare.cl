// Compares two tensors of type T.

// `result` starts as zeros and becomes the bits of two floats: the largest difference, and the
// largest finite magnitude in `expected`. Unequal integers, and a NaN on one side alone, differ
// infinitely.
kernel void compare(global const T* POINTER(actual), global const T* POINTER(expected), int count,
                    volatile global uint* POINTER(result)) {
  BIND(actual); BIND(expected); BIND(result);
  float difference = 0;
  float magnitude = 0;
  for (int i = get_global_id(0); i < count; i += get_global_size(0)) {
#if IS_FLOAT
    const float got = LOAD(T, actual, i);
    const float want = LOAD(T, expected, i);
    if (isfinite(want)) magnitude = fmax(magnitude, fabs(want));
    if (got == want || (isnan(got) && isnan(want))) continue;
    difference = fmax(difference, isfinite(got - want) ? fabs(got - want) : INFINITY);
#else
    magnitude = 1;
    if (actual[i] != expected[i]) difference = INFINITY;
#endif
  }
  atomic_max(result, as_uint(difference));
  atomic_max(result + 1, as_uint(magnitude));
}
