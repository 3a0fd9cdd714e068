#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>

#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "headrace/http.h"
#include "tools/cli/commands.h"

ABSL_FLAG(std::string, device, "best",
          "For train and starve: cpu, cuda, cuda:N, or best for a GPU if there is one.");
ABSL_FLAG(std::string, report, "", "For train and starve: an HTML file to write, with charts.");
ABSL_FLAG(std::string, quotes, "",
          "For train and inspect, true or false: whether quotation marks quote cells of CSV.");

namespace headrace::cli {
namespace {

using internal::fail;

constexpr char kUsage[] =
    "trains through a Headrace pipeline, measures GPU starvation, and looks into data files.\n\n"
    "  headrace train [--model=NAME] [--data_dir=DIR] [flags]\n"
    "  headrace starve [flags]\n"
    "  headrace inspect FILE... [flags]\n"
    "  headrace index FILE...\n"
    "  headrace doctor";

constexpr char kSeveralCommands[] = "several commands";

struct Command {
  std::string_view name;
  void (*run)(const Operands&);
  std::array<std::string_view, 3> shared_flags{};  // Those of this file that it reads.
  bool takes_operands = false;
};

constexpr std::array<Command, 5> kCommands{{{"doctor", doctor},
                                            {"index", index, {}, true},
                                            {"inspect", inspect, {"quotes"}, true},
                                            {"starve", starve, {"device", "report"}},
                                            {"train", train, {"device", "quotes", "report"}}}};

// Null if there is none.
const Command* find_command(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &Command::name);
  return found == kCommands.end() ? nullptr : found;
}

// Abseil groups flags by their file, so this makes those groups the commands.
void configure_help(const Command* only) {
  absl::SetProgramUsageMessage(kUsage);
  absl::FlagsUsageConfig config;
  config.normalize_filename = [](absl::string_view file) {
    const std::string stem = std::filesystem::path(std::string(file)).stem();
    return file == __FILE__ ? kSeveralCommands : stem;
  };
  config.contains_help_flags = [only](absl::string_view group) {
    const Command* command = find_command(std::string(group));
    return group == kSeveralCommands ||
           (command != nullptr && (only == nullptr || command == only));
  };
  config.version_string = [] { return "headrace " HEADRACE_VERSION "\n"; };
  absl::SetFlagsUsageConfig(config);
}

void refuse_flags_of_others(const Command& command) {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (flag->CurrentValue() == flag->DefaultValue()) continue;
    const Command* owner = find_command(flag->Filename());
    if (owner != nullptr && owner != &command)
      fail(Code::kInvalidArgument, "--", name, " is a flag of headrace ", owner->name);
    if (flag->Filename() == kSeveralCommands &&
        std::ranges::count(command.shared_flags, std::string(name)) == 0) {
      fail(Code::kInvalidArgument, "--", name, " is not a flag of headrace ", command.name);
    }
  }
}

void run(int argc, char** argv) {
  const Command* named = argc > 1 ? find_command(argv[1]) : nullptr;
#ifndef HEADRACE_TRAINER
  if (named != nullptr && named->run == train) train({});  // Before its flags are found unknown.
#endif
  configure_help(named);
  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  const Command* command = words.size() >= 2 ? find_command(words[1]) : nullptr;
  if (command != nullptr && words.size() > 2 && !command->takes_operands) {
    fail(Code::kInvalidArgument, "unexpected \"", words[2],
         "\"; give a flag its value with =, as in --use_fp16=False");
  }
  if (command == nullptr) {
    fail(Code::kInvalidArgument,
         "expected one command, train, starve, inspect, index or doctor; see headrace --help");
  }
  refuse_flags_of_others(*command);
#ifdef HEADRACE_HTTP
  http::enable();
#endif
  command->run({words.begin() + 2, words.end()});
  if (!std::cout.flush()) fail(Code::kUnavailable, "cannot write to standard output");
}

}  // namespace

std::optional<bool> true_or_false(const absl::Flag<std::string>& flag, const char* name) {
  const std::string text = absl::GetFlag(flag);
  if (text.empty()) return std::nullopt;
  if (bool value = false; absl::SimpleAtob(text, &value)) return value;
  fail(Code::kInvalidArgument, "--", name, " must be true or false");
}

std::optional<bool> chosen_quotes() { return true_or_false(FLAGS_quotes, "quotes"); }

std::string chosen_report() { return absl::GetFlag(FLAGS_report); }

Device chosen_device() {
  const std::string name = absl::AsciiStrToLower(absl::GetFlag(FLAGS_device));
  if (name == "gpu") return Device::cuda();
  return name == "best" ? Device::best() : Device::parse(name);
}

}  // namespace headrace::cli

int main(int argc, char** argv) {
  try {
    headrace::cli::run(argc, argv);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "headrace: " << error.what() << '\n';
    return 1;
  }
}
