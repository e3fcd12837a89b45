int triple(int number) { return 3 * number; }
int second(global int* numbers) { return numbers[1]; }
