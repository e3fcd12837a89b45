#include "watched_calls.hpp"

#include <pthread.h>

#include "../support/bare_exit.hpp"
#include "../support/run_tally.hpp"
#include "slot.hpp"

extern "C" {
constinit zemem::PreloadFacts zememPreloadFacts;
constinit std::atomic<void (*)()> zememBeforeBareExit{nullptr};
}

namespace zemem::dispatch {
namespace {

// The definition that the program would have called without the preload.
template <typename Function>
class Original {
 public:
  explicit constexpr Original(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = symbol<Function>(RTLD_NEXT, name_);
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

using Reopen = std::FILE*(const char*, const char*, std::FILE*);
constinit Original<int(int, int)> original_dup2("dup2");
constinit Original<int(int, int, int)> original_dup3("dup3");
constinit Original<Reopen> original_freopen("freopen");
constinit Original<Reopen> original_freopen64("freopen64");
constinit Original<int(void*)> original_dlclose("dlclose");
constinit Original<void(int)> original_exit("_exit");

// A child of vfork shares this memory with its parent, but not its descriptors.
pid_t own_process = 0;
pthread_key_t main_thread_key{};
std::atomic<void*> slot_at_exit{nullptr};

int note_if_stderr(int descriptor) {
  if (descriptor != STDERR_FILENO || getpid() != own_process) return descriptor;
  if (const auto file = FileIdentity::of(descriptor)) {
    zememPreloadFacts.stderr_device = file->device;
    zememPreloadFacts.stderr_inode = file->inode;
  }
  return descriptor;
}

std::FILE* note_if_stderr(std::FILE* stream) {
  if (stream != nullptr && stream == stderr) note_if_stderr(fileno(stream));
  return stream;
}

void exit_barely(int status) {
  if (const auto last_look = zememBeforeBareExit.load()) last_look();
  original_exit.get()(status);
}

}  // namespace

void start_watching_calls() {
  const int programs_errno = errno;
  // Programs call these three in signal handlers and between fork and exec, where dlsym is not safe.
  original_dup2.get();
  original_dup3.get();
  original_exit.get();
  zememPreloadFacts.started_at = monotonic_nanoseconds();
  own_process = getpid();
  pthread_atfork(nullptr, nullptr, [] { own_process = getpid(); });
  note_if_stderr(STDERR_FILENO);
  errno = programs_errno;
}

void watch_main_thread() {
  // A key's destructor runs at pthread_exit, but not when main returns.
  if (pthread_key_create(&main_thread_key,
                         [](void* /*value*/) { zememPreloadFacts.has_main_thread_ended = true; }) != 0)
    return;
  // In a child, the thread that forked is the main one.
  const auto mark_this_thread = [] {
    zememPreloadFacts.has_main_thread_ended = false;
    pthread_setspecific(main_thread_key, &main_thread_key);
  };
  mark_this_thread();
  pthread_atfork(nullptr, nullptr, mark_this_thread);
}

void watch_for_loaders_end(void* slot) { slot_at_exit = slot; }

// Each function has another name in C++, because the C library's headers may declare or redirect the real
// one.
ZEMEM_EXPORT int zememDup2(int from, int to) __asm__("dup2");
ZEMEM_EXPORT int zememDup3(int from, int to, int flags) __asm__("dup3");
ZEMEM_EXPORT std::FILE* zememReopen(const char* path, const char* mode, std::FILE* stream) __asm__("freopen");
ZEMEM_EXPORT std::FILE* zememReopen64(const char* path, const char* mode,
                                      std::FILE* stream) __asm__("freopen64");
ZEMEM_EXPORT int zememClose(void* library) __asm__("dlclose");
ZEMEM_EXPORT void zememPosixExit(int status) __asm__("_exit");
ZEMEM_EXPORT void zememStandardExit(int status) __asm__("_Exit");

int zememDup2(int from, int to) { return note_if_stderr(original_dup2.get()(from, to)); }

int zememDup3(int from, int to, int flags) { return note_if_stderr(original_dup3.get()(from, to, flags)); }

std::FILE* zememReopen(const char* path, const char* mode, std::FILE* stream) {
  return note_if_stderr(original_freopen.get()(path, mode, stream));
}

std::FILE* zememReopen64(const char* path, const char* mode, std::FILE* stream) {
  return note_if_stderr(original_freopen64.get()(path, mode, stream));
}

int zememClose(void* library) {
  if (library != nullptr && library == slot_at_exit) zememPreloadFacts.is_loader_gone = true;
  ++zememPreloadFacts.unloads_begun;
  const int result = original_dlclose.get()(library);
  ++zememPreloadFacts.unloads_ended;
  return result;
}

void zememPosixExit(int status) { exit_barely(status); }

void zememStandardExit(int status) { exit_barely(status); }

}  // namespace zemem::dispatch
