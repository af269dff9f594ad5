// CumSum and CumProd. The walk is over the lanes, and a work-item runs along one.

#ifdef FLOAT
typedef FLOAT Element;
typedef float Total;
#define READ(tensor, i) LOAD(FLOAT, tensor, i)
#define WRITE(tensor, i, value) STORE(FLOAT, tensor, i, value)
#else
// Unsigned arithmetic has the same bits as signed, and may overflow.
typedef BITS Element;
typedef ulong Total;
#define READ(tensor, i) tensor[i]
#define WRITE(tensor, i, value) tensor[i] = value
#endif

kernel void scan(global Element* POINTER(to), int count, Walk walk,
                 global const Element* POINTER(from), Axes strides, int first, int step, int length,
                 int product, int exclusive) {
  BIND(to); BIND(from);
  if (get_global_id(0) >= count) return;
  first += offset_of(position_of(walk, get_global_id(0)), strides);
  Total total = product ? 1 : 0;
  // What rounding has taken from a sum of floats, so that a long one does not drift.
  Total lost = 0;
  for (int k = 0; k < length; ++k) {
    const int i = first + k * step;
    const Total before = total;
    const Total element = READ(from, i) + lost;
    total = product ? before * element : before + element;
#ifdef FLOAT
    lost = product || !isfinite(total) ? 0 : element - (total - before);
#endif
    WRITE(to, i, exclusive ? before : total);
  }
}
