// A callable that is borrowed for the length of a call. Unlike std::function it never allocates.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace zemem {

template <typename Signature>
class FunctionRef;

template <typename Result, typename... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <typename Callable>
  requires std::is_invocable_r_v<Result, const Callable&, Parameters...> FunctionRef(const Callable& callable)
      : callable_(std::addressof(callable)),
        call_([](const void* borrowed, Parameters... arguments) -> Result {
          return (*static_cast<const Callable*>(borrowed))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(callable_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace zemem
