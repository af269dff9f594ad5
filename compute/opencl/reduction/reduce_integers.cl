// What reduce.cl needs for integers and flags, which lie in [LOWEST, HIGHEST]. Sums wrap.
//
// If RANKS is set, the result is the place of the greatest or least element. That is the greatest
// of numbers that each hold an element's rank in their upper half and its place in the lower.

typedef long Value;

INLINE Value identity(int how) {
  if (RANKS) return LONG_MIN;
  return how == GREATEST ? LOWEST : how == LEAST ? HIGHEST : how == PRODUCT;
}

INLINE Value combine(int how, Value a, Value b) {
  if (RANKS || how == GREATEST) return max(a, b);
  if (how == LEAST) return min(a, b);
  return how == PRODUCT ? (ulong)a * b : (ulong)a + b;
}

#define WRITE(index, value) output[index] = (Y)(value)

#if RANKS && FLOATS
// In the order of the floats. NaN beats every number, as the greatest and as the least.
INLINE int rank_of(float x, int how) {
  if (isnan(x)) return how == GREATEST ? INT_MAX : INT_MIN;
  return x < 0 ? -as_int(-x) : as_int(fabs(x));
}
#define READ(i) (Value) rank_of(LOAD(X, input, share.offset + (i) * share.stride), first_step)
#else
#define READ(i) (Value) input[share.offset + (i) * share.stride]
#endif

#if RANKS

INLINE Value term(int how, Value x, int place) {
  if (how != GREATEST && how != LEAST) return x;
  return upsample(how == GREATEST ? (int)x : ~(int)x, (uint)(LAST_WINS ? place : ~place));
}

INLINE Value conclude(int how, Value total, int terms) {
  if (how != GREATEST && how != LEAST) return total;
  return LAST_WINS ? (int)total : ~(int)total;
}

#else

INLINE Value term(int how, Value x, int place) {
  return how == L1 ? abs(x) : how == SUM_SQUARE ? (ulong)x * x : x;
}

INLINE Value conclude(int how, Value total, int terms) {
  return how == MEAN ? total / max(terms, 1) : total;
}

#endif
