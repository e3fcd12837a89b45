// Address space that the layer sets aside, so that it can still explain a failure and name its stacks when
// the program has reached `ulimit -v`. It is never touched, so it takes no memory.
#pragma once

#include "support/units.hpp"

namespace zemem {

// Call this once, when the layer starts. It reserves 64 MiB, or 1/32 of the limit if that is less.
void reserve_address_space();

// Whether the limit leaves no room for another thread, with its stack and its arena for malloc.
bool is_address_space_short();

// If address space is short, this releases the reserve for the length of a scope. At the end of the scope it
// reserves whatever is still free.
class ReserveLoan {
 public:
  ReserveLoan();
  ReserveLoan(const ReserveLoan&) = delete;
  ReserveLoan& operator=(const ReserveLoan&) = delete;
  ~ReserveLoan();

  // The bytes of the reserve that are released right now. They look free, but were not available to the
  // program.
  static Bytes outstanding();

 private:
  Bytes size_ = 0;
};

}  // namespace zemem
