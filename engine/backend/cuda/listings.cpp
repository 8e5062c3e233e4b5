// NVIDIA's tools say which line of the CUDA source an instruction came from, and that line has its place.

#include "engine/backend/cuda/nvrtc.h"
#include "engine/backend/cuda/source.h"
#include "engine/support/process.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

int number_at(const Code& source, int line) {
  return line >= 1 && line <= std::ssize(source.numbers) ? source.numbers[line - 1] : 0;
}

}  // namespace

Code ptx_code(const LoopNest& nest, const Target& target) {
  const Code source = cuda_code(nest, target);
  const std::string ptx = compile_cuda(source.text, target.gpu.architecture, true).ptx;
  const size_t end = std::min({ptx.find("\t.file\t"), ptx.find('\0'), ptx.size()});
  return read_directives(std::string_view(ptx).substr(0, end), source.places,
                         [&](std::string_view line, int& number) {
                           if (!line.starts_with("\t.loc")) return false;
                           // A helper's instruction counts for the line that calls it.
                           const int caller = number_at(source, number_after(line, "inlined_at 1"));
                           const int own = number_at(source, number_after(line, ".loc\t1"));
                           if (std::max(caller, own) > 0) number = own > 0 ? own : caller;
                           return true;
                         });
}

Code sass_code(const LoopNest& nest, const Target& target) {
  const std::string tool = is_installed("nvdisasm") ? "nvdisasm" : "/usr/local/cuda/bin/nvdisasm";
  if (!is_installed(tool)) {
    throw SystemError(
        "Reading SASS needs the CUDA Toolkit's nvdisasm, which is not in PATH. The PTX needs no tool.");
  }
  const Code source = cuda_code(nest, target);
  const MemoryFile cubin(compile_cuda(source.text, target.gpu.architecture, true).bytes);
  Code code = read_directives(run_tool({tool, "--print-code", "--print-line-info-inline", cubin.path()}),
                              source.places, [&](std::string_view line, int& number) {
                                if (!trimmed(line).starts_with("//## ")) return false;
                                number = number_at(source, number_after(line, " line "));
                                return true;
                              });
  // Its wide margins would leave the operands out of sight.
  const auto doubles = std::ranges::unique(code.text, [](char a, char b) { return a == ' ' && b == ' '; });
  code.text.erase(doubles.begin(), doubles.end());
  return code;
}

}  // namespace runnel
