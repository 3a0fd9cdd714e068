#include "io/tfrecord/example_wire.h"

#include <algorithm>
#include <cstring>

namespace headrace::internal {

// Calls `visit` with the bytes of one string, or of some numbers: those may be packed or not.
void FeatureValues::each_run(const auto& visit) const {
  using enum protozero::pbf_wire_type;
  for (protozero::pbf_reader values(list_.data(), list_.size()); values.next(1);) {
    if (values.wire_type() == length_delimited) {
      const protozero::data_view run = values.get_view();
      visit(std::string_view(run.data(), run.size()));
      continue;
    }
    if (dtype_ == DType::kBytes ||
        values.wire_type() != (dtype_ == DType::kInt64 ? varint : fixed32)) {
      throw protozero::unknown_pbf_wire_type_exception();
    }
    const char* start = values.data().data();
    values.skip();
    visit(std::string_view(start, values.data().data()));
  }
}

FeatureValues::FeatureValues(std::optional<std::string_view> feature)
    : present_(feature.has_value()) {
  each_field(feature.value_or(""), [&](std::uint32_t number, std::string_view list) {
    constexpr DType kKinds[] = {DType::kBytes, DType::kFloat32, DType::kInt64};
    if (number > std::size(kKinds)) return;
    dtype_ = kKinds[number - 1];
    list_ = list;
  });
  each_run([&](std::string_view run) {
    if (dtype_ == DType::kBytes) {
      ++count_;
    } else if (dtype_ == DType::kInt64) {
      count_ += std::ranges::count_if(run, [](char byte) { return (byte & 0x80) == 0; });
    } else if (run.size() % sizeof(float) == 0) {
      count_ += static_cast<std::int64_t>(run.size() / sizeof(float));
    } else {
      throw protozero::invalid_length_exception();
    }
  });
}

void FeatureValues::copy_to(std::byte* out) const {
  const auto put = [&](const void* data, std::size_t size) {
    out = std::copy_n(static_cast<const std::byte*>(data), size, out);
  };
  each_run([&](std::string_view run) {
    if (dtype_ == DType::kBytes) return put(&run, sizeof(run));
    if (dtype_ == DType::kFloat32) return put(run.data(), run.size());
    for (const char *at = run.data(), *end = at + run.size(); at != end;) {
      const std::uint64_t value = protozero::decode_varint(&at, end);
      put(&value, sizeof(value));
    }
  });
}

}  // namespace headrace::internal
