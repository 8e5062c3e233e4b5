#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <regex>
#include <sstream>

#include "engine/backend/backend.h"
#include "engine/import/operator_string.h"
#include "engine/io/workload.h"
#include "engine/measure/builder.h"
#include "engine/schedule/instructions.h"
#include "engine/schedule/structure.h"
#include "engine/search/policy.h"
#include "engine/support/error.h"
#include "tests/bench/gpu_commands.h"

namespace runnel::bench {
namespace {

constexpr std::array kOperatorSuite{"dense:m=128,n=768,k=768",
                                    "dense:m=50,n=3072,k=768",
                                    "dense:m=197,n=768,k=3072",
                                    "dense:m=1,n=1000,k=2048",
                                    "dense:m=100,n=11008,k=4096",
                                    "matmul:b=12,m=128,n=128,k=64",
                                    "conv2d:c=64,h=56,w=56,k=64,r=3,pad=1",
                                    "conv2d:c=512,h=7,w=7,k=512,r=3,pad=1",
                                    "conv2d:c=1024,h=14,w=14,k=256,r=1",
                                    "conv2d:c=3,h=224,w=224,k=64,r=7,stride=2,pad=3",
                                    "conv2d:c=144,h=56,w=56,k=144,r=3,pad=1,groups=144",
                                    "conv2d_transpose:c=256,h=8,w=8,k=128,r=4,stride=2,pad=1",
                                    "conv3d:c=128,d=8,h=28,w=28,k=128,r=3,pad=1",
                                    "softmax:m=1536,n=128",
                                    "max_pool:c=64,h=112,w=112,r=3,stride=2,pad=1",
                                    RUNNEL_TEST_DIR "/bench/elementwise.rnl"};
constexpr size_t kSassListing = 2;

struct Instruction {
  std::string name, line;
};
using Instructions = std::span<const Instruction>;

ptrdiff_t count_of(Instructions code, std::string_view start) {
  return std::ranges::count_if(code, [&](const Instruction& each) { return each.name.starts_with(start); });
}

ptrdiff_t arithmetic_in(Instructions code) {
  return count_of(code, "FFMA") + count_of(code, "HMMA") + count_of(code, "IMMA");
}

/// The kernels that run every time, and their loops: each reaches from a label to a branch back to it.
struct Sass {
  std::vector<Instruction> code;
  std::vector<std::pair<size_t, size_t>> loops;

  explicit Sass(const std::string& text) {
    static const std::regex instruction(R"(\*/ (@!?U?P\w+ )?([A-Z][\w.]*))"), label(R"(\.L_x_\d+)");
    std::map<std::string, size_t> labels;
    std::istringstream lines(text);
    bool is_prepared = false;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with(".text.")) is_prepared = line.starts_with(".text.prepare");
      std::smatch name, target;
      const bool has_label = std::regex_search(line, target, label);
      if (has_label && target.position() == 0) labels[target.str()] = code.size();
      if (is_prepared || !std::regex_search(line, name, instruction)) continue;
      code.push_back({name[2], line});
      if (has_label && name.str(2).starts_with("BRA") && labels.contains(target.str()))
        loops.emplace_back(labels[target.str()], code.size());
    }
  }

  /// Of the loops that hold much of the arithmetic, the one with the largest share of it. Empty if there is
  /// none.
  Instructions main_loop() const {
    Instructions best;
    for (const auto& [first, end] : loops) {
      const Instructions loop = Instructions(code).subspan(first, end - first);
      if (3 * arithmetic_in(loop) > arithmetic_in(code) &&
          (best.empty() || arithmetic_in(loop) * best.size() > arithmetic_in(best) * loop.size()))
        best = loop;
    }
    return best;
  }

  /// The sizes in bits of the accesses to global memory.
  std::set<int> widths(std::string_view start) const {
    static const std::regex size(R"(\.[US]?(8|16|64|128)\b)");
    std::set<int> bits;
    for (const Instruction& each : code) {
      std::smatch found;
      if (each.name.starts_with(start) && each.name != "LDGDEPBAR")
        bits.insert(std::regex_search(each.name, found, size) ? std::stoi(found[1]) : 32);
    }
    return bits;
  }
};

