// What normalise.cl needs for normalising by a deviation or a norm. The centre is the mean, or 0.

typedef Lanes Value;

// Element `i` of the input takes element `i / repeats % period` of a scale or bias.
typedef struct {
  uint repeats, period;
} Cycle;

typedef struct {
  int centred;
  // 1 or 2 to divide by that norm, and 0 to divide by the standard deviation.
  int norm;
  float epsilon;
  Cycle scale, bias;
} Settings;

#define CENTRING SUM
#define NO_CENTRE 0
#define IS_CENTRED(settings) settings.centred

INLINE Value combine(int how, Value a, Value b) { return a + b; }

INLINE Value centre_of(Value total, float count) { return total / count; }
INLINE Value centre_total(Value centre, float count) { return centre * count; }

INLINE Value spread_term(Settings settings, Value deviation) {
  return settings.norm == 1 ? fabs(deviation) : deviation * deviation;
}
INLINE Value moved_spread(Value spread, Value shift, float count) {
  return spread + count * shift * shift;
}

INLINE Value factor_of(Settings settings, Value spread, float count) {
  if (settings.norm == 0) return rsqrt(spread / count + settings.epsilon);
  return spread == 0 ? (Value)0 : settings.norm == 1 ? 1 / spread : rsqrt(spread);
}

INLINE Value load_cyclic(global const P* values, Cycle cycle, uint offset) {
  if (cycle.repeats == 1) return LOAD_LANES(P, values, offset % cycle.period);
  return LOAD(P, values, offset / cycle.repeats % cycle.period);
}

INLINE Value rescale(Settings settings, Value deviation, Value factor, int offset,
                     global const P* scale, global const P* bias) {
  Value y = deviation * factor;
  if (scale) y *= load_cyclic(scale, settings.scale, offset);
  if (bias) y += load_cyclic(bias, settings.bias, offset);
  return y;
}
