#include "tests/support/gpu_cases.h"

#include <fmt/format.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "engine/measure/builder.h"
#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel::testing {
namespace {

/// They keep a server's cores busy, and a new start loses no more than these.
constexpr size_t kCasesBuiltTogether = 64;

void note_failure(const GpuCase& failed, size_t number, const std::string& fault, const Target& target,
                  GpuRun& run) {
  std::string source;
  for (const LoopNest& nest : failed.nests) source += source_of(nest, target);
  const std::filesystem::path file = run.sources / fmt::format("case_{}.cu", number);
  std::filesystem::create_directories(run.sources);
  write_file(file, source);
  fmt::print("FAIL case {} ({}): {}; its source is {}\n", number, failed.name, fault, file.string());
  ++run.failed;
}

[[noreturn]] void start_again_after(size_t number, GpuRun run) {
  run.command.insert(run.command.end(),
                     {fmt::format("--first={}", number + 1), fmt::format("--failed={}", run.failed)});
  std::vector<char*> words;
  words.reserve(run.command.size() + 1);
  for (std::string& word : run.command) words.push_back(word.data());
  words.push_back(nullptr);
  execv("/proc/self/exe", words.data());
  throw_errno("cannot start again");
}

void try_case(const GpuCase& tried, size_t number, std::span<const Build> builds, const Target& target,
              GpuRun& run) {
  std::vector<KernelImage> images;
  for (const Build& build : builds) {
    if (!build.image) return note_failure(tried, number, build.error, target, run);
    images.push_back(*build.image);
  }
  std::promise<std::string> spoilt_by;
  std::jthread watchman([&, ending = spoilt_by.get_future()]() mutable {
    const bool hangs =
        ending.wait_for(std::chrono::duration<double>(run.timeout_s)) != std::future_status::ready;
    const std::string fault = hangs ? "it hangs" : ending.get();
    if (fault.empty()) return;
    note_failure(tried, number, fault, target, run);
    start_again_after(number, run);
  });
  std::string fault;
  try {
    fault = tried.fault(images);
    spoilt_by.set_value("");
  } catch (const std::exception& error) {
    spoilt_by.set_value(error.what());
  }
  watchman.join();
  if (!fault.empty()) note_failure(tried, number, fault, target, run);
}

}  // namespace

size_t failures_among(const std::vector<GpuCase>& cases, const Target& target, GpuRun run) {
  for (size_t first = run.first; first < cases.size(); first += kCasesBuiltTogether) {
    const size_t end = std::min(first + kCasesBuiltTogether, cases.size());
    std::vector<LoopNest> nests;
    for (size_t c = first; c < end; ++c)
      nests.insert(nests.end(), cases[c].nests.begin(), cases[c].nests.end());
    const std::vector<Build> builds = build_all(nests, target);
    for (size_t c = first, next = 0; c < end; next += cases[c++].nests.size())
      try_case(cases[c], c, std::span(builds).subspan(next, cases[c].nests.size()), target, run);
    fmt::print("{} cases have run\n", end);
  }
  fmt::print("{} of {} cases failed on {}\n", run.failed, cases.size(), target.description());
  return run.failed;
}

}  // namespace runnel::testing
