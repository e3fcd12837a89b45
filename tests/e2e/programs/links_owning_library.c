int library_has_a_block(void);

int main(void) { return library_has_a_block() ? 0 : 1; }
