// An open file for the length of a scope, and the exception for a failed system call.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace zemem {

[[noreturn]] inline void throw_system_error(int cause = errno) {
  throw std::system_error(cause, std::generic_category());
}

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  // If the open failed, this throws the error in errno, so no other call may come between the open and this
  // one.
  int get() const {
    if (!is_open()) throw_system_error();
    return number_;
  }

 private:
  int number_;
};

}  // namespace zemem
