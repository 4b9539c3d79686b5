#include <stdio.h>

int samples[64], squares[64];

int energy(void) {
  int sum = 0;
  for (int i = 0; i < 64; i++) squares[i] = samples[i] * samples[i];
  for (int i = 0; i < 64; i++) sum += squares[i];
  return sum;
}

int main(void) {
  for (int i = 0; i < 64; i++) samples[i] = i - 32;
  printf("%d\n", energy());
}
