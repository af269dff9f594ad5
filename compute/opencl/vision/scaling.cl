// The two passes of `image::ScalingTaps`. Each work-item makes one byte.

// `source` is at position 0 of the axis, whose pixels are `stride` bytes apart.
uchar apply_taps(global const uchar* source, int stride, global const int* first,
                 global const uint* weights, int taps, uint rounding, int position) {
  source += first[position] * stride;
  weights += position * taps;
  uint sum = rounding;
  for (int k = 0; k < taps; ++k) sum += weights[k] * source[k * stride];
  return min(sum >> WEIGHT_BITS, 255u);
}

// From rows of `source_width` pixels to rows of `width`.
kernel void scale_across(global const uchar* restrict POINTER(input),
                         global uchar* restrict POINTER(output),
                         global const int* restrict POINTER(first),
                         global const uint* restrict POINTER(weights), int taps, int rounding,
                         int count, int source_width, int width, int channels) {
  BIND(input); BIND(output); BIND(first); BIND(weights);
  if (get_global_id(0) >= count) return;
  const int at = get_global_id(0);
  const int pixel = at / channels;
  output[at] = apply_taps(input + pixel / width * source_width * channels + at % channels, channels,
                          first, weights, taps, rounding, pixel % width);
}

// From images of `source_height` rows of `kept_bytes` to images of `height` rows of `row_bytes`, in
// which `kept_rows` of them start at row `top` and byte `left`.
kernel void scale_down(global const uchar* restrict POINTER(input),
                       global uchar* restrict POINTER(output),
                       global const int* restrict POINTER(first),
                       global const uint* restrict POINTER(weights), int taps, int rounding,
                       int count, int source_height, int height, int row_bytes, int top, int left,
                       int kept_rows, int kept_bytes, int pad_value) {
  BIND(input); BIND(output); BIND(first); BIND(weights);
  if (get_global_id(0) >= count) return;
  const int at = get_global_id(0);
  const int row = at / row_bytes;
  const int y = row % height - top;
  const int x = at % row_bytes - left;
  output[at] = y < 0 || y >= kept_rows || x < 0 || x >= kept_bytes
                   ? pad_value
                   : apply_taps(input + row / height * source_height * kept_bytes + x, kept_bytes,
                                first, weights, taps, rounding, y);
}
