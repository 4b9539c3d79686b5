#include <stdint.h>

enum { SAMPLES = 256, TAPS = 16 };

/* `in` has SAMPLES + TAPS - 1 values, and `out` SAMPLES. The taps have 15 bits after the point. */
void fir(const int16_t *restrict in, const int16_t *restrict taps, int16_t *restrict out);
