#include "diagnostics/loaded_objects.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <new>

#include "support/best_effort.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

std::span<const unsigned char> find_build_id(const LoadedObject& object) {
  for (const auto& segment : object.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const Range notes{object.bias + segment.p_vaddr, segment.p_memsz};
    const Bytes alignment = segment.p_align == 8 ? 8 : 4;
    for (Address at = notes.base; notes.covers({at, sizeof(ElfW(Nhdr))});) {
      const auto& note = *static_cast<const ElfW(Nhdr)*>(pointer_to(at));
      const Address name = at + sizeof note;
      const Range content{round_up(name + note.n_namesz, alignment), note.n_descsz};
      if (!notes.covers(content)) break;
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
          std::memcmp(pointer_to(name), "GNU", 4) == 0)
        return {static_cast<const unsigned char*>(pointer_to(content.base)), content.size};
      at = round_up(content.end(), alignment);
    }
  }
  return {};
}

template <typename Entry>
const Entry* dynamic_table(const LoadedObject& object, ElfW(Sxword) tag) {
  const auto segment = std::ranges::find(object.segments, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (segment == object.segments.end()) return nullptr;
  const auto* entry = static_cast<const ElfW(Dyn)*>(pointer_to(object.bias + segment->p_vaddr));
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
  if (entry->d_tag == DT_NULL) return nullptr;
  // The dynamic linker adds the bias in place, unless the segment is read-only.
  const Address address = entry->d_un.d_ptr;
  return static_cast<const Entry*>(
      pointer_to(object.addresses.contains(address) ? address : object.bias + address));
}

LoadedObject describe_object(const dl_phdr_info& info) {
  LoadedObject object{
      .bias = info.dlpi_addr, .name = info.dlpi_name, .segments = {info.dlpi_phdr, info.dlpi_phnum}};
  // ELF lists the loaded segments in the order of their addresses.
  for (const auto& segment : object.segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (object.addresses.size == 0) object.addresses.base = object.bias + segment.p_vaddr;
    object.addresses.size = object.bias + segment.p_vaddr + segment.p_memsz - object.addresses.base;
  }
  return object;
}

// `visit` gives false to stop. It must not throw, because the dynamic linker holds a lock.
template <typename Visit>
void for_each_loaded(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* own) { return (*static_cast<Visit*>(own))(*info) ? 0 : 1; },
      &visit);
}

}  // namespace

std::string object_version(std::span<const unsigned char> build_id, const std::string& path) {
  if (!build_id.empty()) return fmt::format("{:02x}", fmt::join(build_id, ""));
  struct stat file {};
  stat(path.c_str(), &file);
  return fmt::format("{} {}.{}", file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

bool is_any_library_loaded(std::initializer_list<std::string_view> prefixes) {
  bool is_found = false;
  for_each_loaded([&](const dl_phdr_info& info) {
    is_found = std::ranges::any_of(
        prefixes, [&](auto prefix) { return file_name(info.dlpi_name).starts_with(prefix); });
    return !is_found;
  });
  return is_found;
}

ObjectFile LoadedObject::identify() const {
  std::string path = name;
  // A relative name would not survive a change of directory.
  if (!path.starts_with('/')) {
    std::error_code error;
    const auto resolved = std::filesystem::canonical(path.empty() ? "/proc/thread-self/exe" : name, error);
    if (!error) path = resolved;
    if (path.empty()) path = program_invocation_name;
  }
  return {path, object_version(find_build_id(*this), path)};
}

Address LoadedObject::find_symbol(std::string_view wanted) const {
  const auto* hash_table = dynamic_table<std::uint32_t>(*this, DT_GNU_HASH);
  const auto* symbols = dynamic_table<ElfW(Sym)>(*this, DT_SYMTAB);
  const auto* names = dynamic_table<char>(*this, DT_STRTAB);
  if (hash_table == nullptr || symbols == nullptr || names == nullptr || hash_table[0] == 0) return 0;
  // The GNU hash table has four counts, a Bloom filter, the buckets, and then a hash for each hashed symbol.
  const std::span buckets(hash_table + 4 + hash_table[2] * (sizeof(ElfW(Addr)) / 4), hash_table[0]);
  const std::uint32_t first_hashed = hash_table[1];
  const std::uint32_t* hashes = buckets.data() + buckets.size();
  std::uint32_t hash = 5381;
  for (const char letter : wanted) hash = hash * 33 + static_cast<unsigned char>(letter);
  for (std::uint32_t index = buckets[hash % buckets.size()]; index != 0 && index >= first_hashed; ++index) {
    const auto& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && names + symbol.st_name == wanted) return bias + symbol.st_value;
    if (const bool is_last_of_bucket = (hashes[index - first_hashed] & 1) != 0; is_last_of_bucket) break;
  }
  return 0;
}

bool LoadedObjects::update() {
  std::vector<LoadedObject> objects;
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
  bool has_memory = true;
  for_each_loaded([&](const dl_phdr_info& info) {
    loads = info.dlpi_adds;
    unloads = info.dlpi_subs;
    if (loads == loads_ && unloads == unloads_) return false;
    return has_memory = best_effort([&] {
             LoadedObject& object = objects.emplace_back(describe_object(info));
             const LoadedObject* known = find(object.addresses.base);
             if (known == nullptr || known->file == nullptr || known->bias != object.bias ||
                 known->name != object.name)
               return;
             // After an unload, another file may lie at the very same addresses.
             if (unloads != unloads_ && object.identify().version != known->file->version) return;
             object.file = known->file;
             object.role = known->role;
           });
  });
  if (!has_memory) throw std::bad_alloc();
  if (objects.empty()) return false;

  std::ranges::sort(objects, {}, [](const LoadedObject& object) { return object.addresses.base; });
  const auto is_identified = [](const LoadedObject& object) { return object.file != nullptr; };
  const bool has_lost_one =
      std::ranges::count_if(objects, is_identified) != std::ranges::count_if(objects_, is_identified);
  objects_ = std::move(objects);
  loads_ = loads;
  unloads_ = unloads;
  return has_lost_one;
}

LoadedObject* LoadedObjects::find(Address address) {
  const auto object = std::ranges::upper_bound(objects_, address, {},
                                               [](const LoadedObject& one) { return one.addresses.end(); });
  return object != objects_.end() && object->addresses.contains(address) ? &*object : nullptr;
}

}  // namespace zemem
