#include "engine/codegen/cuda/nvrtc.h"

#include <fmt/core.h>
#include <nvrtc.h>

#include <array>

#include "engine/codegen/codegen.h"

namespace runnel {
namespace {

void check(nvrtcResult result, const std::string& report = {}) {
  if (result != NVRTC_SUCCESS) throw CompileError(fmt::format("{}: {}", nvrtcGetErrorString(result), report));
}

class Program {
 public:
  explicit Program(const std::string& source) {
    check(nvrtcCreateProgram(&handle_, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { nvrtcDestroyProgram(&handle_); }

  std::string compile(int architecture) {
    // The defaults keep true float32: exact division and roots, and denormals.
    const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
    const std::array options{target.c_str(), "--std=c++17"};
    const nvrtcResult result = nvrtcCompileProgram(handle_, options.size(), options.data());
    const std::string report = fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    check(result, report.substr(0, report.find('\0')));
    return fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN);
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
};

}  // namespace

bool can_compile_cuda() { return true; }

std::string compile_cuda(const std::string& source, int architecture) {
  return Program(source).compile(architecture);
}

}  // namespace runnel
