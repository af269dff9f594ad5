// Rescales each line by two statistics: a centre, and a spread that is a sum over the deviations
// from that centre. So a large centre cancels nothing. The later readings come from the cache.
//
// softmax.cl and standardise.cl say what the statistics are. Their `centre_total` undoes
// `centre_of`, and `moved_spread` is a spread about a centre that lies `shift` lower.

#define READ(i) LOAD_LANES(X, input, share.offset + (i) * share.stride)

typedef struct {
  Value centre, spread;
} Statistics;

// How many elements of one line there are in `values`.
INLINE float elements_in(int values) { return values * (LANES_SHARE_LINE ? WIDTH : 1); }

INLINE float elements_in_chunk(Lines lines, int chunk) {
  return elements_in(min(lines.chunk_length, lines.extent - chunk * lines.chunk_length));
}

// Of the group's chunk of the line.
INLINE Statistics measure(Lines lines, Share share, Settings settings, global const X* input,
                          local Summary* exchange) {
  Value total = NO_CENTRE;
  if (IS_CENTRED(settings)) FOR_EACH_VALUE(share, total = combine(CENTRING, total, x));
  total = combine_parts(CENTRING, total, lines, share, exchange);
  const Value centre = centre_of(total, elements_in_chunk(lines, get_group_id(1)));
  Value spread = 0;
  FOR_EACH_VALUE(share, spread += spread_term(settings, x - centre));
  const Statistics statistics = {centre,
                                 combine_parts(SUM, spread, lines, share, exchange + GROUP_SIZE)};
  return statistics;
}

// Of the whole line, from those of its chunks.
INLINE Statistics merge(Lines lines, Share share, global const float* chunks,
                        local Summary* exchange) {
  // Every lane holds a chunk's statistics, and `combine_parts` would count each of them.
  const float lane_share = 1 / elements_in(1);
  Value total = NO_CENTRE;
  for (int chunk = share.part; chunk < lines.chunks; chunk += share.parts) {
    const Value centre = LOAD_SUMMARY(f32, chunks, 2 * summary_index(lines, share.line, chunk));
    const float count = elements_in_chunk(lines, chunk) * lane_share;
    total = combine(CENTRING, total, centre_total(centre, count));
  }
  total = combine_parts(CENTRING, total, lines, share, exchange);
  const Value centre = centre_of(total, elements_in(lines.extent));
  Value spread = 0;
  for (int chunk = share.part; chunk < lines.chunks; chunk += share.parts) {
    const int index = 2 * summary_index(lines, share.line, chunk);
    spread += lane_share * moved_spread(LOAD_SUMMARY(f32, chunks, index + 1),
                                        LOAD_SUMMARY(f32, chunks, index) - centre,
                                        elements_in_chunk(lines, chunk));
  }
  const Statistics statistics = {centre,
                                 combine_parts(SUM, spread, lines, share, exchange + GROUP_SIZE)};
  return statistics;
}

#if CHUNKED
kernel void measure_chunks(Lines lines, Settings settings, global const X* POINTER(input),
                           global float* POINTER(chunks)) {
  BIND(input); BIND(chunks);
  local Summary exchange[2 * GROUP_SIZE];
  const Share share = share_of_item(lines);
  const Statistics statistics = measure(lines, share, settings, input, exchange);
  if (share.leads) {
    const int index = 2 * summary_index(lines, share.line, get_group_id(1));
    STORE_SUMMARY(f32, chunks, index, statistics.centre);
    STORE_SUMMARY(f32, chunks, index + 1, statistics.spread);
  }
}
#endif

// `output` may be `input`. The last four may be null.
kernel void normalise(Lines lines, Settings settings, global const X* POINTER(input),
                      global const float* POINTER(chunks), global Y* POINTER(output),
                      global const P* restrict POINTER(scale),
                      global const P* restrict POINTER(bias), global float* POINTER(centres),
                      global float* POINTER(factors)) {
  BIND(input); BIND(chunks); BIND(output); BIND(scale); BIND(bias); BIND(centres); BIND(factors);
  local Summary exchange[2 * GROUP_SIZE];
  const Share share = share_of_item(lines);
#if CHUNKED
  const Statistics statistics = merge(lines, share, chunks, exchange);
#else
  const Statistics statistics = measure(lines, share, settings, input, exchange);
#endif
  const Value factor = factor_of(settings, statistics.spread, elements_in(lines.extent));
  FOR_EACH_VALUE(share, {
    const int offset = share.offset + i * share.stride;
    STORE_LANES(Y, output, offset,
                rescale(settings, x - statistics.centre, factor, offset, scale, bias));
  });
  if (share.leads && get_group_id(1) == 0) {
    if (centres) STORE_SUMMARY(f32, centres, share.line, statistics.centre);
    if (factors) STORE_SUMMARY(f32, factors, share.line, factor);
  }
}
