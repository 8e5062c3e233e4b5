#include "engine/backend/cuda/nvrtc.h"

#include <fmt/format.h>

#include <algorithm>

#include <charconv>

#include "engine/backend/backend.h"
#include "engine/backend/cuda/nvrtc_library.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

const NvrtcLibrary& nvrtc() { return NvrtcLibrary::get(); }

void check(nvrtcResult result, const std::string& report = {}) {
  if (result != NVRTC_SUCCESS)
    throw CompileError(fmt::format("{}: {}", nvrtc().nvrtcGetErrorString(result), report));
}

/// The largest number that `unit` follows in the assembler's report, or 0.
int64_t largest_before(const std::string& report, std::string_view unit) {
  int64_t largest = 0;
  for (size_t end = 0; (end = report.find(unit, end + 1)) != std::string::npos;) {
    int64_t number = 0;
    std::from_chars(&report[report.find_last_not_of("0123456789", end - 1) + 1], &report[end], number);
    largest = std::max(largest, number);
  }
  return largest;
}

std::pair<int, int> version() {
  std::pair<int, int> major_minor;
  check(nvrtc().nvrtcVersion(&major_minor.first, &major_minor.second));
  return major_minor;
}

class Program {
 public:
  explicit Program(const std::string& source) {
    check(nvrtc().nvrtcCreateProgram(&handle_, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { destroy_(&handle_); }

  Cubin compile(int architecture, bool with_lines) {
    // The defaults keep true float32: exact division and roots, and denormals.
    const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
    std::vector options{target.c_str(), "--std=c++17", "--ptxas-options=-v"};
    // From 12.9 on, NVRTC would put every candidate in the driver's cache on disk.
    if (version() >= std::pair(12, 9)) options.push_back("--no-cache");
    if (with_lines) options.push_back("--generate-line-info");
    const nvrtcResult result =
        nvrtc().nvrtcCompileProgram(handle_, static_cast<int>(options.size()), options.data());
    const std::string report = fetch(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
    check(result, report.substr(0, report.find('\0')));
    return {fetch(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN),
            {largest_before(report, " registers"), largest_before(report, " bytes spill stores"),
             largest_before(report, " bytes smem")},
            fetch(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX)};
  }

 private:
  std::string fetch(nvrtcResult (*size_of)(nvrtcProgram, size_t*), nvrtcResult (*copy)(nvrtcProgram, char*)) {
    size_t size = 0;
    check(size_of(handle_, &size));
    std::string bytes(size, '\0');
    check(copy(handle_, bytes.data()));
    return bytes;
  }

  nvrtcProgram handle_ = nullptr;
  nvrtcResult (*destroy_)(nvrtcProgram*) = nvrtc().nvrtcDestroyProgram;
};

}  // namespace

std::string why_cuda_cannot_compile(int architecture) {
  try {
    nvrtc();
  } catch (const SystemError& absence) {
    return absence.what();
  }
  int count = 0;
  check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> supported(static_cast<size_t>(count));
  check(nvrtc().nvrtcGetSupportedArchs(supported.data()));
  if (std::ranges::find(supported, architecture) != supported.end()) return {};
  const auto [major, minor] = version();
  const bool dropped = architecture < supported.front();
  return fmt::format("NVRTC {}.{} {} sm_{}; use {} CUDA Toolkit", major, minor,
                     dropped ? "has dropped" : "does not know", architecture,
                     dropped ? "an older" : "a newer");
}

Cubin compile_cuda(const std::string& source, int architecture, bool with_lines) {
  return Program(source).compile(architecture, with_lines);
}

}  // namespace runnel
