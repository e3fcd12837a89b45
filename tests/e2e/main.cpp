#include "support/child.hpp"

int main(int count, char** arguments) { return zemem::test::run_tests(count, arguments); }
