// Mistakes with OpenMP's device memory. The first argument picks one, and "right" as the second corrects it.
// A comment marks each line that a finding must name.
#include <omp.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr int count = 1024;

void short_map(bool is_right) {
  std::vector<float> values(count, 1);
  float* data = values.data();
  const int mapped = is_right ? count : count - 8;
#pragma omp target teams distribute parallel for map(tofrom : data [0:mapped])  // region
  for (int index = 0; index < count; ++index) data[index] = 2;                  // store
  std::printf("%g\n", values[0]);
}

void no_exit_data(bool is_right) {
  std::vector<float> values(count, 1);
  [[maybe_unused]] float* data = values.data();
#pragma omp target enter data map(to : data [0:count])  // enter
  if (is_right) {
#pragma omp target exit data map(delete : data [0:count])
  }
}

void early_free(bool is_right) {
  const int device = omp_get_default_device();
  auto* data = static_cast<float*>(omp_target_alloc(count * sizeof(float), device));  // allocation
  if (!is_right) omp_target_free(data, device);                                       // free
#pragma omp target teams distribute parallel for is_device_ptr(data)                  // late region
  for (int index = 0; index < count; ++index) data[index] = 2;                        // late store
  if (is_right) omp_target_free(data, device);
}

void unset_map(bool is_right) {
  std::vector<float> values(count, 1);
  float* data = values.data();
#pragma omp target enter data map(alloc : data [0:count])
  if (is_right) {
#pragma omp target update to(data [0:count])
  }
#pragma omp target teams distribute parallel for
  for (int index = 0; index < count; ++index) data[index] *= 2;
#pragma omp target exit data map(from : data [0:count])
  std::printf("%g\n", values[0]);
}

// A reduction takes memory from pools of the runtime's own, which no variable turns off.
void reduction() {
  std::vector<float> values(count, 1);
  const float* data = values.data();
  float sum = 0;
#pragma omp target teams distribute parallel for map(to : data [0:count]) reduction(+ : sum)
  for (int index = 0; index < count; ++index) sum += data[index];
  std::printf("%g\n", sum);
}

#pragma omp declare target
int declared = 5;
#pragma omp end declare target

// These need the runtime's tables, and its functions that ask for a work item's ids.
void constructs() {
  int sum = 0, seen = 0, entered = 0, threads = 0;
#pragma omp target parallel for reduction(+ : sum)
  for (int index = 0; index < count; ++index) sum += 2;
  declared = 9;
#pragma omp target update to(declared)
#pragma omp target map(from : seen)
  seen = declared;
#pragma omp target parallel map(tofrom : entered, threads)
  {
#pragma omp critical
    entered += 1;
#pragma omp atomic
    threads += 1;
  }
  std::printf("%d %d %d\n", sum, seen, entered == threads && threads > 1);
}

}  // namespace

int main(int argument_count, char** arguments) {
  const std::vector<std::string> words(arguments, arguments + argument_count);
  const bool is_right = words.back() == "right";
  if (words.at(1) == "short_map") short_map(is_right);
  if (words.at(1) == "no_exit_data") no_exit_data(is_right);
  if (words.at(1) == "early_free") early_free(is_right);
  if (words.at(1) == "unset_map") unset_map(is_right);
  if (words.at(1) == "constructs") constructs();
  if (words.at(1) == "reduction") reduction();
}
