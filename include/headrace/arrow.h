// Reading any producer of Arrow's C stream interface, such as Arrow C++, DuckDB or Polars. It needs
// the target headrace::io, and no Arrow library.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/io.h"

// Arrow's specification fixes these structs, and the guards that let each library declare them.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

#endif

#pragma GCC visibility push(default)
namespace headrace::io {

struct ArrowOptions {
  std::vector<std::string> columns{};  // Such as "text" or "meta.id". Default: all.
  Defaults defaults{};                 // Without one, a null is an error.
};

// The rows of Arrow's record batches. A struct is a dict, and a list is a dimension.
//
// `open` fills in a new stream, which Headrace releases. It is called now for the schema, and then
// once for each pass, on any thread. Every stream must give the same rows.
Dataset from_arrow(std::function<void(ArrowArrayStream*)> open, const ArrowOptions& options = {});

// The same with random access. It takes over `stream`, reads it now, and keeps its batches.
Dataset from_arrow(ArrowArrayStream* stream, const ArrowOptions& options = {});

}  // namespace headrace::io
#pragma GCC visibility pop
