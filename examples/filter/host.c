/* The processor's side: one call of the circuit, through the driver that rivus has written. */
#include "out/fir_driver.h"

/* Where your design maps s_axi_control. */
#define REGISTERS ((volatile void *)0x43c00000)

/* Gives 0 if `out` now holds the result. It assumes that the bus and the processor use the same
 * addresses, and that the buffers are not cached. */
int filter(const int16_t *in, const int16_t *taps, int16_t *out) {
  struct fir_arguments arguments = {
      .in_base = (uintptr_t)in, .taps_base = (uintptr_t)taps, .out_base = (uintptr_t)out};
  struct fir_results results;
  if (fir_start(REGISTERS, &arguments)) return -1;
  return fir_finish(REGISTERS, &results) ? -1 : 0;
}
