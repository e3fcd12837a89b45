// A recursive function cannot be inlined, so its accesses get no checks.
__attribute__((noinline)) int paths(global int* data, int depth) {
  return depth < 2 ? data[depth] + 1 : paths(data, depth - 1) + paths(data, depth - 2);
}

kernel void count_paths(global int* data, global int* other) {
  other[get_global_id(0)] = paths(data, data[0] + 5);
}
