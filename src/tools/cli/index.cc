#include "headrace/io.h"
#include "storage/patterns.h"
#include "tools/cli/commands.h"

namespace headrace::cli {

void index(const Operands& files) {
  if (files.empty())
    internal::fail(Code::kInvalidArgument, "give the files, as in headrace index train-*.tar");
  // A shell's wildcard also matches the indexes of an earlier run.
  Operands data = files;
  std::erase_if(data,
                [](const std::string& path) { return path.ends_with(internal::kIndexSuffix); });
  io::write_index(data);
}

}  // namespace headrace::cli
