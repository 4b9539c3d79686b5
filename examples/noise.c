/* A count with differential privacy: how many of two hospitals' patients are over 65?
 *
 * The noise is the difference of two geometric numbers with ratio 1/2, so one patient changes the odds
 * of any output by at most 2, which is an epsilon of ln 2. No party knows the noise. Each number is cut
 * off at 40, which gives a delta below 2^-39.
 *
 *     rivus mpc examples/noise.c -o out --run --inputs DIR
 */
#include <stdio.h>

#include "rivus.h"

enum { MOST_PATIENTS = 1000, TOSSES = 40 };

/* How many fair coins show heads before the first shows tails. */
static int geometric(void) { return __builtin_ctzll(rv_random(TOSSES) | 1ull << TOSSES); }

int main(void) {
  int count = 0;
  for (int hospital = 0; hospital < 2; hospital++) {
    int patients = rv_public_length(MOST_PATIENTS);
    for (int i = 0; i < patients; i++) count += rv_input_u8(hospital) > 65;
  }
  printf("about %d\n", (int)rv_reveal(count + geometric() - geometric()));
}
