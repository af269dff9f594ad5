// The operators of graph/ops/vision/colour.h. A work-item has one pixel, or one element of a depth
// conversion.

#define FORMAT_RGB 0
#define FORMAT_BGR 1
#define FORMAT_GREY 2
#define FORMAT_NV12 3
#define FORMAT_I420 4

// The indices of a pixel's R, G and B, or of its Y, U and V.
INLINE int3 sample_indices(int format, int pixel, int height, int width) {
  if (format == FORMAT_RGB) return 3 * pixel + (int3)(0, 1, 2);
  if (format == FORMAT_BGR) return 3 * pixel + (int3)(2, 1, 0);
  if (format == FORMAT_GREY) return (int3)(pixel);
  const int plane = height * width;
  const int frame = pixel / plane * (plane / 2 * 3);
  const int luma = pixel % plane;
  const int chroma = luma / width / 2 * (width / 2) + luma % width / 2;
  return frame + (format == FORMAT_NV12 ? (int3)(luma, plane + 2 * chroma, plane + 2 * chroma + 1)
                                        : (int3)(luma, plane + chroma, plane + plane / 4 + chroma));
}

INLINE uchar weigh(int4 weights, int a, int b, int c) {
  return clamp((weights.x * a + weights.y * b + weights.z * c + weights.w) >> COLOUR_BITS, 0, 255);
}

// Each result has its `vision::ColourWeights`. `centre` is set for those that decode YUV.
kernel void convert_colour(global const u8* restrict POINTER(input),
                           global u8* restrict POINTER(output), int pixels, int height, int width,
                           int source, int target, int centre, int4 first, int4 second,
                           int4 third) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= pixels) return;
  const int pixel = get_global_id(0);
  const int3 from = sample_indices(source, pixel, height, width);
  const int3 to = sample_indices(target, pixel, height, width);
  const int a = max(input[from.x] - 16 * centre, 0);
  const int b = input[from.y] - 128 * centre;
  const int c = input[from.z] - 128 * centre;
  output[to.x] = weigh(first, a, b, c);
  // Four pixels share the chroma of the top left one.
  if (target == FORMAT_GREY || (target >= FORMAT_NV12 && ((pixel | pixel / width) & 1))) return;
  output[to.y] = weigh(second, a, b, c);
  output[to.z] = weigh(third, a, b, c);
}

kernel void extract_channel(global const u8* restrict POINTER(input),
                            global u8* restrict POINTER(output), int pixels, int channels,
                            int channel) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= pixels) return;
  output[get_global_id(0)] = input[get_global_id(0) * channels + channel];
}

kernel void combine_channels(global const u8* POINTER(a), global const u8* POINTER(b),
                             global const u8* POINTER(c), global const u8* POINTER(d),
                             global u8* restrict POINTER(output), int pixels, int channels) {
  BIND(a); BIND(b); BIND(c); BIND(d); BIND(output);
  if (get_global_id(0) >= pixels) return;
  const int pixel = get_global_id(0);
  output += pixel * channels;
  output[0] = a[pixel];
  output[1] = b[pixel];
  if (channels > 2) output[2] = c[pixel];
  if (channels > 3) output[3] = d[pixel];
}

// `source` and `target` are `DataType`s.
kernel void convert_depth(global const u8* restrict POINTER(input),
                          global u8* restrict POINTER(output), int count, int source, int target,
                          float scale, float offset) {
  BIND(input); BIND(output);
  if (get_global_id(0) >= count) return;
  const int i = get_global_id(0);
  float x;
  switch (source) {
    case DEPTH_UINT8: x = input[i]; break;
    case DEPTH_UINT16: x = ((global const u16*)input)[i]; break;
    case DEPTH_INT16: x = ((global const i16*)input)[i]; break;
    case DEPTH_INT32: x = ((global const i32*)input)[i]; break;
    default: x = ((global const f32*)input)[i];
  }
  x = fma(x, scale, offset);
  const float whole = isnan(x) ? 0 : rint(x);
  switch (target) {
    case DEPTH_UINT8: output[i] = clamp(whole, 0.0f, 255.0f); break;
    case DEPTH_UINT16: ((global u16*)output)[i] = clamp(whole, 0.0f, 65535.0f); break;
    case DEPTH_INT16: ((global i16*)output)[i] = clamp(whole, -32768.0f, 32767.0f); break;
    default: ((global f32*)output)[i] = x;
  }
}

// `rescalings` has a scale and an offset for each channel.
kernel void normalise(global const u8* restrict POINTER(input), global f32* restrict POINTER(output),
                      global const f32* restrict POINTER(rescalings), int pixels, int plane,
                      int channels) {
  BIND(input); BIND(output); BIND(rescalings);
  if (get_global_id(0) >= pixels) return;
  const int pixel = get_global_id(0);
  output += pixel / plane * channels * plane + pixel % plane;
  for (int c = 0; c < channels; ++c) {
    output[c * plane] =
        fma((float)input[pixel * channels + c], rescalings[2 * c], rescalings[2 * c + 1]);
  }
}
