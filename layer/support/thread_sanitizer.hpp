// A program built with ThreadSanitizer sees none of the layer's atomics, and so must be told of its locks.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier): these are the sanitizer's names.
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* lock);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* lock);
// NOLINTEND(bugprone-reserved-identifier)

namespace zemem {

inline bool has_thread_sanitizer() { return __tsan_acquire != nullptr; }

// False where the layer itself is built with it, and everything is seen.
inline bool is_hidden_from_thread_sanitizer() {
#ifdef __SANITIZE_THREAD__
  return false;
#else
  return has_thread_sanitizer();
#endif
}

}  // namespace zemem
