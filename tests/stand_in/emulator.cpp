#include "tests/stand_in/emulator.h"

#include <cstdio>

#include "tests/support/cuda_on_host.h"

namespace runnel::testing {
namespace {

class HostModule final : public EmulatedModule {
 public:
  explicit HostModule(const std::string& source) : host_({source}), kernels_(kernels_in(source)) {}

  std::function<void()> bind(const std::string& kernel, unsigned blocks, unsigned threads,
                             void** arguments) const override {
    std::vector<void*> parameters(kernels_.at(kernel));
    for (size_t p = 0; p < parameters.size(); ++p) parameters[p] = *static_cast<void**>(arguments[p]);
    return [this, parameters, launch = Launch{kernel, blocks, static_cast<int>(threads)}] {
      host_.run(0, {launch}, parameters, ThreadOrder::Forward);
    };
  }

 private:
  CudaOnHost host_;
  std::map<std::string, size_t> kernels_;
};

}  // namespace

extern "C" EmulatedModule* emulate(const char* source) {
  try {
    return new HostModule(source);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return nullptr;
  }
}

}  // namespace runnel::testing
