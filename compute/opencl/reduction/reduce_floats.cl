// What reduce.cl needs for floats.

typedef Lanes Value;

INLINE Value identity(int how) {
  if (how == GREATEST || how == LOG_SUM_EXP) return -INFINITY;
  return how == LEAST ? INFINITY : how == PRODUCT ? 1.0f : 0.0f;
}

INLINE Value combine(int how, Value a, Value b) {
  if (how == PRODUCT) return a * b;
  if (how == LEAST) return SMALLER(a, b);
  if (how == GREATEST) return LARGER(a, b);
#if EXPONENTIAL
  const Value larger = LARGER(a, b);
  return isfinite(larger) ? larger + log1p(exp(-fabs(a - b))) : larger;
#else
  return a + b;
#endif
}

#define READ(i) LOAD_LANES(X, input, share.offset + (i) * share.stride)
#define WRITE(index, value) STORE_SUMMARY(Y, output, index, value)

INLINE Value term(int how, Value x, int place) {
  return how == L1 ? fabs(x) : how == L2 || how == SUM_SQUARE ? x * x : x;
}

INLINE Value conclude(int how, Value total, int terms) {
  if (how == MEAN) return total / (float)terms;
  return how == L2 ? sqrt(total) : how == LOG_SUM ? log(total) : total;
}
