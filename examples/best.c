#include "rivus.h"

int main(void) {
  int32_t best = 0, winner = 0;
  for (int i = 0; i < 128; i++) {
    int32_t bid = rv_input_i32(i / 64); /* party 0 has the first half */
    if (bid > best) best = bid, winner = i;
  }
  rv_output(winner);
}
