// Address space that the layer sets aside, so that it can still explain a failure and name its stacks when
// the program has reached `ulimit -v`. It is never touched, so it takes no memory.
#pragma once

#include "support/units.hpp"

namespace zemem {

// Once, when the layer starts. It takes 64 MiB, or 1/32 of the limit if that is less.
void reserve_address_space();

// Whether the limit leaves no room for another thread, with its stack and its arena for malloc.
bool is_address_space_short();

// If address space is short, this gives the reserve up for the length of a scope. What is still free at its
// end is reserved again.
class ReserveLoan {
 public:
  ReserveLoan();
  ReserveLoan(const ReserveLoan&) = delete;
  ReserveLoan& operator=(const ReserveLoan&) = delete;
  ~ReserveLoan();

  // The bytes that are lent just now. They are free, but the program could not have had them.
  static Bytes outstanding();

 private:
  Bytes size_ = 0;
};

}  // namespace zemem
