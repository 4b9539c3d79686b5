/* The same result as nested.c gives, by a sort-merge join. No customer is twice in one table. */
#include <stdlib.h>

#include "rivus.h"

#ifndef ROWS
#define ROWS 6
#endif

enum { ADVERTISER = 0, SHOP = 1, CAMPAIGNS = 3 };

struct row {
  uint32_t customer;
  uint8_t campaign;
  uint16_t amount;
};

static struct row rows[2 * ROWS];

static int by_customer(const void *left, const void *right) {
  const struct row *a = left, *b = right;
  return a->customer < b->customer ? -1 : a->customer > b->customer;
}

int main(void) {
  for (int i = 0; i < ROWS; i++) {
    rows[i].customer = rv_input_u32(ADVERTISER);
    rows[i].campaign = rv_input_u8(ADVERTISER);
  }
  for (int i = ROWS; i < 2 * ROWS; i++) {
    rows[i].customer = rv_input_u32(SHOP);
    rows[i].amount = rv_input_u16(SHOP);
  }

  qsort(rows, 2 * ROWS, sizeof *rows, by_customer);

  for (int c = 0; c < CAMPAIGNS; c++) {
    int64_t revenue = 0;
    for (int i = 1; i < 2 * ROWS; i++) {
      const struct row *view = &rows[i - 1], *sale = &rows[i];
      if (view->customer == sale->customer && view->campaign == c) revenue += sale->amount;
    }
    rv_output(revenue);
  }
}
