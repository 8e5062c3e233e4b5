#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "engine/loops/print.h"
#include "engine/support/parallel.h"
#include "sessions/analysis/advice.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/wording.h"
#include "sessions/exports/tables.h"

namespace runnel {
namespace {

using Points = std::vector<std::pair<double, double>>;

constexpr const char* kStyle = R"(:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 68em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .2em .6em; text-align: right; border-bottom: 1px solid #8884; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; white-space: normal; }
pre { background: #8881; padding: .8em; overflow-x: auto; }
pre.advice { white-space: pre-wrap; }
svg { width: 100%; max-width: 640px; font-size: 12px; fill: currentColor; }
section { margin-top: 2.5em; })";

std::string escaped(std::string_view text) {
  static const std::map<char, const char*> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}};
  std::string html;
  for (const char letter : printable(text))
    html += entities.contains(letter) ? entities.at(letter) : std::string(1, letter);
  return html;
}

std::string paragraph(const std::string& text) {
  return text.empty() ? "" : "<p>" + escaped(text) + "</p>\n";
}

/// Round numbers from 0 to `end`.
std::vector<double> ticks_to(double end) {
  const double unit = std::pow(10, std::floor(std::log10(end / 2)));
  const double step = unit * (end > 12 * unit ? 5 : end > 5 * unit ? 2 : 1);
  std::vector<double> ticks;
  for (int count = 0; count * step <= end; ++count) ticks.push_back(count * step);
  return ticks;
}

/// A falling line of steps, with perhaps a dot for each trial and a dashed level.
std::string chart(const Points& line, const Points& dots, double last_x, const std::string& across,
                  const std::string& up, std::optional<double> level = {},
                  const std::string& level_name = {}) {
  if (line.empty()) return {};
  constexpr double kLeft = 64, kRight = 624, kTop = 24, kBottom = 210;
  const double top =
      1.15 *
      std::clamp(std::max(std::ranges::max(line, {}, &Points::value_type::second).second, level.value_or(0)),
                 1e-9, 1e12);
  const double end = std::clamp(last_x, 1e-9, 1e12);
  const auto x = [&](double value) { return kLeft + (kRight - kLeft) * value / end; };
  const auto y = [&](double value) { return kBottom - (kBottom - kTop) * std::min(value / top, 1.0); };
  std::string svg = fmt::format(
      R"(<svg viewBox="0 0 640 250" role="img"><text x="4" y="12">{}</text><text x="344" y="246" text-anchor="middle">{}</text>)",
      up, across);
  for (const double tick : ticks_to(top)) {
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#8884"/><text x="{}" y="{:.1f}" text-anchor="end">{:g}</text>)",
        kLeft, y(tick), kRight, kLeft - 6, y(tick) + 4, tick);
  }
  for (const double tick : ticks_to(end))
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g}</text>)", x(tick), kBottom + 17,
                       tick);
  for (const auto& [at, value] : dots)
    svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2" fill="#3a8fd0"/>)", x(at), y(value));
  if (level) {
    svg += fmt::format(
        R"(<path d="M{} {:.1f}H{}" stroke="#2a9d7a" stroke-dasharray="5 4"/><text x="{}" y="{:.1f}" text-anchor="end">{}</text>)",
        kLeft, y(*level), kRight, kRight, y(*level) - 4, escaped(level_name));
  }
  svg += fmt::format(R"(<path fill="none" stroke="#d98a00" stroke-width="2" d="M{:.1f} {:.1f})",
                     x(line[0].first), y(line[0].second));
  for (const auto& [at, value] : line) svg += fmt::format("H{:.1f}V{:.1f}", x(at), y(value));
  return svg + fmt::format("H{}\"/></svg>\n", kRight);
}

std::string task_chart(const SessionState& state, size_t task) {
  constexpr size_t kMaxDots = 500;
  const TaskProgress& progress = state.progress(task);
  Points line, dots;
  for (const TaskProgress::Standing& standing : progress.standings)
    line.emplace_back(standing.trials, progress.restated_ms(standing));
  for (size_t row = 0; row < progress.trials.size(); row += 1 + progress.trials.size() / kMaxDots) {
    if (const std::optional<double> figure = state.trials()[progress.trials[row]].figure_ms())
      dots.emplace_back(row + 1, *figure);
  }
  return chart(line, dots, static_cast<double>(progress.trials.size()),
               "trials; the slowest lie along the top, and the line is the best",
               state.header().predict_only ? "predicted ms" : "ms");
}

