// Kernels for level_zero_test.cpp.

typedef struct {
  char letter;
  float3 vector;
  short numbers[3];
  global int* target;
} Mixed;

typedef struct __attribute__((packed)) {
  char letter;
  long number;
} Packed;

typedef struct Link {
  global struct Link* next;
  int value;
} Link;

kernel void arguments(global long* out, constant int* table, global int* nothing, char byte, ushort word,
                      long wide, double real, int3 vector, Mixed mixed, Packed packed, int zero) {
  out[0] = table[1];
  out[1] = nothing == 0;
  out[2] = byte;
  out[3] = word;
  out[4] = wide;
  out[5] = real * 4;
  out[6] = vector.z;
  out[7] = mixed.letter + mixed.vector.z + mixed.numbers[2] + *mixed.target;
  out[8] = packed.number;
  out[9] = zero;
}

// Each group reverses its part twice over, through local memory of both kinds.
kernel __attribute__((reqd_work_group_size(8, 1, 1))) void reverse(global int* numbers, local int* given) {
  local int own[8];
  const size_t index = get_local_id(0);
  own[index] = numbers[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  given[index] = own[7 - index] * 10;
  barrier(CLK_LOCAL_MEM_FENCE);
  numbers[get_global_id(0)] = given[7 - index] + own[7 - index];
}

// Counts the work items, and notes the highest id and the group's size along each axis.
kernel void geometry(global int* out) {
  atomic_inc(out);
  for (int axis = 0; axis < 3; ++axis) {
    atomic_max(out + 1 + axis, (int)get_global_id(axis));
    out[4 + axis] = get_local_size(axis);
  }
}

kernel void follow(global Link* link, global long* sum) {
  for (; link != 0; link = link->next) *sum += link->value;
}

// Says that it has started, and ends when the host says so.
kernel void await_host(volatile global int* flag, global int* out) {
  atomic_xchg(flag, 1);
  while (atomic_add(flag, 0) != 2) {
  }
  *out = 7;
}

kernel void divide(global int* numbers) { numbers[0] /= numbers[1]; }

kernel void halve(global float* number) { *number *= 0.5f; }

kernel void greet(int number) { printf("hello %d from %s\n", number, "a kernel"); }

global int counters[3] = {10, 20, 30};
global long total;

kernel void count(void) { total += ++counters[2]; }

// The compiler turns these into specialization constants, from an id and a default.
char __attribute__((overloadable)) __spirv_SpecConstant(int id, char value);
int __attribute__((overloadable)) __spirv_SpecConstant(int id, int value);
long __attribute__((overloadable)) __spirv_SpecConstant(int id, long value);
bool __attribute__((overloadable)) __spirv_SpecConstant(int id, bool value);

kernel void constants(global long* out) {
  out[0] = __spirv_SpecConstant(1, (char)1);
  out[1] = __spirv_SpecConstant(2, 2);
  out[2] = __spirv_SpecConstant(3, 3L);
  out[3] = __spirv_SpecConstant(4, (bool)false);
}
