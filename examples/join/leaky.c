#include "rivus.h"

int main(void) {
  uint32_t viewer = rv_input_u32(0), buyer = rv_input_u32(1);
  if (viewer == buyer) rv_output(1);
}