std::string task_row(const SessionState& state, size_t index) {
  const Task& task = state.tasks()[index];
  const TaskProgress& progress = state.progress(index);
  const std::optional<RooflinePoint> point =
      roofline_point(state, index, work_of(task, state.header().target));
  return fmt::format(
      R"(<tr><td><a href="#task{}">{}</a></td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>)"
      "\n",
      index, escaped(task.label), task.count, progress.trials.size(), figure_text(progress.default_ms),
      figure_text(progress.best_ms), speed_up_text(progress.default_ms, progress.best_ms),
      roofline_text(point));
}

std::string task_section(const SessionState& state, size_t index,
                         const std::shared_ptr<const SessionModel>& predictor) {
  constexpr size_t kMaxNamed = 6;
  const Task& task = state.tasks()[index];
  std::string layers;
  size_t count = 0;
  for (const std::string& name : layers_of(state.header(), index)) {
    if (count++ < kMaxNamed) layers += (layers.empty() ? ", for " : ", ") + name;
  }
  std::string html =
      fmt::format("<section id=\"task{}\"><h3>{}</h3>\n", index, escaped(task.label)) +
      paragraph("The task " + task.name + layers + (count > kMaxNamed ? " and others." : ".")) +
      task_chart(state, index);
  const std::optional<size_t> best = state.progress(index).best;
  if (const std::optional<Subject> subject =
          best ? subject_of(state, state.trials()[*best], predictor) : std::nullopt) {
    html += fmt::format(
        "<pre class=\"advice\">{}</pre>\n<details><summary>The best schedule's loop nest: "
        "{}</summary><pre>{}</pre></details>\n",
        escaped(advice_text(advise(*subject, evidence_for(state, *best)))),
        escaped(schedule_text(subject->named())), escaped(to_string(subject->nest())));
  }
  return html + "</section>\n";
}

}  // namespace

void export_html(const std::filesystem::path& session, const SessionState& state,
                 const std::filesystem::path& destination, const std::string& task) {
  constexpr std::string_view kStart =
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\"><title>Runnel: ";
  check_export_file(session, destination, "an HTML report", {kStart});
  std::vector<size_t> order(state.tasks().size());
  std::iota(order.begin(), order.end(), 0);
  if (!task.empty()) order = {state.task_named(task)};
  std::ranges::stable_sort(order, std::greater{}, [&](size_t index) {
    return state.tasks()[index].count * state.progress(index).best_ms.value_or(0);
  });
  const auto predictor = std::make_shared<const SessionModel>(read_session_model(session, state.model()));
  std::vector<std::string> sections(order.size());
  for_each_on_all_cores(order.size(),
                        [&](size_t at) { sections[at] = task_section(state, order[at], predictor); });

  const SessionHeader& header = state.header();
  const std::string unit = header.predict_only ? "predicted ms" : "ms";
  const std::optional<Comparison>& peer = state.comparison();
  std::string html = fmt::format("{2}{0}</title>\n<style>\n{1}\n</style>\n<h1>{0}</h1>\n",
                                 escaped(header.workload.text), kStyle, kStart);
  html += paragraph("On " + header.target.description() + ": " + summary_text(state) + ".") +
          paragraph(confirmation_text(state)) + paragraph(comparison_text(state)) +
          paragraph(busy_machine_text(state));
  html += chart(state.total_history(), {}, state.elapsed_s(), "seconds of tuning", "all kernels, " + unit,
                peer ? std::optional(peer->race.peer_ms) : std::nullopt, peer ? peer->race.peer : "");
  html += fmt::format(
      "<h2>Tasks, the slowest first</h2>\n<table><tr><th>Task</th><th>Count</th><th>Trials</th><th>Default "
      "{0}</th><th>Best {0}</th>"
      "<th>Speed-up</th><th>Of roofline</th></tr>\n",
      unit);
  for (const size_t index : order) html += task_row(state, index);
  html += "</table>\n" + paragraph("Predictions are by " + predictor->name + ".");
  write_file(destination, std::accumulate(sections.begin(), sections.end(), html) + "</html>\n");
}

}  // namespace runnel
