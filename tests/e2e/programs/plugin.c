/* Built twice, with another NAME and FRAME_SIZE. The code has the same addresses, but not the same frame. */
__attribute__((noinline)) void NAME(void (*allocate)(void)) {
  volatile char locals[FRAME_SIZE];
  locals[0] = 0;
  allocate();
  locals[1] = locals[0];
}

void enter(void (*allocate)(void)) {
  NAME(allocate);
  __asm__ volatile("");
}
