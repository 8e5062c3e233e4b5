#pragma once

#include <algorithm>
#include <nlohmann/json_fwd.hpp>
#include <variant>

#include "engine/deploy/timeline.h"
#include "engine/io/workload.h"
#include "engine/measure/measurement.h"
#include "engine/search/descent.h"
#include "engine/support/statistics.h"
#include "sessions/log/sampled_profile.h"

/// What a session's log holds; docs/formats.md gives the stored form. `elapsed_s` always counts the
/// seconds of tuning in the whole session, over all its runs and without pauses.
namespace runnel {

constexpr int kLogFormat = 1;

/// One call of a kernel in a run of the workload.
struct KernelCall {
  size_t task;
  std::vector<size_t> inputs;        ///< The earlier calls whose results it reads.
  std::vector<std::string> nodes{};  ///< As in its `Caption`. A log need not have these three.
  std::string module{};
  Shape shape{};  ///< Of its result, as the model sees it.
};

/// The first line. It holds the tasks themselves, so a session opens without its model.
struct SessionHeader {
  Workload workload;
  Target target;
  std::vector<Task> tasks;
  bool predict_only = false;        ///< Nothing is run, and every figure is a prediction.
  std::string workload_path{};      ///< Absolute; empty for an operator.
  std::vector<KernelCall> calls{};  ///< In running order. A log need not have them.
  /// The commands of the first run. They are only ever shown or offered: a file must not start a program.
  std::vector<std::string> workers{};
  std::vector<SizeValues>
      typical_sizes{};  ///< Of a workload with ranges. Each task is timed at its own part of these.

  bool holds(const std::vector<Task>& others) const {
    return std::ranges::equal(tasks, others, {}, &Task::key, &Task::key);
  }
  /// The position of the task that has this key.
  std::optional<size_t> task_with(const std::string& key) const;
  /// Whether a kernel finds the caches as another kernel left them.
  bool kernels_take_turns() const;
};

/// Throws `InputError` unless each call names one of so many tasks, and only earlier calls.
void check_calls(const std::vector<KernelCall>& calls, size_t tasks);

/// The session's workload, with the path at which its file is found now. Throws `InputError` if that is gone.
Workload workload_of(const SessionHeader& header);

constexpr const char* kManualOrigin = "manual";
/// Of a trial that was proposed for one size of a range.
constexpr const char* kPartOrigin = "part";
/// Of a winner of other rules or other kernels, fitted to today's.
constexpr const char* kCarriedOrigin = "carried";

/// A sketch as data. It comes once, before the first of a task's trials that has it.
struct StoredSketch {
  std::string task;
  double elapsed_s = 0;
  std::string key;  ///< Its `sketch_key`.
  /// For `sketch_from_json`. Only a sketch that today's rules do not make is ever read.
  std::shared_ptr<const nlohmann::json> form;
};

struct Trial {
  int id = 0;  ///< Counts from 1.
  std::string task;
  std::string sketch;
  std::map<std::string, int64_t> knobs;
  std::string origin;
  double elapsed_s = 0;
  double predicted_ms = 0;
  Measurement result;
  std::optional<double> build_ms{};
  std::string sketch_key{};  ///< Empty in a log that stores no sketches.

  /// The measured latency, or for a trial that was only predicted, that.
  std::optional<double> figure_ms() const {
    return result.status == TrialStatus::Predicted ? predicted_ms : result.latency_ms();
  }
};

/// Finalists timed again, in turn. The winner becomes the task's best, with this fresh figure.
struct Race {
  struct Entry {
    int trial;
    double latency_ms;
    std::optional<ConfidenceInterval> interval_ms{};
  };
  std::string task;
  double elapsed_s = 0;
  std::vector<Entry> entries;
  std::optional<int> winner{};  ///< Otherwise the fastest wins.
  bool final = false;           ///< It closes a run.
  bool disturbed = false;  ///< It met a busy machine, so its winner stands even against the default's figure.
  bool lost_cores = false;  ///< As `Measurement::is_disturbed`. Its figures then say nothing of the drift.
};

/// A task's range, cut where another schedule is faster than the task's best. It holds as long as `whole` is
/// that.
struct RangeSplit {
  struct Part {
    int trial = 0;
    int64_t from = 0;  ///< Along `scale_of`. The first part starts at 0, and each ends where the next starts.
  };

