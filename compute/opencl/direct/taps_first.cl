// [channels, taps] of type X to [taps, channels].
kernel void taps_first(global const X* POINTER(from), global float* POINTER(to), int channels,
                       int taps) {
  BIND(from); BIND(to);
  const int i = get_global_id(0);
  const int tap = i / channels;
  if (tap < taps) to[i] = LOAD(X, from, (i - tap * channels) * taps + tap);
}
