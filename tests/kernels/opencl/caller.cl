// Needs callee.cl, where the pointer has another type. SPIR-V from LLVM's untyped pointers is often so.
int triple(int number);
int second(global long* numbers);

kernel void call(global int* numbers) { *numbers = triple(second((global long*)numbers)); }
