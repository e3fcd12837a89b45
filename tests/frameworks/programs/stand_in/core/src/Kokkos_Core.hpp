// Stands in for Kokkos, which is not packaged for SYCL. It has only what zemem goes by: the namespace, the
// name of this file, a wrapper around the user's kernel, and the header with the label before a View's
// elements.
#pragma once

#include <string>
#include <sycl/sycl.hpp>

namespace Kokkos {
namespace Impl {

inline sycl::queue& queue() {
  static sycl::queue one{sycl::property::queue::in_order{}};
  return one;
}

struct Header {
  const void* record;
  char label[120];
};

inline void* allocate_with_header(const std::string& label, std::size_t size, sycl::usm::alloc kind) {
  auto* block = static_cast<Header*>(sycl::malloc(sizeof(Header) + size, queue(), kind));
  Header header{&queue(), {}};
  label.copy(header.label, sizeof header.label - 1);
  if (kind == sycl::usm::alloc::device) {
    queue().memcpy(block, &header, sizeof header).wait();
  } else {
    *block = header;
  }
  return block + 1;
}

template <typename Functor>
struct FunctorWrapper {
  void operator()(sycl::item<1> item) const { functor(static_cast<int>(item.get_linear_id())); }
  Functor functor;
};

}  // namespace Impl

template <typename Element>
class View {
 public:
  View(const std::string& label, std::size_t count, sycl::usm::alloc kind = sycl::usm::alloc::device)
      : data_(static_cast<Element*>(Impl::allocate_with_header(label, count * sizeof(Element), kind))) {}

  Element& operator()(int index) const { return data_[index]; }
  void release() const { sycl::free(reinterpret_cast<Impl::Header*>(data_) - 1, Impl::queue()); }

 private:
  Element* data_;
};

template <typename Functor>
void parallel_for(std::size_t count, const Functor& functor) {
  Impl::queue().parallel_for(sycl::range(count), Impl::FunctorWrapper<Functor>{functor}).wait();
}

}  // namespace Kokkos
