// Attention that never stores its scores. A group takes a block of one head's queries through the
// keys, a block at a time, and rescales what it has summed whenever a query's best score rises.
//
// The group is TEAMS teams of eight work-items. A team owns ROWS queries; each of its members scores
// them against KEYS keys of a block, and sums an eighth of their outputs. Heads are padded with
// zeros to SIZE, a multiple of 32.

#define TEAM 8
#define GROUP_SIZE (TEAMS * TEAM)
#define BLOCK_QUERIES (TEAMS * ROWS)
#define BLOCK_KEYS (TEAM * KEYS)
// In `float4`s. Rows of local memory are one longer, which spreads them over its banks.
#define QUADS (SIZE / 4)
#define HEAD_PITCH (QUADS + 1)
#define WEIGHT_PITCH (BLOCK_KEYS / 4 + 1)
#define OWN_QUADS (QUADS / TEAM)

#define UNROLLED _Pragma("unroll") for

// In elements.
typedef struct {
  int first, batch, head, row;
} Strides;

// See problem.h.
typedef struct {
  Strides query, key, value, output, mask;
  int heads, heads_per_key, queries, keys, key_size, value_size, causal, zero_hidden_rows;
  float scale, softcap;
} Problem;

INLINE int head_offset(Strides strides, int batch, int head) {
  return strides.first + batch * strides.batch + head * strides.head;
}

// Four elements of a row of `size`, from `column`.
INLINE float4 load_quad(global const X* tensor, int row_offset, int column, int size) {
  const int i = row_offset + column;
#if ALIGNED
  return LOAD4(X, tensor, i);
#else
  return (float4)(LOAD(X, tensor, i), column + 1 < size ? LOAD(X, tensor, i + 1) : 0,
                  column + 2 < size ? LOAD(X, tensor, i + 2) : 0,
                  column + 3 < size ? LOAD(X, tensor, i + 3) : 0);
#endif
}

INLINE void store_quad(global Y* tensor, int row_offset, int column, int size, float4 quad) {
  const int i = row_offset + column;
#if ALIGNED
  STORE4(Y, tensor, i, quad);
#else
  STORE(Y, tensor, i, quad.s0);
  if (column + 1 < size) STORE(Y, tensor, i + 1, quad.s1);
  if (column + 2 < size) STORE(Y, tensor, i + 2, quad.s2);
  if (column + 3 < size) STORE(Y, tensor, i + 3, quad.s3);
#endif
}

// Fills `rows` rows of `block`: the first `present` from `tensor`, and the others with zeros.
INLINE void stage(global const X* tensor, int offset, int stride, int present, int size, int rows,
                  local float4* block) {
  UNROLLED(int first = 0; first < rows; first += TEAMS) {
    const int row = first + get_local_id(0) / TEAM;
    UNROLLED(int j = 0; j < OWN_QUADS; ++j) {
      const int quad = j * TEAM + get_local_id(0) % TEAM;
      const bool inside = row < present & 4 * quad < size;
      if (rows % TEAMS == 0 || row < rows) {
        block[row * HEAD_PITCH + quad] =
            inside ? load_quad(tensor, offset + row * stride, 4 * quad, size) : (float4)0;
      }
    }
  }
}

// `queries` and `keys` point to the work-item's first of each.
INLINE void score(local const float4* queries, local const float4* keys, float scores[ROWS][KEYS]) {
  UNROLLED(int r = 0; r < ROWS; ++r) UNROLLED(int k = 0; k < KEYS; ++k) scores[r][k] = 0;
#pragma unroll 2
  for (int quad = 0; quad < QUADS; ++quad) {
    float4 q[ROWS];
    UNROLLED(int r = 0; r < ROWS; ++r) q[r] = queries[r * TEAMS * HEAD_PITCH + quad];
    UNROLLED(int k = 0; k < KEYS; ++k) {
      const float4 key = keys[k * TEAM * HEAD_PITCH + quad];
      UNROLLED(int r = 0; r < ROWS; ++r) {
        scores[r][k] = scores[r][k] + q[r].s0 * key.s0 + q[r].s1 * key.s1 + q[r].s2 * key.s2 +
                       q[r].s3 * key.s3;
      }
    }
  }
}

// `weights` points to the row of the work-item's first query, and `values` to its first column.
INLINE void add_values(local const float4* weights, local const float4* values,
                       float4 sums[ROWS][OWN_QUADS]) {
#pragma unroll 2
  for (int quad = 0; quad < BLOCK_KEYS / 4; ++quad) {
    float4 w[ROWS];
    UNROLLED(int r = 0; r < ROWS; ++r) w[r] = weights[r * TEAMS * WEIGHT_PITCH + quad];
    UNROLLED(int j = 0; j < OWN_QUADS; ++j) {
      float4 v[4];
      UNROLLED(int k = 0; k < 4; ++k) v[k] = values[(4 * quad + k) * HEAD_PITCH + j * TEAM];
      UNROLLED(int r = 0; r < ROWS; ++r) {
        sums[r][j] = sums[r][j] + w[r].s0 * v[0] + w[r].s1 * v[1] + w[r].s2 * v[2] + w[r].s3 * v[3];
      }
    }
  }
}

#if MASK_HAS_FLAGS
#define MASK_TERM(i) (mask[i] ? 0 : -INFINITY)
#else
#define MASK_TERM(i) LOAD(M, mask, i)
#endif

