/* How much did the customers who saw each campaign spend? A nested-loop join. */
#include "rivus.h"

#ifndef ROWS
#define ROWS 6
#endif

enum { ADVERTISER = 0, SHOP = 1, CAMPAIGNS = 3 };

int main(void) {
  uint32_t viewer[ROWS], buyer[ROWS];
  uint8_t campaign[ROWS];
  uint16_t amount[ROWS];
  for (int i = 0; i < ROWS; i++) {
    viewer[i] = rv_input_u32(ADVERTISER);
    campaign[i] = rv_input_u8(ADVERTISER);
  }
  for (int j = 0; j < ROWS; j++) {
    buyer[j] = rv_input_u32(SHOP);
    amount[j] = rv_input_u16(SHOP);
  }

  for (int c = 0; c < CAMPAIGNS; c++) {
    int64_t revenue = 0;
    for (int i = 0; i < ROWS; i++)
      for (int j = 0; j < ROWS; j++)
        if (viewer[i] == buyer[j] && campaign[i] == c) revenue += amount[j];
    rv_output(revenue);
  }
}
