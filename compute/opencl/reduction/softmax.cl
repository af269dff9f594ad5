// What normalise.cl needs for Softmax and LogSoftmax. The centre is the greatest element.

typedef Lanes Value;
typedef struct {
  int logarithmic;
} Settings;

#define CENTRING GREATEST
// Finite, so that a chunk of nothing but -INFINITY has no weight.
#define NO_CENTRE -FLT_MAX
#define IS_CENTRED(settings) true

INLINE Value combine(int how, Value a, Value b) { return how == SUM ? a + b : fmax(a, b); }

INLINE Value centre_of(Value total, float count) { return total; }
INLINE Value centre_total(Value centre, float count) { return centre; }

INLINE Value spread_term(Settings settings, Value deviation) { return exp(deviation); }
INLINE Value moved_spread(Value spread, Value shift, float count) { return spread * exp(shift); }

INLINE Value factor_of(Settings settings, Value spread, float count) {
  return settings.logarithmic ? log(spread) : 1 / spread;
}

INLINE Value rescale(Settings settings, Value deviation, Value factor, int offset,
                     global const P* scale, global const P* bias) {
  return settings.logarithmic ? deviation - factor : exp(deviation) * factor;
}
