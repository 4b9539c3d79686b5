#include <stdio.h>

#include "fir.h"

int main(void) {
  int16_t in[SAMPLES + TAPS - 1], taps[TAPS], out[SAMPLES];
  for (int i = 0; i < SAMPLES + TAPS - 1; i++) in[i] = i < 100 ? -1000 : 1000; /* a step */
  for (int t = 0; t < TAPS; t++) taps[t] = 32768 / TAPS;                       /* an average */
  fir(in, taps, out);
  for (int i = 84; i <= 100; i += 4) printf("%d ", out[i]);
  printf("\n");
}
