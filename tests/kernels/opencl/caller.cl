// Needs callee.cl.
int triple(int number);

kernel void call(global int* number) { *number = triple(*number); }
