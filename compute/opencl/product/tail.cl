// What happens to a finished sum; see `ProductTail`. Needs BIAS, RESIDUAL and Y, which are types,
// and ACTIVATE.

// The residual may be the output's own memory.
#define TAIL_PARAMETERS                                                       \
  global const BIAS* POINTER(bias), global const RESIDUAL* POINTER(residual), \
      global Y* POINTER(y), float scale, float alpha, float beta
#define BIND_TAIL BIND(bias); BIND(residual); BIND(y)

// For element `index` of the output, in channel `column`. Kernels add the operands to all their
// sums before they store any, so that no load has to wait behind a store.
#define ADD_OPERANDS(sum, column, index)                       \
  (scale * (sum) + (bias ? LOAD(BIAS, bias, column) : 0.0f) + \
   (residual ? LOAD(RESIDUAL, residual, index) : 0.0f))
#define ACTIVATE_AND_STORE(sum, index) STORE(Y, y, index, ACTIVATE(sum, alpha, beta))
