unsigned sum(unsigned x, unsigned y) { return ((x & y) << 1) + (x ^ y); }
