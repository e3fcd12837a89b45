#include "simulator/kernels/build_cache.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "simulator/kernels/descriptor.hpp"
#include "simulator/kernels/records.hpp"

namespace zemem::sim {
namespace {

namespace fs = std::filesystem;

// The folder may hold the user's files too. Only those whose names begin so are ever removed.
constexpr std::string_view entry_prefix = "zemem-built-";
// This file is one byte long for each block of the entries. Appending is atomic, so the sum needs no lock,
// and the folder is listed only when it is full.
constexpr const char* tally_name = "zemem-tally";
constexpr Bytes cache_block = 4 * KiB;

std::string digest(std::string_view bytes) { return std::to_string(std::hash<std::string_view>{}(bytes)); }
std::string entry_name(std::string_view key) { return std::string(entry_prefix) + digest(key); }

// A write past the limit on the size of files would end the program with SIGXFSZ.
bool may_write_file_of(Bytes size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

bool write_whole(const Descriptor& file, std::string_view bytes) {
  return TEMP_FAILURE_RETRY(write(file.number(), bytes.data(), bytes.size())) == std::ssize(bytes);
}

}  // namespace

fs::path default_cache_folder() {
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "zemem"}, {"HOME", ".cache/zemem"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && fs::path(value).is_absolute()) return fs::path(value) / below;
  }
  return {};
}

std::optional<std::string> BuildCache::find(std::string_view key) const {
  if (is_off()) return std::nullopt;
  const Descriptor file(open((folder_ / entry_name(key)).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  // An entry is code that the program will run, so another user's is not trusted.
  if (status.st_uid != geteuid() && status.st_uid != 0) return std::nullopt;
  if (static_cast<Bytes>(status.st_size) > std::min(bound_, 2 * GiB)) return std::nullopt;
  std::string entry(status.st_size, '\0');
  if (TEMP_FAILURE_RETRY(read(file.number(), entry.data(), entry.size())) != status.st_size)
    return std::nullopt;
  const auto records = split_records(entry);
  if (!records || records->size() != 3) return std::nullopt;
  const std::string_view value = records->at(1);
  if (records->front() != key || records->back() != digest(value)) return std::nullopt;
  futimens(file.number(), nullptr);
  return std::string(value);
}

void BuildCache::store(std::string_view key, std::string_view value) const {
  if (is_off()) return;
  const std::string entry = joined_records({key, value, digest(value)});
  const Bytes size = round_up(entry.size(), cache_block);
  if (size > bound_ / 2 || !may_write_file_of(size)) return;
  std::error_code ignored;
  if (fs::create_directories(folder_, ignored)) fs::permissions(folder_, fs::perms::owner_all, ignored);
  const fs::path path = folder_ / entry_name(key);
  // If the process is killed here, the file that it leaves is removed in its turn, like any old entry.
  std::string unfinished = path.native() + ".XXXXXX";
  const Descriptor file(mkostemp(unfinished.data(), O_CLOEXEC));
  if (file.number() < 0) return;
  if (write_whole(file, entry) && rename(unfinished.c_str(), path.c_str()) == 0) return account_for(size);
  unlink(unfinished.c_str());
}

void BuildCache::account_for(Bytes size) const {
  const Descriptor tally(open((folder_ / tally_name).c_str(),
                              O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW, 0600));
  const auto counted_blocks = [&] { return std::max<off_t>(lseek(tally.number(), 0, SEEK_END), 0); };
  const Bytes blocks = size / cache_block;
  // An empty tally may have been lost, and says nothing about the folder.
  const Bytes before = counted_blocks();
  const bool is_counted = before != 0 && may_write_file_of(2 * (before + blocks)) &&
                          write_whole(tally, std::string(blocks, '\0'));
  const off_t at_start = counted_blocks();
  if (is_counted && static_cast<Bytes>(at_start) <= bound_ / cache_block) return;
  const Bytes kept = trim() / cache_block;
  const Bytes total = kept + std::max<off_t>(counted_blocks() - at_start, 0);
  if (may_write_file_of(total)) std::ignore = ftruncate(tally.number(), static_cast<off_t>(total));
}

// Gives the size of what is left. It makes some room, so that the next store need not list the folder again.
Bytes BuildCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    Bytes size;
    fs::path path;
  };
  std::vector<Entry> entries;
  Bytes total = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error); !error && file != end(file); file.increment(error)) {
    if (!file->path().filename().native().starts_with(entry_prefix)) continue;
    std::error_code gone;
    const Bytes size = round_up(file->file_size(gone), cache_block);
    if (gone) continue;
    entries.push_back({file->last_write_time(gone), size, file->path()});
    total += size;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= bound_ - bound_ / 8) break;
    unlink(entry.path.c_str());
    total -= entry.size;
  }
  return total;
}

}  // namespace zemem::sim
