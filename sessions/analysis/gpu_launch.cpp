#include "sessions/analysis/gpu_launch.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/features/site.h"
#include "engine/formula/rewrite.h"

namespace runnel {

int64_t GpuLaunch::Level::count() const {
  int64_t product = 1;
  for (const auto& [name, extent] : loops) product *= extent;
  return product;
}

std::string GpuLaunch::Level::text() const {
  std::string words;
  for (const auto& [name, extent] : loops)
    words += fmt::format("{}{} {}", words.empty() ? "" : " x ", extent, name);
  return words.empty() ? "1" : words;
}

bool has_gpu_launch(const Subject& subject) {
  return !subject.sketch_space().profile().statements.front().room_for_blocks.empty();
}

std::optional<GpuLaunch> gpu_launch_of(const Subject& subject) {
  if (!has_gpu_launch(subject)) return {};
  const std::vector<StatementProfile>& statements = subject.sketch_space().profile().statements;

  Rewriter bound = subject.evaluation();
  const Cause::ValueOf value = [&](const Formula& formula) { return bound(formula).value(); };
  const auto main = std::ranges::max_element(statements, {}, [&](const StatementProfile& s) {
    return value(s.executions) * (s.operations.issue_slots() + 0.01);
  });
  const std::vector<Site> sites = sites_of(subject.sketch_space().nest());
  const Site& site = sites.at(static_cast<size_t>(main - statements.begin()));
  GpuLaunch launch;
  launch.statement = main->label;
  launch.launches = subject.sketch_space().profile().regions;
  for (const auto& [counter, kind] : site.loops) {
    GpuLaunch::Level* level = kind == LoopKind::Block                     ? &launch.grid
                              : kind == LoopKind::Thread                  ? &launch.block
                              : is_in_registers(kind) && !counter.reduces ? &launch.tile
                                                                          : nullptr;
    if (level != nullptr && value(counter.extent) > 1)
      level->loops.emplace_back(counter.var, value(counter.extent));
  }
  const GpuFacts& gpu = subject.target.gpu;
  launch.multiprocessors = gpu.multiprocessors;
  launch.resident_blocks = static_cast<int>(value(main->resident_blocks));
  launch.occupancy = value(main->occupancy);
  launch.limiter = occupancy_limiter(*main, subject.target, value);
  launch.waves = value(main->waves);
  for (size_t s = 0; s < sites.size(); ++s) {
    for (const AccessProfile& access : statements[s].accesses) {
      if (sites[s].region != site.region || access.scope == Scope::Register ||
          value(access.instructions) == 0)
        continue;
      double& worst = is_global(access.scope) ? launch.sectors : launch.bank_passes;
      worst = std::max(worst, value(access.pieces / access.least_pieces) * (is_global(access.scope) ? 4 : 1));
    }
  }
  const double registers = std::round(value(main->kernel_registers));
  launch.resources = {
      {"Threads of a block", value(main->block_size), kMaxBlockThreads},
      {"Shared bytes of a block", value(main->shared_bytes), static_cast<double>(gpu.shared_bytes_per_block)},
      {"Registers of a thread", registers, kMaxThreadRegisters},
      {"Registers of a block", registers * value(main->block_size),
       static_cast<double>(gpu.registers_per_multiprocessor)}};
  return launch;
}

std::vector<LaunchFigure> figures_of(const GpuLaunch& launch) {
  std::vector<LaunchFigure> figures{
      {"Occupancy", fmt::format("{:.0f}%, limited by {}", 100 * launch.occupancy, launch.limiter),
       "The share of a multiprocessor's threads that are resident.", launch.occupancy},
      {"Waves", fmt::format("{:.2f}", launch.waves),
       fmt::format("A wave is {} blocks on each of {} multiprocessors.", launch.resident_blocks,
                   launch.multiprocessors)},
      {"Coalescing", fmt::format("{:.3g} sectors for 128 bytes", launch.sectors),
       "That is a warp's worst access to global memory. Adjacent elements take 4."},
      {"Bank conflicts", launch.bank_passes > 1 ? fmt::format("{:.3g}-way", launch.bank_passes) : "none",
       "That is a warp's worst access to shared memory."}};
  for (const auto& [name, used, limit] : launch.resources) {
    figures.push_back({name, fmt::format("{:.0f} of {:.0f}", used, limit),
                       "What it uses, and what the device allows. Registers are estimated.", used / limit});
  }
  if (launch.launches > 1) {
    figures.push_back({"Launches", std::to_string(launch.launches),
                       "These figures are of the one with most arithmetic, in " + launch.statement + "."});
  }
  return figures;
}

std::string gpu_launch_text(const GpuLaunch& launch) {
  std::string text = fmt::format(
      "The launch of {} has {} blocks of {} threads, with {} outputs in a thread's tile. From its loops, "
      "Runnel "
      "estimates:\n",
      launch.statement, launch.grid.count(), launch.block.count(), launch.tile.count());
  for (const LaunchFigure& figure : figures_of(launch))
    text += fmt::format("  {:<24} {}\n", figure.name, figure.value);
  return text;
}

}  // namespace runnel
