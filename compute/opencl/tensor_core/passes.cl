// The passes before and after multiply.cl that some products need.

// Writes, for each line of the input and column of the output, the taps along that line and their
// channels, filled up with zeros to whole chunks of 16 bytes. A work-item writes one chunk.
kernel void unfold(global const Bits* POINTER(input), global uint4* POINTER(output), int count,
                   Divisor tap_chunks, Divisor output_width, Divisor channels, int width,
                   int kernel_width, int stride, int pad, int dilation) {
  BIND(input); BIND(output);
  const int chunk = get_global_id(0);
  if (chunk >= count) return;
  const int pixel = divide(chunk, tap_chunks);
  const int line = divide(pixel, output_width);
  const int first_x = (pixel - line * output_width.value) * stride - pad;
  union {
    uint4 chunk;
    Bits elements[16 / sizeof(Bits)];
  } result;
#pragma unroll
  for (int i = 0; i < 16 / sizeof(Bits); ++i) {
    const int element = (chunk - pixel * tap_chunks.value) * (int)(16 / sizeof(Bits)) + i;
    const int tap = divide(element, channels);
    const int x = first_x + tap * dilation;
    const bool inside = tap < kernel_width && x >= 0 && x < width;
    result.elements[i] = inside ? input[(line * width + x - tap) * channels.value + element] : 0;
  }
  store4_f32((global float*)(output + chunk), 0, as_float4(result.chunk));
}

// `size`, the elements of the output and of each part, is a multiple of 4.
kernel void add_parts(global const float* POINTER(parts), global T* POINTER(output), int size,
                      int part_count, float alpha, float beta) {
  BIND(parts); BIND(output);
  if (get_global_id(0) >= size / 4) return;
  const int index = 4 * get_global_id(0);
  float4 sum = 0;
#pragma unroll 4
  for (int part = 0; part < part_count; ++part) sum += LOAD4(f32, parts, part * size + index);
  STORE4(T, output, index, ACTIVATE4(sum, alpha, beta));
}
