// A chain of 128 calls. That is deeper than the simulator inlines, so the last one's access gets no check.
#define CALLS_1(name, next) \
  __attribute__((noinline)) int name(global int* data) { return next(data) + 1; }
#define CALLS_2(name, next) CALLS_1(name##a, next) CALLS_1(name, name##a)
#define CALLS_4(name, next) CALLS_2(name##b, next) CALLS_2(name, name##b)
#define CALLS_8(name, next) CALLS_4(name##c, next) CALLS_4(name, name##c)
#define CALLS_16(name, next) CALLS_8(name##d, next) CALLS_8(name, name##d)
#define CALLS_32(name, next) CALLS_16(name##e, next) CALLS_16(name, name##e)
#define CALLS_64(name, next) CALLS_32(name##f, next) CALLS_32(name, name##f)

int first_of(global int* data) { return data[0]; }
CALLS_64(inner_, first_of)
CALLS_64(outer_, inner_)

kernel void count_calls(global int* data, global int* result) { result[0] = outer_(data); }
