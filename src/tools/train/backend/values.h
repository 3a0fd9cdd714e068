// How a job reads and writes its arrays, on the CPU and on a GPU. nvcc compiles this as C++17.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define HEADRACE_HOST_DEVICE __host__ __device__
#else
#define HEADRACE_HOST_DEVICE
#endif

namespace headrace::train {

template <typename T>
HEADRACE_HOST_DEVICE float get(const void* values, int i) {
  return static_cast<float>(static_cast<const T*>(values)[i]);
}

template <typename T>
HEADRACE_HOST_DEVICE void set(void* values, int i, float value) {
  static_cast<T*>(values)[i] = T(value);
}

// The most that a GPU thread moves in one instruction. Smaller moves leave the memory bus part
// idle.
inline constexpr std::size_t kPackBytes = 16;

// N consecutive values, aligned so that they move together.
template <typename T, int N>
struct alignas(sizeof(T) * N < kPackBytes ? sizeof(T) * N : kPackBytes) Pack {
  HEADRACE_HOST_DEVICE T& operator[](int k) { return values[k]; }
  HEADRACE_HOST_DEVICE const T& operator[](int k) const { return values[k]; }

  T values[N];
};

// Whether packs may be loaded from, and stored to, all of these arrays.
template <typename... Arrays>
bool start_at_packs(const Arrays*... arrays) {
  return ((reinterpret_cast<std::uintptr_t>(arrays) % kPackBytes == 0) && ...);
}

// The N values of type T from index `i` on, as floats. `i` must be a multiple of N.
template <typename T, int N>
HEADRACE_HOST_DEVICE Pack<float, N> load(const void* values, int i) {
  if constexpr (N == 1) {
    return {{get<T>(values, i)}};
  } else {
    const Pack<T, N> stored = static_cast<const Pack<T, N>*>(values)[i / N];
    Pack<float, N> floats{};
    for (int k = 0; k < N; ++k) floats[k] = static_cast<float>(stored[k]);
    return floats;
  }
}

// Sets the N values of type T from index `i` on to value(0), value(1) and so on.
template <typename T, int N, typename Value>
HEADRACE_HOST_DEVICE void store(void* values, int i, const Value& value) {
  if constexpr (N == 1) {
    set<T>(values, i, value(0));
  } else {
    Pack<T, N> stored{};
    for (int k = 0; k < N; ++k) stored[k] = T(value(k));
    static_cast<Pack<T, N>*>(values)[i / N] = stored;
  }
}

// Where a batch's values lie. A place is one pixel of one example.
struct Grid {
  int pixels;  // Of an example.
  int channels;
  bool planar;  // NCHW, rather than NHWC.

  HEADRACE_HOST_DEVICE int at(int place, int channel) const {
    return planar ? (place / pixels * channels + channel) * pixels + place % pixels
                  : place * channels + channel;
  }
  HEADRACE_HOST_DEVICE int channel_of(int i) const { return (planar ? i / pixels : i) % channels; }

  // Where the value lies that has index `i` in NHWC.
  HEADRACE_HOST_DEVICE int from_nhwc(int i) const {
    return planar ? at(i / channels, i % channels) : i;
  }
};

}  // namespace headrace::train
