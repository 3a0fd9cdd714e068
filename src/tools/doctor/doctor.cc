#include "tools/doctor/doctor.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/encoding/table.h"
#include "core/system/process.h"

namespace headrace::doctor {
namespace {

using absl::StrCat;

// A photo takes about half a millisecond of a core, and a recent GPU trains on a few thousand a
// second.
constexpr int kCoresPerGpu = 4;

int major(int cuda) { return cuda / 1000; }
std::string cuda_version(int cuda) { return StrCat(major(cuda), ".", cuda % 1000 / 10); }

std::string library_version(int version) {
  return version == 0 ? "not built in"
                      : StrCat(version / 10000, ".", version / 100 % 100, ".", version % 100);
}

std::string gib(std::size_t bytes) {
  return absl::StrFormat("%.1f GiB", static_cast<double>(bytes) / (1 << 30));
}

std::string least_driver(int runtime) {
  return major(runtime) == 12   ? "driver 525 or later"
         : major(runtime) == 13 ? "driver 580 or later"
                                : "a newer driver";
}

// Empty if there is none.
std::string gpu_fault(const Facts& facts) {
  if (facts.runtime == 0)
    return "This program was built without CUDA. To use a GPU, install the CUDA toolkit, "
           "and build in a new folder.";
  if (facts.driver == 0)
    return StrCat("There is no NVIDIA driver. To use a GPU, install ", least_driver(facts.runtime),
                  "; for a container, pass --gpus all.");
  if (major(facts.driver) < major(facts.runtime)) {
    return StrCat("The driver supports CUDA ", cuda_version(facts.driver),
                  ", but this program needs ", major(facts.runtime), ". Install ",
                  least_driver(facts.runtime), ", or build with an older toolkit.");
  }
  if (!facts.gpus.empty()) return "";
  return StrCat("CUDA finds no GPU (", facts.cuda_error, "). ",
                facts.hides_gpus ? "Check CUDA_VISIBLE_DEVICES, which is set."
                                 : "See what nvidia-smi says; after a driver's upgrade, reboot.");
}

}  // namespace

Facts gather_facts() {
  Facts facts{.hides_gpus = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr,
              .cores = internal::allowance().cores,
              .all_cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
              .memory = internal::allowance().memory};
#ifdef HEADRACE_TRAINER
  facts.has_trainer = true;
#endif
#ifdef HEADRACE_CUDA
  add_cuda_facts(facts);
#endif
  return facts;
}

std::string as_table(const Facts& facts) {
  std::vector<internal::TableRow> rows = {
      {"driver", facts.driver > 0    ? "for CUDA " + cuda_version(facts.driver)
                 : facts.runtime > 0 ? "none"
                                     : "not looked for"},
      {"CUDA runtime", facts.runtime > 0 ? cuda_version(facts.runtime) : "not built in"}};
  if (facts.has_trainer) {
    rows.push_back({"cuDNN", library_version(facts.cudnn)});
    rows.push_back({"NCCL", library_version(facts.nccl)});
  }
  if (facts.gpus.empty()) rows.push_back({"GPUs", "none"});
  for (int index = 0; const auto& [name, capability, memory] : facts.gpus) {
    rows.push_back({StrCat("cuda:", index++), StrCat(name, ", compute capability ", capability / 10,
                                                     ".", capability % 10, ", ", gib(memory))});
  }
  rows.push_back({"usable cores", StrCat(facts.cores, " of ", facts.all_cores)});
  rows.push_back({"usable memory", gib(facts.memory)});
  return internal::format_table(rows, "--");
}

std::vector<std::string> diagnose(const Facts& facts) {
  std::vector<std::string> findings;
  const auto note_if = [&](bool holds, const auto&... parts) {
    if (holds) findings.push_back(StrCat(parts...));
  };
  const std::string fault = gpu_fault(facts);
  note_if(!fault.empty(), fault);
  for (const Facts::Gpu& gpu : facts.gpus) {
    note_if(gpu.capability < (major(facts.runtime) >= 13 ? 75 : 60), gpu.name,
            " is too old for CUDA ", major(facts.runtime),
            ". CUDA 12 serves compute capability 6.0 and later.");
  }
  note_if(facts.has_trainer && facts.runtime > 0 && facts.cudnn_built == 0,
          "This program was built without cuDNN, so it trains on the CPU only. Install cuDNN 9, "
          "and build again.");
  note_if(facts.cudnn / 100 < facts.cudnn_built / 100, "cuDNN ", library_version(facts.cudnn),
          " is older than the ", library_version(facts.cudnn_built),
          " that this program was built with. Put that one first in LD_LIBRARY_PATH.");
  note_if(facts.cudnn > 0 && major(facts.cudnn_runtime) != major(facts.runtime),
          "This cuDNN is for CUDA ", major(facts.cudnn_runtime), ". Install the one for CUDA ",
          major(facts.runtime), ", and put it first in LD_LIBRARY_PATH.");
  note_if(facts.has_trainer && facts.gpus.size() > 1 && facts.nccl == 0,
          "Without NCCL, all gradients go through the first GPU. Install NCCL, and build again.");
  note_if(
      facts.cores < facts.all_cores, "An affinity mask or a CPU quota leaves ", facts.cores,
      " of the ", facts.all_cores,
      " cores. If input is slow, raise it: taskset, docker's --cpus, or Slurm's --cpus-per-task.");
  note_if(facts.cores < kCoresPerGpu * std::ssize(facts.gpus), "There are under ", kCoresPerGpu,
          " cores for each GPU, which may be too few for photos. An iterator's explain() will "
          "show it.");
  return findings;
}

}  // namespace headrace::doctor
