// How Dataset holds users' callables. They are behind std::shared_ptr so that they may be
// move-only.
#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "headrace/element.h"
#include "headrace/rng.h"

namespace headrace::internal {

// A string that no other call gives.
inline std::string unique_likeness() {
  static std::atomic<std::uint64_t> count = 0;
  return std::to_string(++count);
}

// Equal for two callables only if their code and what they have captured are known to be.
template <typename F>
std::string likeness_of(const F& function) {
  std::string likeness = typeid(F).name();
  if constexpr (std::has_unique_object_representations_v<F> && !std::is_empty_v<F>) {
    likeness.append(reinterpret_cast<const char*>(&function), sizeof(F));
  } else if constexpr (!std::is_empty_v<F>) {
    likeness = unique_likeness();
  }
  return likeness;
}

// A function of an element, and perhaps of its random numbers.
template <typename Result>
struct Function {
  // Only a map's may consume its argument.
  using Call = std::function<Result(Element&, Rng&)>;

  Function(Call function, bool takes_rng) : call(std::move(function)), random(takes_rng) {}

  template <typename F>
    requires std::invocable<F&, const Element&> || std::invocable<F&, const Element&, Rng&>
  Function(F function)
      : random(std::invocable<F&, const Element&, Rng&>), likeness(likeness_of(function)) {
    call = [held = std::make_shared<F>(std::move(function))](const Element& element,
                                                             [[maybe_unused]] Rng& rng) {
      if constexpr (std::invocable<F&, const Element&, Rng&>) {
        return result_of((*held)(element, rng));
      } else {
        return result_of((*held)(element));
      }
    };
  }

  template <typename T>
  static Result result_of(T value) {
    if constexpr (std::same_as<Result, Element> && Number<T>) {
      return Tensor::scalar(value);
    } else {
      return static_cast<Result>(std::move(value));
    }
  }

  Call call;
  bool random;
  std::string likeness{};
};

// One pass of Dataset::from_generator.
struct Generator {
  std::function<std::optional<Element>(const std::stop_token&)> next;
  std::function<std::string()> save{};  // Null if it has no state hooks.
};

// Starts a pass, at a saved state if there is one and the generator has hooks.
using GeneratorFactory = std::function<Generator(const std::optional<std::string>& state)>;

template <std::invocable Factory>
GeneratorFactory generator_factory(Factory factory) {
  using Next = std::invoke_result_t<Factory&>;
  return [held = std::make_shared<Factory>(std::move(factory))](
             [[maybe_unused]] const std::optional<std::string>& state) {
    const auto next = std::make_shared<Next>((*held)());
    Generator generator{[next](const std::stop_token& stop) -> std::optional<Element> {
      if constexpr (std::invocable<Next&, const std::stop_token&>) {
        return (*next)(stop);
      } else {
        return (*next)();
      }
    }};
    if constexpr (requires { next->restore(std::string_view(next->save())); }) {
      if (state) next->restore(std::string_view(*state));
      generator.save = [next] { return std::string(next->save()); };
    }
    return generator;
  };
}

}  // namespace headrace::internal
