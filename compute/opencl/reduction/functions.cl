// ops::Reduce::Function.
enum { SUM, MEAN, PRODUCT, LEAST, GREATEST, L1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };
