typedef struct { int value; uint shift, multiplier; } Divisor;
INLINE int divide(int n, Divisor d) { return (mul_hi((uint)n, d.multiplier) + n) >> d.shift; }
