// For kernels that are written once for single floats and for fours. See lanes.h.

#if WIDTH == 4
typedef float4 Lanes;
#define LOAD_LANES LOAD4
#define STORE_LANES STORE4
#define ACTIVATE_LANES ACTIVATE4
#else
typedef float Lanes;
#define LOAD_LANES LOAD
#define STORE_LANES STORE
#define ACTIVATE_LANES ACTIVATE
#endif

// Unlike `fmax` and `fmin`, these keep a NaN. For scalars and vectors.
#define LARGER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
