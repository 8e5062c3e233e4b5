#include "sessions/log/records.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/graph/labels.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/support/error.h"
#include "engine/support/front_end.h"
#include "engine/support/json.h"
#include "engine/support/text.h"
#include "engine/tensor/serialize.h"
#include "sessions/log/checksum.h"
#include "sessions/log/stored_timeline.h"

namespace runnel {

void to_json(nlohmann::json& stored, const ConfidenceInterval& interval) {
  stored = {interval.low, interval.high};
}
void from_json(const nlohmann::json& stored, ConfidenceInterval& interval) {
  interval = {stored.at(0), stored.at(1)};
}

// A field that a log lacks has its default, so that a record can gain fields.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Probe, elapsed_s, gflops, memory_gb_s, cache_gb_s, trial)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Round, task, elapsed_s, refit_s, propose_s, build_s,
                                                measure_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Retiming, task, elapsed_s, latency_ms, interval_ms, disturbed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Descent, task, elapsed_s, sketch, names, paths, steps)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RangeSplit::Part, trial, from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RangeSplit, task, elapsed_s, whole, parts, by_size_ms,
                                                whole_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Steering, task, elapsed_s, pinned, left_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Notice, elapsed_s, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelChange, elapsed_s, networks, refitted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PeerRace, peer, provider, latency_ms, peer_ms, lowest_speedup,
                                                highest_speedup, max_error, numbers, sizes, interval_ms,
                                                peer_interval_ms, tolerance, rms_error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Comparison, elapsed_s, trials, race, timeline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Confirmation, elapsed_s, began_ms, ended_ms, changes,
                                                began_interval_ms, ended_interval_ms, timeline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KernelCall, task, inputs, nodes, module, shape)

