// Kernels for rewriting_test.cpp.

kernel void divide_all(global int* numbers) {
  numbers[0] = numbers[0] / numbers[1] + numbers[2] % numbers[3] + (uint)numbers[2] / (uint)numbers[1];
  numbers[1] = 7;
}

int fibonacci(global const int* one, int n) { return n < 2 ? n * *one : fibonacci(one, n - 1) + fibonacci(one, n - 2); }
kernel void recursive(global int* numbers) { numbers[0] = fibonacci(numbers + 1, numbers[0]); }

int summed(int n) { return n == 0 ? 0 : sub_group_reduce_add(n) + summed(n - 1); }
kernel void recursive_sum(global int* numbers) { numbers[0] = summed(numbers[0]); }

typedef struct { int numbers[4]; } Four;
int changed(Four own, int index) { return ++own.numbers[index]; }
// Each work item and each call has a copy of its own, also across a pause.
kernel void by_value(global int* out, Four given) {
  const int id = get_global_id(0);
  given.numbers[id & 3] += id;
  const int items = sub_group_reduce_add(1);
  out[id] = changed(given, id & 3) + changed(given, id & 3) + items;
}
