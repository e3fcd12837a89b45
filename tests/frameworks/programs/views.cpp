// Mistakes with Kokkos's Views. The first argument picks one, and "right" as the second corrects it.
#include <Kokkos_Core.hpp>
#include <vector>

using Field = Kokkos::View<double>;

void scale(const Field& field, int count) {
  Kokkos::parallel_for(count, [=](int index) {  // launch
    field(index) = 2;                           // store
  });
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
  if (words.at(1) == "leak" && !is_right) fields.pop_back();
  for (const Field& field : fields) field.release();
  if (words.at(1) == "stale" && !is_right) scale(fields[1], 64);
}
