// Keeps pthread_cancel from acting inside the layer. The layer's writes and waits are cancellation points
// that the program's call would not have had, and unwinding from one would abort the process or leave a lock
// held.
#pragma once

#include <pthread.h>

namespace zemem {

// A request that arrives in this scope stays pending, and acts at the program's next cancellation point.
class NoCancellation {
 public:
  NoCancellation() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  NoCancellation(const NoCancellation&) = delete;
  NoCancellation& operator=(const NoCancellation&) = delete;
  ~NoCancellation() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace zemem
