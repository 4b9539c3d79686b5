// Gives the test bench its clock under Verilator.
#include "Vbench.h"
#include "verilated.h"

int main() {
  VerilatedContext context;
  context.traceEverOn(true);
  Vbench bench{&context};
  for (bench.clock = 0; !context.gotFinish(); bench.clock = !bench.clock) {
    bench.eval();
    context.timeInc(1);
  }
  bench.final();
}