Schedule best_predicted(const SearchSpace& space) {
  CostModel model(CostModelKind::Neural, 0);
  return gradient_policy({space, model, 0, {}})->propose(1).front();
}

/// Prints a row of the table, and says whether the kernel is sound: without spills, and on tensor cores if it
/// can be.
bool report(const SearchSpace& space, const Schedule& schedule, const Target& target,
            const std::string& title, bool lists) {
  const LoopNest nest = space.concrete_nest(schedule);
  const GpuResources resources = build_all({nest}, target).front().image.value().resources;
  const Sass sass(source_of(nest, target, kSassListing));
  const Instructions loop = sass.main_loop(), counted = loop.empty() ? sass.code : loop;
  const char* kind = count_of(counted, "HMMA") > 0 ? "HMMA" : count_of(counted, "IMMA") > 0 ? "IMMA" : "FFMA";
  const double predicted_ms =
      std::exp(space[schedule.sketch]
                   .predict(CostModel(CostModelKind::Neural, 0), {schedule.knobs}, space.sizes())
                   .front());
  fmt::print("{:<74} {:<28} {:>9.1f} {:>4} {:>5} {:>5}{} {} {:>3.0f}% {:>10} {:>7} {:>4} {:>4}\n", title,
             space[schedule.sketch].sketch().name, 1e3 * predicted_ms, resources.registers,
             resources.spill_bytes, counted.size(), loop.empty() ? '*' : ' ', kind,
             100.0 * static_cast<double>(count_of(counted, kind)) / static_cast<double>(counted.size()),
             fmt::format("{}", fmt::join(sass.widths("LDG"), ",")),
             fmt::format("{}", fmt::join(sass.widths("STG"), ",")), count_of(sass.code, "BAR"),
             count_of(sass.code, "SHFL"));
  if (lists) {
    fmt::print("{}\n", space.named_knobs(schedule));
    for (const Instruction& each : counted) fmt::print("{}\n", each.line);
  }
  const bool should_have =
      !instructions_for(space.computation(), heaviest_stage(space.computation()), target).empty();
  return resources.spill_bytes == 0 && should_have == (kind[0] != 'F');
}

}  // namespace

int gpu_code(const Options& options) {
  const Target target = gpu_preset(options.preset);
  check_compilable(target);
  std::vector<std::string> operators = options.workloads;
  if (operators.empty()) operators.assign(kOperatorSuite.begin(), kOperatorSuite.end());
  fmt::print("{:<74} {:<28} {:>9} {:>4} {:>5} {:>16} {:>10} {:>7} {:>4} {:>4}\n", target.description(),
             "sketch", "predicted", "regs", "spill", "main loop", "load bits", "stores", "BAR", "SHFL");
  int unsound = 0;
  for (const std::string& type : options.types) {
    for (const std::string& text : operators) {
      if ((type == "int8" && text.starts_with("softmax")) || (type != "float32" && text.ends_with(".rnl")))
        continue;
      const Workload workload{
          type == "tf32" || !looks_like_operator(text) ? text : fmt::format("{},type={}", text, type),
          {},
          type == "tf32" ? Precision::Tf32 : Precision::Full};
      const Task task = load_workload(workload, target).tasks.front();
      const SearchSpace space(task.computation, target, task.cold_constants);
      const std::string title = type + " " + std::filesystem::path(text).filename().string();
      if (!report(space, best_predicted(space), target, title, options.listing)) ++unsound;
      for (size_t s = 0; options.each_sketch && s < space.sketch_count(); ++s) {
        const SearchSpace alone(task.computation, {space[s].sketch()}, target, task.cold_constants);
        report(alone, best_predicted(alone), target, "  the best of one sketch", options.listing);
      }
      if (type == "float32")
        report(space, space.default_schedule(), target, "  its default", options.listing);
    }
  }
  fmt::print(
      "\nPredicted times are in microseconds. A * counts the whole kernel, which has no main loop. {} of the "
      "best predicted schedules spill, or "
      "lack tensor cores that they could use.\n",
      unsound);
  return unsound == 0 ? 0 : 1;
}

}  // namespace runnel::bench
