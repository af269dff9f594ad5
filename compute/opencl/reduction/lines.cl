// How work-items share the lines of a tensor that are each summarised. See lines.h.
//
// Comes after a file that defines `Value`, which is what a work-item reads at a time, and
// `Value combine(int how, Value a, Value b)`. All sizes count such values. Within a group, the
// work-items count through neighbouring lines, then the parts of a line, then further lines.

typedef struct {
  int count, extent, inner, column_bits, part_bits, chunk_length, chunks;
} Lines;

// A work-item takes every `parts`th value from `begin` up to `end` of its line.
typedef struct {
  int line, part, parts, begin, end;
  // Of the line's first value, and between its values, in elements.
  int offset, stride;
  // Whether it is the one to store the summary of its chunk.
  bool leads;
} Share;

INLINE Share share_of_item(Lines lines) {
  const int item = get_local_id(0);
  const int column = item & ((1 << lines.column_bits) - 1);
  const int block = item >> (lines.column_bits + lines.part_bits);
  const int first = get_group_id(1) * lines.chunk_length;
  const int line =
      get_group_id(0) * (GROUP_SIZE >> lines.part_bits) + (block << lines.column_bits) + column;
  Share share;
  share.line = min(line, lines.count - 1);
  share.parts = 1 << lines.part_bits;
  share.part = (item >> lines.column_bits) & (share.parts - 1);
  share.begin = first + share.part;
  share.end = line < lines.count ? first + min(lines.chunk_length, lines.extent - first) : 0;
  const int outer = lines.inner == 1 ? share.line : share.line / lines.inner;
  share.offset = (outer * (lines.extent - 1) * lines.inner + share.line) * WIDTH;
  share.stride = lines.inner * WIDTH;
  share.leads = share.part == 0 && line < lines.count;
  return share;
}

// Where a chunk's summary lies in [outer, chunks, inner], in summaries.
INLINE int summary_index(Lines lines, int line, int chunk) {
  return (line / lines.inner * (lines.chunks - 1) + chunk) * lines.inner + line;
}

#if LANES_SHARE_LINE
typedef float Summary;
#define LOAD_SUMMARY(T, tensor, i) LOAD(T, tensor, i)
#define STORE_SUMMARY(T, tensor, i, value) STORE(T, tensor, i, (value).s0)
#define AS_SUMMARY(value) (value).s0
#else
typedef Value Summary;
#define LOAD_SUMMARY(T, tensor, i) LOAD_LANES(T, tensor, (i) * WIDTH)
#define STORE_SUMMARY(T, tensor, i, value) STORE_LANES(T, tensor, (i) * WIDTH, value)
#define AS_SUMMARY(value) (value)
#endif

// Combines the values of all work-items on a line, and gives each the result. The whole group must
// call it, with an `exchange` of GROUP_SIZE summaries that no other call uses.
INLINE Value combine_parts(int how, Value value, Lines lines, Share share,
                           local Summary* exchange) {
#if LANES_SHARE_LINE
  value = combine(how, value, value.s2301);
  value = combine(how, value, value.s1032);
#endif
  // Two rounds, each over about the square root of the parts.
  const int gatherers = 1 << (lines.part_bits / 2);
  const int step = 1 << lines.column_bits;
  local Summary* line = exchange + get_local_id(0) - share.part * step;
  line[share.part * step] = AS_SUMMARY(value);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (share.part < gatherers) {
    for (int i = share.part + gatherers; i < share.parts; i += gatherers) {
      value = combine(how, value, (Value)line[i * step]);
    }
    line[share.part * step] = AS_SUMMARY(value);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = (Value)line[0];
  for (int i = 1; i < gatherers; ++i) value = combine(how, value, (Value)line[i * step]);
  return (Value)AS_SUMMARY(value);
}

// Runs `statement` on each of the work-item's values, as `x`, with its place on the line as `i`.
// `READ(i)` loads one. They are loaded four at a time, so that their latencies overlap.
#define FOR_EACH_VALUE(share, statement)                                                     \
  for (int first = share.begin; first < share.end; first += 4 * share.parts) {               \
    Value loaded[4];                                                                         \
    _Pragma("unroll") for (int k = 0; k < 4; ++k) {                                          \
      const int i = first + k * share.parts;                                                 \
      loaded[k] = i < share.end ? READ(i) : (Value)0;                                        \
    }                                                                                        \
    _Pragma("unroll") for (int k = 0; k < 4; ++k) {                                          \
      const int i = first + k * share.parts;                                                 \
      const Value x = loaded[k];                                                             \
      if (i < share.end) statement;                                                          \
    }                                                                                        \
  }
