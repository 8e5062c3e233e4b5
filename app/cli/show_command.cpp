#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/search_output.h"
#include "engine/backend/backend.h"
#include "engine/loops/print.h"
#include "sessions/analysis/advice.h"
#include "sessions/analysis/inspection.h"
#include "sessions/analysis/prediction_tree.h"
#include "sessions/analysis/wording.h"

namespace runnel::cli {
namespace {

/// A row and all below it are listed once each, and name their children by position.
size_t add_terms(const PredictionTree& tree, const TermFigures& figures, size_t row,
                 std::map<size_t, size_t>& positions, Json& terms) {
  constexpr std::array kUnitNames{"count", "bytes", "cycles", "ms", "share", "ratio"};
  const auto [known, is_new] = positions.try_emplace(row, terms.size());
  const size_t position = known->second;
  if (!is_new) return position;
  const TermRow& own = tree[row];
  Json entry{{"name", tree.name_of(row)}, {"children", Json::array()}};
  if (own.kind != TermRow::Kind::Group)
    entry.update(
        {{"value", figures.values[row]}, {"unit", kUnitNames.at(static_cast<size_t>(own.term.unit))}});
  if (own.kind == TermRow::Kind::Formula) entry["formula"] = formula_text(tree, row);
  if (figures.weights[row]) entry[own.is_time() ? "share" : "sensitivity"] = *figures.weights[row];
  terms.push_back(nullptr);
  for (const size_t child : own.children)
    entry["children"].push_back(add_terms(tree, figures, child, positions, terms));
  terms[position] = std::move(entry);
  return position;
}

std::string describe_features(const Subject& subject, Json& task) {
  const PredictionTree tree(subject);
  const TermFigures figures = tree.figures(subject);
  std::map<size_t, size_t> positions;
  add_terms(tree, figures, tree.roots().front(), positions, task["prediction"] = Json::array());
  std::string text = "\n" + tree_text(tree, figures);
  std::string group;
  auto row = tree.quantities().begin();
  for (const Quantity& quantity : quantities_of(subject)) {
    const std::string formula = formula_text(tree, *row++);
    task["features"].push_back({{"group", quantity.group},
                                {"name", quantity.name},
                                {"value", quantity.value},
                                {"formula", formula}});
    if (std::exchange(group, quantity.group) != quantity.group) text += fmt::format("\n{}:\n", group);
    text += fmt::format("  {:<22} {:>12.6g} = {}\n", quantity.name, quantity.value, formula);
  }
  task["definitions"] = definitions_text(tree);
  return text + "\nwhere\n" + task["definitions"].get<std::string>();
}

Json advice_json(const Advice& advice) {
  Json json{{"verdict", advice.verdict},
            {"at_limit", advice.is_at_limit},
            {"worth_tuning", advice.is_worth_tuning},
            {"findings", Json::array()}};
  for (const Finding& part : advice.split) json["time_shares"][part.cause] = part.share;
  for (const Finding& finding : advice.findings) {
    Json& entry = json["findings"].emplace_back(
        Json{{"cause", finding.cause}, {"share", finding.share}, {"text", finding.text}});
    if (const std::optional<Remedy>& remedy = finding.remedy) {
      entry["remedy"] = {{"knob", remedy->knob},
                         {"text", remedy->text},
                         {"knobs", remedy->schedule.knobs},
                         {"predicted_gain", remedy->gain},
                         {"predicted_relief", remedy->relief}};
    }
  }
  if (const std::optional<GpuLaunch>& launch = advice.launch) {
    json["launch"] = {{"blocks", launch->grid.count()},
                      {"threads", launch->block.count()},
                      {"occupancy", launch->occupancy},
                      {"limiter", launch->limiter},
                      {"waves", launch->waves},
                      {"sectors", launch->sectors},
                      {"bank_passes", launch->bank_passes}};
  }
  return json;
}

/// Adds what the flags ask for to `task`, and gives the same as text.
std::string describe(const Options& options, const Subject& subject, const Evidence& evidence, Json& task) {
  std::string text = to_string(subject.space->computation()) + "\n";
  for (size_t k = 0; k < subject.knobs().size(); ++k) {
    const Knob& knob = subject.knobs()[k];
    text += fmt::format("  {:<12} {:>6}  {}\n", knob.name, subject.schedule.knobs[k], knob.meaning);
  }
  task["predicted_ms"] = subject.predicted_ms();
  text += fmt::format("It is predicted at {} by {}.\n", time_text(subject.predicted_ms()),
                      subject.predictor->name);
  if (!subject.sizes.empty() && (options.advice || options.features))
    text += fmt::format("The formulas below are evaluated at {}.\n", sizes_text(subject.sizes));
  if (options.advice) {
    const Advice advice = advise(subject, evidence);
    task["advice"] = advice_json(advice);
    text += "\n" + advice_text(advice);
  }
  const auto add = [&](const char* field, const std::string& listing) {
    task[field] = listing;
    text += "\n" + listing;
  };
  if (options.loops) {
    add("loops", to_string(subject.nest()));
    task["symbolic_loops"] = to_string(subject.sketch_space().nest());
  }
  if (options.passes) {
    const std::vector<PassResult> passes = trace_passes(subject);
    for (const PassResult& pass : passes)
      task["passes"].push_back({{"name", pass.name}, {"summary", pass.summary}, {"loops", pass.loops}});
    text += "\n" + passes_text(passes);
  }
  if (options.features) text += describe_features(subject, task);
  if (options.source) add("source", source_of(subject.nest(), subject.target));
  return text;
}

void print_history(const SessionState& state) {
  std::vector<std::vector<std::string>> rows{
      {"s", state.header().predict_only ? "predicted sum of the kernels" : "sum of the kernels"}};
  for (const auto& [seconds, ms] : state.total_history())
    rows.push_back({figure_text(seconds), time_text(ms)});
  fmt::print("\n");
  print_table(rows);
}

}  // namespace

int show_command(const Options& options) {
  const SessionState state = open_session(options.session);
  const std::vector<size_t> tasks =
      options.task.empty() ? all_tasks(state) : std::vector{state.task_named(options.task)};
  Json json = summary_json(state, tasks);
  if (!options.json) print_summary(state, tasks);
  if (options.history) {
    json["history"] = state.total_history();
    json["model_history"] = Json::array();
    for (const ModelTiming& whole : state.model_timings())
      json["model_history"].push_back({whole.elapsed_s, whole.timing.ms});
  }
  if (options.history && !options.json) print_history(state);
  const bool detailed = options.loops || options.passes || options.features || options.source ||
                        options.advice || !options.task.empty();
  const auto predictor =
      detailed ? std::make_shared<const SessionModel>(read_session_model(options.session, state.model()))
               : nullptr;
  for (size_t t = 0; detailed && t < tasks.size(); ++t) {
    const Trial* best = state.best_trial(tasks[t]);
    if (best == nullptr) continue;
    const Subject subject = subject_of(state, *best, predictor);
    Json& entry = json["tasks"][t];
    std::string text =
        describe(options, subject, evidence_for(state, state.progress(tasks[t]).best.value()), entry);
    if (!subject.why_adapted.empty()) {
      entry.update({{"fate", "adapted"}, {"why_adapted", subject.why_adapted}});
      text.insert(0, fmt::format("This is the sketch {}: {}.\n", subject.sketch().name, subject.why_adapted));
    }
    if (!options.json)
      fmt::print("\n== {} ({}): trial {}, sketch {}\n{}", best->task, state.tasks()[tasks[t]].label, best->id,
                 best->sketch, text);
    if (options.advice || !options.task.empty()) report_search(state, tasks[t], subject, entry, options.json);
  }
  if (options.json) print_json(json);
  return 0;
}

}  // namespace runnel::cli
