#include "sessions/tuning/devices.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <set>
#include <sstream>

#include "engine/support/error.h"
#include "engine/support/text.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

constexpr int kMaxThreads = 1024;

Target choose_gpu(const Machine& machine, std::optional<int> ordinal, const std::optional<Target>& earlier) {
  if (machine.gpus.empty()) throw InputError("cannot use the target cuda: " + machine.why_no_gpu);
  const auto count = static_cast<int>(machine.gpus.size());
  if (!ordinal) {
    ordinal = earlier && earlier->gpu.ordinal < count ? earlier->gpu.ordinal : 0;
  }
  if (*ordinal < 0 || *ordinal >= count) {
    throw InputError(fmt::format("there is no GPU {}; the numbers go from 0 to {}", *ordinal, count - 1));
  }
  return machine.gpus[static_cast<size_t>(*ordinal)];
}

Target choose_cpu(const Machine& machine, const std::string& isa, int threads) {
  std::vector<std::string> available;
  for (Target cpu : machine.cpus) {
    if (threads > 0) cpu.cpu.threads = threads;
    if (cpu.cpu.isa == isa) return cpu;
    available.push_back(cpu.cpu.isa);
  }
  throw InputError(
      fmt::format("this CPU has no instruction set '{}'; it has {}", isa, fmt::join(available, ", ")));
}

/// `names` is such as "avx512_vnni+amx". Underscores and hyphens do not matter.
std::vector<std::string> named_extensions(const std::string& names, const CpuFacts& cpu) {
  const auto letters_of = [](const std::string& name) {
    std::string letters = as_keyword(name);
    std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-'; });
    return letters;
  };
  const std::vector<std::string> available = useful_extensions(cpu);
  std::set<std::string> named;
  std::istringstream list(names + "+");
  for (std::string name; std::getline(list, name, '+');) {
    if (std::ranges::count(available, letters_of(name), letters_of) == 0) {
      throw InputError(
          fmt::format("this CPU has no extension '{}' of {}; it has {}", name, cpu.isa,
                      available.empty() ? "none" : fmt::format("{}", fmt::join(available, ", "))));
    }
    named.insert(letters_of(name));
  }
  std::vector<std::string> chosen;
  std::ranges::copy_if(available, std::back_inserter(chosen),
                       [&](const std::string& name) { return named.contains(letters_of(name)); });
  return chosen;
}

bool is_same_chip(const Target& chip, const std::optional<Target>& earlier) {
  return earlier && earlier->name == chip.name && earlier->cpu.isa == chip.cpu.isa;
}

/// A session keeps its extensions, since its schedules and its exports depend on them. `detail` is what
/// follows "cpu:", if anything does.
std::vector<std::string> choose_extensions(const Target& chip, const std::optional<std::string>& detail,
                                           const std::optional<Target>& earlier) {
  const bool is_the_sessions = is_same_chip(chip, earlier);
  if (detail && detail->find('+') != std::string::npos) {
    std::vector<std::string> named = named_extensions(detail->substr(detail->find('+') + 1), chip.cpu);
    if (!is_the_sessions || named == useful_extensions(earlier->cpu)) return named;
    std::vector<std::string> words = useful_extensions(earlier->cpu);
    words.insert(words.begin(), chip.cpu.isa);
    throw InputError(fmt::format("the session is for cpu:{}, not for cpu:{}; use another folder",
                                 fmt::join(words, "+"), *detail));
  }
  if (!is_the_sessions) return detail ? std::vector<std::string>{} : chip.cpu.extensions;
  std::vector<std::string> shared = chip.cpu.extensions;
  std::erase_if(shared, [&](const std::string& name) {
    return std::ranges::count(earlier->cpu.extensions, name) == 0;
  });
  return shared;
}

}  // namespace

Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier) {
  const std::string name = as_keyword(request.name);
  return choose_target(request, earlier, probe_machine(name == "auto" || name == "cuda"));
}

Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier,
                     const Machine& machine) {
  if (request.threads < 0 || request.threads > kMaxThreads) {
    throw InputError(fmt::format("the number of threads must be from 1 to {}", kMaxThreads));
  }
  const std::string name = as_keyword(request.name);
  const std::string detail = as_keyword(name.substr(name.find(':') + 1));
  if (request.device && name != "auto" && name != "cuda") {
    throw InputError(fmt::format("a device number chooses a GPU, but the target is {}", name));
  }
  if (name.starts_with("cuda:")) return gpu_preset(detail);
  if (name == "cuda" || request.device) return choose_gpu(machine, request.device, earlier);
  if (name == "auto" && earlier && earlier->gpu.preset) return *earlier;
  if (name != "auto" && name != "cpu" && !name.starts_with("cpu:")) {
    throw InputError(fmt::format("unknown target '{}'; choose from auto, cpu, cpu:ISA, cuda and cuda:PRESET",
                                 request.name));
  }
  const bool follows_cpu = earlier && std::ranges::any_of(machine.cpus, [&](const Target& cpu) {
                             return is_same_chip(cpu, earlier);
                           });
  if (name == "auto" && !follows_cpu && !machine.gpus.empty()) return choose_gpu(machine, {}, earlier);
  const int threads = request.threads == 0 && follows_cpu ? earlier->cpu.threads : request.threads;
  const bool is_named = name.starts_with("cpu:");
  const std::string& usual_isa = (follows_cpu ? *earlier : machine.cpus.front()).cpu.isa;
  Target cpu =
      choose_cpu(machine, is_named ? as_keyword(detail.substr(0, detail.find('+'))) : usual_isa, threads);
  for (const std::string& extension : request.withheld) std::erase(cpu.cpu.extensions, extension);
  cpu.cpu.extensions = choose_extensions(cpu, is_named ? std::optional(detail) : std::nullopt, earlier);
  // Its tasks depend on this, and a probe may come out otherwise on a busy day.
  if (earlier && is_same_chip(cpu, earlier)) cpu.cpu.has_adders = earlier->cpu.has_adders;
  return cpu;
}

Target within_threads(Target target, int usable, const std::optional<Target>& earlier) {
  const bool is_the_sessions = earlier && earlier->description() == target.description();
  if (!is_the_sessions) target.cpu.threads = std::min(target.cpu.threads, usable);
  return target;
}

std::string too_many_threads_text(int threads, int usable) {
  if (threads <= usable) return {};
  return fmt::format(
      "only {} of the {} threads can run at once here, within the allowed cores and the CPU quota", usable,
      threads);
}

std::vector<Machine> greet(const WorkerLinks& links, const ShouldStop& should_stop) {
  std::vector<Machine> machines(links.size());
  std::atomic<bool> has_failed = false;
  std::string fault;
  const auto start = [&](size_t at) {
    try {
      machines[at] = links[at]->start([&] { return has_failed || should_stop(); }).value();
    } catch (const WorkerLost& loss) {
      if (!has_failed.exchange(true)) fault = loss.what();
    }
  };
  std::vector<std::future<void>> starts(links.size());
  for (size_t at = 0; at < links.size(); ++at) starts[at] = std::async(std::launch::async, start, at);
  for (const std::future<void>& each : starts) each.wait();
  if (has_failed) throw InputError(fault);
  for (std::future<void>& each : starts) each.get();
  return machines;
}

}  // namespace runnel
