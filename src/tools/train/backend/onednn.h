// One way to call oneDNN 2, which Debian 12 has, and oneDNN 3, which Ubuntu 24.04 has.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include <initializer_list>
#include <unordered_map>

#include "core/memory/aligned.h"
#include "tools/train/models/layers.h"

namespace headrace::train::onednn {

using Layout = dnnl::memory::desc;
using Sizes = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

inline Layout layout_of(const Sizes& sizes, Tag tag) {
  return {sizes, dnnl::memory::data_type::f32, tag};
}

// Describes a primitive. A backward one takes its forward one as `hint`.
template <typename Primitive, typename... Hint>
auto describe(const dnnl::engine& engine, const Hint&... hint) {
  return [&](const auto&... arguments) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {engine, arguments..., hint...};
#else
    return {typename Primitive::desc(arguments...), engine, hint...};
#endif
  };
}

#if DNNL_VERSION_MAJOR >= 3
using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;
#define HEADRACE_SINCE_ONEDNN_3(argument) argument,
#else
using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;
#define HEADRACE_SINCE_ONEDNN_3(argument)
#endif

struct Argument {
  int role;  // A DNNL_ARG_ constant.
  const Layout& layout;
  const void* data;
};

struct Cpu {
  Layout activations(const Dims& dims) const {
    return layout_of({dims.batch, dims.channels, dims.height, dims.width},
                     planar ? Tag::nchw : Tag::nhwc);
  }

  void run(const dnnl::primitive& primitive, std::initializer_list<Argument> arguments) {
    std::unordered_map<int, dnnl::memory> memories;
    for (const auto& [role, layout, data] : arguments) {
      if (layout.get_size() > 0)
        memories.try_emplace(role, layout, engine, const_cast<void*>(data));
    }
    primitive.execute(stream, memories);
    stream.wait();
  }

  void reserve_scratch(std::size_t bytes) {
    if (bytes > scratch_bytes) scratch = internal::allocate_host(scratch_bytes = bytes);
  }

  bool planar;
  internal::HostMemory scratch{};
  std::size_t scratch_bytes = 0;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
};

}  // namespace headrace::train::onednn
