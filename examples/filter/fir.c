#include "fir.h"

void fir(const int16_t *restrict in, const int16_t *restrict taps, int16_t *restrict out) {
  for (int i = 0; i < SAMPLES; i++) {
    int32_t sum = 0;
    for (int t = 0; t < TAPS; t++) sum += taps[t] * in[i + t];
    out[i] = sum >> 15;
  }
}