namespace {

using Json = nlohmann::json;

/// A task's expression nests once for each of its terms.
constexpr int kMaxDepth = 2048;

Json stored_form(const Trial& trial) {
  Json json{{"kind", "trial"},
            {"id", trial.id},
            {"task", trial.task},
            {"sketch", trial.sketch},
            {"knobs", trial.knobs},
            {"origin", trial.origin},
            {"status", status_name(trial.result.status)},
            {"elapsed_s", trial.elapsed_s},
            {"predicted_ms", trial.predicted_ms}};
  if (const std::optional<double> latency = trial.result.latency_ms()) {
    json.update({{"latency_ms", *latency}, {"samples_ms", trial.result.samples_ms}});
  }
  if (!trial.result.by_size_ms.empty()) json["by_size_ms"] = trial.result.by_size_ms;
  if (trial.result.is_disturbed) json["disturbed"] = true;
  if (trial.build_ms) json["build_ms"] = *trial.build_ms;
  if (!trial.sketch_key.empty()) json["sketch_key"] = trial.sketch_key;
  if (!trial.result.message.empty()) json["message"] = trial.result.message;
  return json;
}

Json stored_form(const Race& race) {
  Json json{{"kind", "race"},
            {"task", race.task},
            {"elapsed_s", race.elapsed_s},
            {"entries", Json::array()},
            {"final", race.final}};
  if (race.winner) json["winner"] = *race.winner;
  if (race.disturbed) json["disturbed"] = true;
  if (race.lost_cores) json["lost_cores"] = true;
  for (const Race::Entry& entry : race.entries) {
    Json& stored =
        json["entries"].emplace_back(Json{{"trial", entry.trial}, {"latency_ms", entry.latency_ms}});
    if (entry.interval_ms) stored["interval_ms"] = *entry.interval_ms;
  }
  return json;
}

Json with_kind(Json json, const char* kind) {
  json["kind"] = kind;
  return json;
}

Json stored_form(const SampledProfile& profile) { return with_kind(profile_to_json(profile), "profile"); }
Json stored_form(const Probe& probe) { return with_kind(probe, "probe"); }
Json stored_form(const Round& round) { return with_kind(round, "round"); }
Json stored_form(const Retiming& pass) { return with_kind(pass, "retiming"); }
Json stored_form(const Descent& descent) { return with_kind(descent, "descent"); }
Json stored_form(const RangeSplit& split) { return with_kind(split, "split"); }
Json stored_form(const Steering& steering) { return with_kind(steering, "steering"); }
Json stored_form(const Notice& notice) { return with_kind(notice, "notice"); }
Json stored_form(const ModelChange& change) { return with_kind(change, "model"); }
Json stored_form(const Comparison& comparison) { return with_kind(comparison, "comparison"); }
Json stored_form(const Confirmation& confirmation) { return with_kind(confirmation, "confirmation"); }

Json stored_form(const RunStart& run) {
  return {{"kind", "run"}, {"elapsed_s", run.elapsed_s}, {"settings", *run.settings}};
}

Json stored_form(const StoredSketch& sketch) {
  return {{"kind", "sketch"},
          {"task", sketch.task},
          {"elapsed_s", sketch.elapsed_s},
          {"key", sketch.key},
          {"sketch", *sketch.form}};
}

Json stored_form(const std::vector<Task>& tasks) {
  Json list = Json::array();
  for (const Task& task : tasks) {
    list.push_back({{"name", task.name},
                    {"label", task.label},
                    {"key", task.key},
                    {"count", task.count},
                    {"flops", task.flops},
                    {"cold_constants", task.cold_constants},
                    {"computation", computation_to_json(task.computation)}});
    if (task.has_range()) list.back()["timed_sizes"] = task.timed_sizes;
  }
  return list;
}

Json with_choice(Json json, const std::shared_ptr<const Choice>& choice) {
  if (choice) json["choice"] = choice_to_json(*choice);
  return json;
}

std::shared_ptr<const Choice> choice_in(const Json& json) {
  return json.contains("choice") ? std::make_shared<const Choice>(choice_from_json(json["choice"])) : nullptr;
}

Json stored_form(const Renewal& renewal) {
  return with_choice({{"kind", "renewal"},
                      {"elapsed_s", renewal.elapsed_s},
                      {"tasks", stored_form(renewal.tasks)},
                      {"calls", renewal.calls}},
                     renewal.choice);
}

StoredSketch read_sketch(const Json& json) {
  if (json.at("key") != stored_sketch_key(json.at("sketch")))
    throw InputError("a sketch's steps do not match its key");
  return {json.at("task"), json.at("elapsed_s"), json.at("key"),
          std::make_shared<const Json>(json.at("sketch"))};
}

Trial read_trial(const Json& json) {
  if (json.at("id") < 1 || json.at("id") >= INT_MAX) throw InputError("a trial's number is out of range");
  const std::optional<TrialStatus> status = status_named(json.at("status"));
  if (!status) throw InputError("unknown status " + json.at("status").dump());
  Measurement result{*status, json.value("message", "")};
  if (status == TrialStatus::Ok) {
    json.at("samples_ms").get_to(result.samples_ms);
    result.by_size_ms = json.value("by_size_ms", std::vector<double>{});
    result.is_disturbed = json.value("disturbed", false);
    if (!(result.latency_ms().value_or(0) > 0)) throw InputError("a measured trial has no positive latency");
  }
  return {json.at("id"),
          json.at("task"),
          json.at("sketch"),
          json.at("knobs"),
          json.at("origin"),
          json.at("elapsed_s"),
          json.at("predicted_ms"),
          result,
          json.contains("build_ms") ? std::optional<double>(json.at("build_ms")) : std::nullopt,
          json.value("sketch_key", "")};
}

Race read_race(const Json& json) {
  Race race{json.at("task"),
            json.at("elapsed_s"),
            {},
            {},
            json.value("final", false),
            json.value("disturbed", false),
            json.value("lost_cores", false)};
  if (json.contains("winner")) race.winner = json.at("winner");
  for (const Json& stored : json.at("entries")) {
    Race::Entry& entry = race.entries.emplace_back(Race::Entry{stored.at("trial"), stored.at("latency_ms")});
    if (!(entry.latency_ms > 0)) throw InputError("a race's entry has no positive latency");
    if (stored.contains("interval_ms")) entry.interval_ms = stored["interval_ms"].get<ConfidenceInterval>();
  }
  return race;
}

/// One size is a number, and anything else the text of its flag.
Json stored_form(const DimensionBindings& dimensions) {
  Json stored = Json::object();
  for (const auto& [name, dimension] : dimensions)
    stored[name] = dimension.is_fixed() ? Json(dimension.range.low) : Json(to_string(dimension));
  return stored;
}

DimensionBindings read_dimensions(const Json& stored) {
  DimensionBindings dimensions;
  for (const auto& [name, value] : stored.get<std::map<std::string, Json>>())
    dimensions[name] =
        value.is_string() ? parse_dimension(value.get<std::string>(), "a dimension") : value.get<int64_t>();
  return dimensions;
}

std::vector<SizeValues> read_timed_sizes(const Json& task, const NamedSizes& sizes) {
  std::vector<SizeValues> points = task.value("timed_sizes", std::vector<SizeValues>{{}});
  const auto fits = [&](const SizeValues& point) {
    return std::ranges::equal(point, sizes, [](const auto& value, const auto& size) {
      return value.first == size.first && value.second >= size.second.low && value.second <= size.second.high;
    });
  };
  if (points.empty() || !std::ranges::all_of(points, fits))
    throw InputError("a task's timed sizes do not fit its range");
  return points;
}

std::vector<Task> read_tasks(const Json& stored) {
  std::vector<Task> tasks;
  for (const Json& task : stored) {
    const Computation computation = computation_from_json(task.at("computation"));
    tasks.push_back({task.at("name"), computation_key(computation), computation, task.at("count"),
                     task.at("flops"), task.at("cold_constants"), printable(task.value("label", "")),
                     read_timed_sizes(task, computation.sizes())});
    if (tasks.back().label.empty()) tasks.back().label = tasks.back().name;
    if (tasks.back().count < 1) throw InputError("a task's count is below 1");
  }
  return tasks;
}

// Another format may have another kind of checksum.
SessionHeader header_from(const Json& json, std::string_view line) {
  if (json.at("kind") != "session") throw InputError("it does not start with a session line");
  if (json.at("format") != kLogFormat) {
    throw InputError(
        fmt::format("it has format {}, and this release reads format {}; a newer Runnel may open it",
                    json.at("format").dump(), kLogFormat));
  }
  check_seal(line, json);
  SessionHeader header{{json.at("workload"), read_dimensions(json.at("dimensions"))},
                       json.at("target"),
                       {},
                       json.value("predict_only", false),
                       json.value("workload_path", "")};
  header.workload.precision = precision_named(json.value("precision", name_of(Precision::Full)));
  header.workload.choice = choice_in(json);
  header.typical_sizes = json.value("typical_sizes", std::vector<SizeValues>{});
  header.workload.typical = json.value("typical", TypicalSizes{});
  if (std::ranges::any_of(header.workload.typical, [](const auto& entry) { return entry.second.empty(); }))
    throw InputError("a list of typical sizes is empty");
  header.tasks = read_tasks(json.at("tasks"));
  distinguish_labels(header.tasks);
  if (json.contains("workers")) json.at("workers").get_to(header.workers);
  if (header.tasks.empty()) throw InputError("the session has no task");
  if (json.contains("calls")) json.at("calls").get_to(header.calls);
  check_calls(header.calls, header.tasks.size());
  return header;
}

template <class Read>
auto parse_with(std::string_view line, Read read) {
  try {
    return read(parse_json(line, kMaxDepth));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw InputError(std::string(message.substr(message.find("] ") + 2)));
  }
}

}  // namespace

