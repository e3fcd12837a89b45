kernel void store(global int* to) { *to = 1; }
