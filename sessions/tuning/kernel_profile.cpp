#include "sessions/tuning/kernel_profile.h"

#include "engine/backend/backend.h"
#include "engine/backend/layout.h"

namespace runnel {
namespace {

/// The compiler's own instructions, such as spills, have no place. Each takes that of the next one before a
/// label, which runs as often as it does, or else that of the last one before it.
std::vector<SampledProfile::Statement> statements_by_line(const Code& assembly, const LoopNest& nest) {
  std::vector<SampledProfile::Statement> by_line;
  SampledProfile::Statement last;
  size_t unplaced = 0;
  std::string_view rest = assembly.text;
  for (size_t line = 0; line < assembly.numbers.size(); ++line) {
    const std::string_view text = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(text.size() + 1);
    if (!text.starts_with('\t')) {
      for (const Region& region : nest.compute) {
        if (text.starts_with(compute_symbol(region) + ":")) last = {.region = region.name};
      }
      unplaced = line + 1;
    } else if (const Place* place = assembly.place_of(line);
               place != nullptr && place->region == last.region) {
      last = {assembly.numbers[line], place->region, place->loops, place->label, !place->buffers.empty()};
      for (; unplaced < line; ++unplaced) by_line[unplaced] = last;
      unplaced = line + 1;
    }
    by_line.push_back(last);
  }
  return by_line;
}

}  // namespace

std::string why_no_profile(const SessionHeader& header) {
  if (backend_of(header.target).locate_instructions == nullptr)
    return "There is no sampled profile on a GPU, so the shares are the model's estimate.";
  if (header.predict_only) return "This session runs nothing, so the shares are the model's estimate.";
  return {};
}

SampledProfile profile_kernel(Runner& runner, RunnerTask& test, const LoopNest& nest,
                              const KernelImage& image, const Target& target) {
  const Backend& backend = backend_of(target);
  const Code assembly = code_of(nest, target, backend.listings.size() - 1);
  std::map<int64_t, int> lines;
  try {
    lines = backend.locate_instructions(image, assembly, target);
  } catch (const CompileError& error) {
    throw ProfileFailure(error.what());
  }
  const KernelSamples samples = runner.profile(test, image);
  SampledProfile profile{.task = {},
                         .sizes = test.sizes,
                         .threads = samples.threads,
                         .runs = samples.runs,
                         .lost_share = samples.lost_share,
                         .listing = listing_key(assembly.text),
                         .counts = samples.counts};
  for (const auto& [offset, count] : samples.by_offset) {
    if (count < 1 || count > INT32_MAX)
      throw ProfileFailure("the worker reported samples that cannot be true");
    const auto line = lines.find(offset);
    (line == lines.end() ? profile.outside : profile.by_line[line->second]) += count;
  }
  const std::vector<SampledProfile::Statement> by_line = statements_by_line(assembly, nest);
  std::map<std::pair<std::string, int>, SampledProfile::Statement> sampled;
  for (const auto& [line, count] : profile.by_line) {
    const SampledProfile::Statement& statement = by_line[static_cast<size_t>(line)];
    sampled.try_emplace({statement.region, statement.number}, statement).first->second.samples += count;
  }
  for (const auto& [key, statement] : sampled) profile.statements.push_back(statement);
  return profile;
}

}  // namespace runnel