// Scales, caps and masks one query's scores, and returns the best. Keys from `visible` on are hidden.
INLINE float adjust(Problem problem, global const M* mask, int mask_row, int first_key, int visible,
                    float scores[KEYS]) {
  float best = -INFINITY;
  UNROLLED(int k = 0; k < KEYS; ++k) {
    const int key = first_key + k * TEAM;
    float x = scores[k] * problem.scale;
    if (CAPPED) x = problem.softcap * tanh(x / problem.softcap);
    const float term = mask != 0 & key < visible ? MASK_TERM(mask_row + key) : 0;
    scores[k] = key < visible ? x + term : -INFINITY;
    best = fmax(best, scores[k]);
  }
  return best;
}

// Cheaper than `exp`, and as good where the result matters beside 1.
INLINE float weight_of(float difference) { return exp2(difference * M_LOG2E_F); }

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void attention(
    Problem problem, global const X* restrict POINTER(query), global const X* restrict POINTER(key),
    global const X* restrict POINTER(value), global const M* restrict POINTER(mask),
    global const long* restrict POINTER(key_counts), global Y* restrict POINTER(output)) {
  BIND(query); BIND(key); BIND(value); BIND(mask); BIND(key_counts); BIND(output);
  local float4 queries[BLOCK_QUERIES * HEAD_PITCH];
  // A block's keys, and then its values.
  local float4 operand[BLOCK_KEYS * HEAD_PITCH];
  local float4 weights[BLOCK_QUERIES * WEIGHT_PITCH];
  // For each query, a number from each member of its team.
  local float4 exchange[BLOCK_QUERIES * 2];

  const int team = get_local_id(0) / TEAM;
  const int member = get_local_id(0) % TEAM;
  const int blocks = (problem.queries + BLOCK_QUERIES - 1) / BLOCK_QUERIES;
  const int group = get_group_id(0);
  const int batch = group / blocks / problem.heads;
  const int head = group / blocks - batch * problem.heads;
  const int first_query = (group - (batch * problem.heads + head) * blocks) * BLOCK_QUERIES;
  const int keys_offset = head_offset(problem.key, batch, head / problem.heads_per_key);
  const int values_offset = head_offset(problem.value, batch, head / problem.heads_per_key);
  const int mask_offset = head_offset(problem.mask, batch, head);
  int keys = problem.keys;
  if (key_counts) keys = clamp(key_counts[batch], 0L, (long)keys);
  if (problem.causal) keys = min(keys, first_query + BLOCK_QUERIES);

  stage(query, head_offset(problem.query, batch, head) + first_query * problem.query.row,
        problem.query.row, problem.queries - first_query, problem.key_size, BLOCK_QUERIES, queries);
  float best[ROWS], total[ROWS];
  float4 sums[ROWS][OWN_QUADS];
  UNROLLED(int r = 0; r < ROWS; ++r) {
    // Finite, so that hidden keys weigh 0 even before any other has been seen.
    best[r] = -FLT_MAX;
    total[r] = 0;
    UNROLLED(int j = 0; j < OWN_QUADS; ++j) sums[r][j] = 0;
  }

  int first_key = 0;
  do {
    stage(key, keys_offset + first_key * problem.key.row, problem.key.row, keys - first_key,
          problem.key_size, BLOCK_KEYS, operand);
    barrier(CLK_LOCAL_MEM_FENCE);

    float scores[ROWS][KEYS];
    score(queries + team * HEAD_PITCH, operand + member * HEAD_PITCH, scores);
    UNROLLED(int r = 0; r < ROWS; ++r) {
      const int row = r * TEAMS + team;
      const int place = min(first_query + row, problem.queries - 1);
      ((local float*)exchange)[row * TEAM + member] =
          adjust(problem, mask, mask_offset + place * problem.mask.row, first_key + member,
                 problem.causal ? min(keys, place + 1) : keys, scores[r]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    stage(value, values_offset + first_key * problem.value.row, problem.value.row, keys - first_key,
          problem.value_size, BLOCK_KEYS, operand);
    UNROLLED(int r = 0; r < ROWS; ++r) {
      const int row = r * TEAMS + team;
      const float4 four = fmax(exchange[2 * row], exchange[2 * row + 1]);
      const float raised = fmax(best[r], fmax(fmax(four.s0, four.s1), fmax(four.s2, four.s3)));
      const float decay = weight_of(best[r] - raised);
      best[r] = raised;
      total[r] *= decay;
      UNROLLED(int j = 0; j < OWN_QUADS; ++j) sums[r][j] *= decay;
      UNROLLED(int k = 0; k < KEYS; ++k) {
        const float weight = weight_of(scores[r][k] - raised);
        total[r] += weight;
        ((local float*)weights)[row * WEIGHT_PITCH * 4 + k * TEAM + member] = weight;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    add_values(weights + team * WEIGHT_PITCH, operand + member, sums);
    UNROLLED(int r = 0; r < ROWS; ++r) {
      ((local float*)exchange)[(r * TEAMS + team) * TEAM + member] = total[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    first_key += BLOCK_KEYS;
  } while (first_key < keys);

  UNROLLED(int r = 0; r < ROWS; ++r) {
    const int row = r * TEAMS + team;
    const float sum = dot(exchange[2 * row] + exchange[2 * row + 1], (float4)1);
    const float factor = sum == 0 && problem.zero_hidden_rows ? 0 : 1 / sum;
    const int offset =
        head_offset(problem.output, batch, head) + (first_query + row) * problem.output.row;
    UNROLLED(int j = 0; j < OWN_QUADS; ++j) {
      const int column = 4 * (j * TEAM + member);
      if (first_query + row < problem.queries && column < problem.value_size) {
        store_quad(output, offset, column, problem.value_size, sums[r][j] * factor);
      }
    }
  }
}