  std::string task;
  double elapsed_s = 0;
  int whole = 0;
  std::vector<Part> parts{};
  std::vector<double> by_size_ms{};  ///< At each timed size, of the part that serves it.
  std::vector<double> whole_ms{};    ///< Those of `whole`, in the same race.
};

/// The device's limits, as measured at one moment; see `DeviceLimits`.
struct Probe {
  double elapsed_s = 0;
  double gflops = 0;
  double memory_gb_s = 0;
  std::array<double, 3> cache_gb_s{};
  int trial = 0;  ///< If it was no probe that reached these rates, but this trial's kernel.

  static Probe of(double elapsed_s, const DeviceLimits& limits, int trial = 0) {
    return {elapsed_s, limits.gflops, limits.memory_gb_s, limits.cache_gb_s, trial};
  }
  DeviceLimits limits() const { return {gflops, cache_gb_s, memory_gb_s}; }
};

/// The end of one batch of trials, and the seconds that its parts took.
struct Round {
  std::string task;
  double elapsed_s = 0;
  double refit_s = 0;
  double propose_s = 0;
  double build_s = 0;
  double measure_s = 0;
};

/// A task's trials timed once more, one right after another, as data for a cost model. It changes no best.
struct Retiming {
  std::string task;
  double elapsed_s = 0;
  std::map<int, double> latency_ms{};                  ///< By trial.
  std::map<int, std::array<double, 2>> interval_ms{};  ///< The ends of each. A log need not have them.
  bool disturbed = false;                              ///< As `Measurement::is_disturbed`.
};

/// Some paths of the gradient descent through one sketch, for the round that follows.
struct Descent {
  std::string task;
  double elapsed_s = 0;
  std::string sketch;
  std::vector<std::string> names;  ///< Of the knobs, in the order of a point's values.
  std::vector<DescentPath> paths;
  std::vector<int> steps{};  ///< The number of each point of a path. Without them, a path has every fourth.
  /// Otherwise only a run's observer gets it, and a state keeps it until the sketch's next descent.
  bool is_logged = true;
};

/// Something that the user should hear of, such as a lost worker.
struct Notice {
  double elapsed_s = 0;
  std::string text;
};

/// Says what the session's cost model is from now on; session_model.h has its files.
struct ModelChange {
  double elapsed_s = 0;
  std::string networks = "shipped";  ///< Those that correct the prior: "shipped", "own" or "none".
  bool refitted = false;
};

/// The whole workload beside ONNX Runtime, with the best schedules of that moment.
struct Comparison {
  double elapsed_s = 0;
  size_t trials = 0;  ///< How many the session had.
  PeerRace race{};
  Timeline timeline{};  ///< It is empty for a mean over several sizes.
};

/// The finalists of a run, timed inside the whole model.
struct Confirmation {
  double elapsed_s = 0;
  double began_ms = 0;  ///< The model with the schedules that the run began with.
  double ended_ms = 0;  ///< With those that it keeps.
  std::vector<int>
      changes{};  ///< Trials that do better there than their tasks' bests, and take their places.
  ConfidenceInterval began_interval_ms{}, ended_interval_ms{};  ///< They are 0 if unknown.
  Timeline timeline{};                                          ///< With the schedules that it keeps.
};

/// The model's kernels from now on. Tasks keep their positions, and one that no call names is superseded.
struct Renewal {
  double elapsed_s = 0;
  std::vector<Task> tasks;  ///< Those that the session did not have. They follow the others.
  std::vector<KernelCall> calls;
  std::shared_ptr<const Choice> choice{};  ///< If it is set, it takes the place of the workload's.
};

/// A search begins.
struct RunStart {
  double elapsed_s = 0;
  /// Those that are not the defaults, by their flags. A worker's command is never among them.
  std::shared_ptr<const nlohmann::json> settings;
};

/// What the user has decided for a task from now on.
struct Steering {
  std::string task;
  double elapsed_s = 0;
  int pinned = 0;  ///< The trial that is its best whatever the timings say, or 0.
  bool left_out = false;
};

using Record =
    std::variant<RunStart, Steering, Trial, Race, Round, Probe, Retiming, Descent, Notice, ModelChange,
                 Comparison, RangeSplit, Confirmation, StoredSketch, Renewal, SampledProfile>;

/// One line of JSON with its checksum, without its newline.
std::string to_line(const SessionHeader& header);
std::string to_line(const Record& record);

// Both throw `InputError`. A record of a kind that this release does not know gives nothing.
SessionHeader parse_header(std::string_view line);
std::optional<Record> parse_record(std::string_view line);

}  // namespace runnel
