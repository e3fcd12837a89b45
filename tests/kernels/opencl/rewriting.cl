// Kernels for rewriting_test.cpp.

kernel void divide_all(global int* numbers) {
  numbers[0] = numbers[0] / numbers[1] + numbers[2] % numbers[3] + (uint)numbers[2] / (uint)numbers[1];
  numbers[1] = 7;
}

// Calls that are nested 128 deep, which is too deep to inline.
#define NEST1(outer, inner) int outer(global int* numbers) { return inner(numbers); }
#define NEST2(outer, inner) NEST1(outer##a, inner) NEST1(outer, outer##a)
#define NEST8(outer, inner) NEST2(outer##b, inner) NEST2(outer##c, outer##b) NEST2(outer##d, outer##c) NEST2(outer, outer##d)
#define NEST32(outer, inner) NEST8(outer##e, inner) NEST8(outer##f, outer##e) NEST8(outer##g, outer##f) NEST8(outer, outer##g)
#define NEST128(outer, inner) NEST32(outer##h, inner) NEST32(outer##i, outer##h) NEST32(outer##j, outer##i) NEST32(outer, outer##j)

int second(global int* numbers) { return numbers[1]; }
NEST128(second_, second)
kernel void deep(global int* numbers) { numbers[0] = second_(numbers); }

int summed(global int* numbers) { return sub_group_reduce_add(numbers[1]); }
NEST128(summed_, summed)
kernel void deep_sum(global int* numbers) { numbers[0] = summed_(numbers); }

typedef struct { int numbers[4]; } Four;
int changed(Four own, int index) { return ++own.numbers[index]; }
// Each work item and each call has a copy of its own, also across a pause.
kernel void by_value(global int* out, Four given) {
  const int id = get_global_id(0);
  given.numbers[id & 3] += id;
  const int items = sub_group_reduce_add(1);
  out[id] = changed(given, id & 3) + changed(given, id & 3) + items;
}

// Each group keeps its own number in local memory for a while, and counts how often it finds another there.
kernel void keep_number(global int* strangers) {
  volatile local int kept;
  kept = get_group_id(0);
  for (int round = 0; round < 1000; ++round)
    if (kept != (int)get_group_id(0)) atomic_inc(strangers);
}
