#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "headrace/headrace.h"

namespace headrace::testing {

using Ints = std::vector<std::int64_t>;
using Strings = std::vector<std::string>;

inline std::int64_t value_of(const Element& element) {
  return element.tensor().item<std::int64_t>();
}

// Throws at the end of the stream.
Element next_of(Iterator& iterator);
Element first_of(const Dataset& dataset);

// The int64 values of every element, one after another.
Ints ints(Iterator iterator);
Ints ints(const Dataset& dataset);

// All of an element's structure, shapes and values.
std::string contents(const Element& element);

// The contents of each remaining element, up to `most`, or "error: " and the message.
Strings drain(Iterator& iterator, std::size_t most = SIZE_MAX);
Strings drain(const Dataset& dataset);

// 0, 1, 2 and so on from a repeatable generator, which has no random access. It counts its calls
// in `calls`, and notifies.
Dataset counting_stream(std::int64_t count, std::atomic<std::int64_t>* calls = nullptr);

// Returns once `counter` has reached `value`. Whoever changes it must notify.
void await(const std::atomic<std::int64_t>& counter, std::int64_t value);

// Polls `holds` until it does, or for a minute.
bool eventually(const std::function<bool()>& holds);

// `op` applied to one tensor.
Tensor applied(const Op& op, const Tensor& input);

// An operation whose result is int64[3], each value the address at which it was written.
Op own_address();

template <typename T>
std::vector<T> vector_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

// The message of the Error that `body` throws, or "no error".
template <typename Body>
std::string error_of(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT(::headrace::testing::error_of([&] { statement; }), ::testing::HasSubstr(text))

// Collects Headrace's warnings while it lives. Only one may exist at a time.
class Warnings {
 public:
  Warnings();
  Warnings(const Warnings&) = delete;
  ~Warnings();

  // Those since the last call.
  Strings take();
};

// The state of epoch 0 after `count` elements.
std::string saved_after(const Dataset& dataset, std::size_t count);

// 64 random bits of the element's.
Tensor draw(const Element& element, Rng& rng);

// A map function that fails, with the cause "injected", on the value `bad`.
std::function<Element(const Element&)> failing_at(std::int64_t bad);

// A new folder, removed with all in it at the end.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

  // Makes the folders on the way, and returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

// An idx file whose `values` are already big-endian.
std::string idx_file(int type, const Ints& sizes, std::string_view values);

// Public test files, which are not part of the project: $HEADRACE_TEST_DATA/`name`.
std::filesystem::path test_data(const std::string& name);

#define SKIP_WITHOUT(path) \
  if (!std::filesystem::exists(path)) GTEST_SKIP() << (path) << " is missing; see CONTRIBUTING.md"

#define SKIP_WITHOUT_GPU() \
  if (::headrace::Device::best().is_cpu()) GTEST_SKIP() << "there is no GPU"

}  // namespace headrace::testing
