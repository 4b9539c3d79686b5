/* Written by rivus: the registers behind s_axi_control, and a driver. */
#ifndef TOP_DRIVER_H
#define TOP_DRIVER_H

#include <stdint.h>

/* Offsets in bytes. A wider number takes several registers, its low bits first. */
#define TOP_CONTROL 0x00   /* write 1 to start a call */
#define TOP_STATUS 0x04    /* the bits below; write TOP_DONE to clear that, and the interrupt */
#define TOP_INTERRUPT 0x08 /* write 1 to let TOP_DONE raise the interrupt */
#define TOP_ERROR 0x0c     /* the line at which the call has failed, or 0 */
/*OFFSETS*/

#define TOP_BUSY 1u
#define TOP_DONE 2u
#define TOP_BUS_ERROR 4u
#define TOP_FAILED 8u

/* Define both to reach the registers in another way. */
#ifndef TOP_READ
#define TOP_READ(registers, offset) (((volatile uint32_t *)(registers))[(offset) / 4])
#define TOP_WRITE(registers, offset, value) (((volatile uint32_t *)(registers))[(offset) / 4] = (value))
#endif

/* Addresses are those on the bus. Flush the caches before a call, and invalidate them after it. */
struct top_arguments {
/*ARGUMENTS*/
};

struct top_results {
  uint32_t error;
/*RESULTS*/
};

/* Gives -1, and starts nothing, if a call still runs or an address is not in the 2 GiB above its base. */
static inline int top_start(volatile void *registers, const struct top_arguments *in) {
  (void)in;
  if (TOP_READ(registers, TOP_STATUS) & TOP_BUSY) return -1;
/*CHECKS*/
/*WRITES*/
  TOP_WRITE(registers, TOP_CONTROL, 1);
  return 0;
}

/* Waits for the call, and gives 0, or TOP_BUS_ERROR and TOP_FAILED if they are set. */
static inline uint32_t top_finish(volatile void *registers, struct top_results *out) {
  uint32_t status;
  do status = TOP_READ(registers, TOP_STATUS);
  while (status & TOP_BUSY);
  TOP_WRITE(registers, TOP_STATUS, TOP_DONE);
  out->error = TOP_READ(registers, TOP_ERROR);
/*READS*/
  return status & (TOP_BUS_ERROR | TOP_FAILED);
}

#endif
