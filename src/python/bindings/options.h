// Structs of options as Python classes, so that each option crosses to C++ by its name.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "python/bindings/arrays.h"

namespace headrace::python {

// One member of a struct, and how it is made from the `Given` that Python passes.
template <typename Struct, typename Member, typename Given>
struct Option {
  const char* name;
  Member Struct::* member;
  Member (*convert)(const Given&);
};

template <typename Struct, typename Member, typename Given>
Option<Struct, Member, Given> option(const char* name, Member Struct::* member,
                                     Member (*convert)(const Given&)) {
  return {name, member, convert};
}

template <typename Struct, typename Member>
Option<Struct, Member, Member> option(const char* name, Member Struct::* member) {
  return {name, member, [](const Member& value) { return value; }};
}

// For a member that is an enum, which Python gives as its number.
template <typename Enum>
Enum enum_from(const int& number) {
  return static_cast<Enum>(number);
}

inline DType dtype_from(const std::string& name) { return dtype_named(name); }

// Defines the class `name`, whose constructor takes each of `options` as a keyword.
template <typename Struct, typename... Members, typename... Givens>
void bind_options(nb::module_& module, const char* name,
                  const Option<Struct, Members, Givens>&... options) {
  const auto construct = [options...](Struct* self, const Givens&... values) {
    Struct made{};
    ((made.*options.member = options.convert(values)), ...);
    std::construct_at(self, std::move(made));
  };
  nb::class_<Struct>(module, name)
      .def("__init__", construct, nb::kw_only(), nb::arg(options.name)...);
}

}  // namespace headrace::python

// An option whose Python name is that of its member, and perhaps the function that converts it.
#define HEADRACE_OPTION(Struct, member, ...) \
  option(#member, &Struct::member __VA_OPT__(, ) __VA_ARGS__)