std::optional<size_t> SessionHeader::task_with(const std::string& key) const {
  const auto found = std::ranges::find(tasks, key, &Task::key);
  if (found == tasks.end()) return {};
  return found - tasks.begin();
}

bool SessionHeader::kernels_take_turns() const {
  int kernels = 0;
  for (const Task& task : tasks) kernels += std::min(task.count, 2);
  return kernels > 1;
}

void check_calls(const std::vector<KernelCall>& calls, size_t tasks) {
  for (size_t position = 0; position < calls.size(); ++position) {
    const KernelCall& call = calls[position];
    if (call.task >= tasks ||
        std::ranges::any_of(call.inputs, [&](size_t input) { return input >= position; })) {
      throw InputError(
          fmt::format("call {} names an unknown task, or an input that is no earlier call", position));
    }
  }
}

Workload workload_of(const SessionHeader& header) {
  Workload workload = header.workload;
  if (header.workload_path.empty()) return workload;
  // A session that moved together with its model finds it where it was named.
  std::error_code error;
  if (std::filesystem::exists(header.workload_path, error)) workload.text = header.workload_path;
  if (std::filesystem::exists(workload.text, error)) return workload;
  throw InputError(
      "the session's model, '" + header.workload_path + "', is gone; " +
      worded({.command_line = "name its new place with --workload", .window = "put it back there"}));
}

