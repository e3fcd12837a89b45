// Mistakes with Kokkos's Views. The first argument picks one, and "right" as the second corrects it.
#include <Kokkos_Core.hpp>
#include <atomic>
#include <thread>
#include <vector>

using Field = Kokkos::View<double>;

void scale(const Field& field, int count) {
  Kokkos::parallel_for(count, [=](int index) {  // launch
    field(index) = 2;                           // store
  });
}

void scale_after_host_task(const Field& field) {
  std::atomic<bool> is_submitted{false};
  sycl::queue& queue = Kokkos::Impl::queue();
  queue.submit([&](sycl::handler& handler) {
    handler.host_task([&] {
      while (!is_submitted) std::this_thread::yield();
    });
  });
  queue.single_task([=] { field(64) = 2; });  // late store
  is_submitted = true;
  queue.wait();
}

int main(int argument_count, char** arguments) {
  const std::vector<std::string> words(arguments, arguments + argument_count);
  const bool is_right = words.back() == "right";
  const auto kind = words.at(2) == "shared" ? sycl::usm::alloc::shared : sycl::usm::alloc::device;
  std::vector<Field> fields;
  for (const char* label : {"density", "pressure", "energy"}) {
    const Field field(label, 64, kind);  // allocation
    fields.push_back(field);
  }
  if (words.at(1) == "overrun") scale(fields[1], is_right ? 64 : 66);
  if (words.at(1) == "held_back") scale_after_host_task(fields[1]);
  if (words.at(1) == "leak" && !is_right) fields.pop_back();
  for (const Field& field : fields) field.release();
  if (words.at(1) == "stale" && !is_right) scale(fields[1], 64);
}