std::string to_line(const SessionHeader& header) {
  return sealed_line(with_choice({{"kind", "session"},
                                  {"format", kLogFormat},
                                  {"workload", header.workload.text},
                                  {"workload_path", header.workload_path},
                                  {"dimensions", stored_form(header.workload.dimensions)},
                                  {"typical", header.workload.typical},
                                  {"typical_sizes", header.typical_sizes},
                                  {"precision", name_of(header.workload.chosen_precision())},
                                  {"device", header.target.description()},
                                  {"target", header.target},
                                  {"predict_only", header.predict_only},
                                  {"calls", header.calls},
                                  {"workers", header.workers},
                                  {"tasks", stored_form(header.tasks)}},
                                 header.workload.choice));
}

std::string to_line(const Record& record) {
  return sealed_line(std::visit([](const auto& content) { return stored_form(content); }, record));
}

SessionHeader parse_header(std::string_view line) {
  return parse_with(line, [&](const Json& json) { return header_from(json, line); });
}

std::optional<Record> parse_record(std::string_view line) {
  return parse_with(line, [&](const Json& json) -> std::optional<Record> {
    check_seal(line, json);
    if (json.at("kind") == "trial") return read_trial(json);
    if (json.at("kind") == "sketch") return read_sketch(json);
    if (json.at("kind") == "renewal")
      return Renewal{json.at("elapsed_s"), read_tasks(json.at("tasks")), json.at("calls"), choice_in(json)};
    if (json.at("kind") == "run")
      return RunStart{json.at("elapsed_s"), std::make_shared<const Json>(json.at("settings"))};
    if (json.at("kind") == "steering") return json.get<Steering>();
    if (json.at("kind") == "race") return read_race(json);
    if (json.at("kind") == "profile") return profile_from_json(json);
    if (json.at("kind") == "probe") return json.get<Probe>();
    if (json.at("kind") == "round") return json.get<Round>();
    if (json.at("kind") == "retiming") return json.get<Retiming>();
    if (json.at("kind") == "descent") return json.get<Descent>();
    if (json.at("kind") == "split") return json.get<RangeSplit>();
    if (json.at("kind") == "notice") return json.get<Notice>();
    if (json.at("kind") == "model") return json.get<ModelChange>();
    if (json.at("kind") == "confirmation") return json.get<Confirmation>();
    if (json.at("kind") == "comparison") return json.get<Comparison>();
    return {};
  });
}

}  // namespace runnel
