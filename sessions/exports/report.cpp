#include <fmt/format.h>

#include <numeric>

#include "engine/loops/print.h"
#include "engine/support/parallel.h"
#include "sessions/analysis/accuracy.h"
#include "sessions/analysis/advice.h"
#include "sessions/analysis/model_graph.h"
#include "sessions/analysis/timing.h"
#include "sessions/analysis/wording.h"
#include "sessions/charts/accuracy_chart.h"
#include "sessions/charts/session_charts.h"
#include "sessions/exports/html.h"
#include "sessions/exports/tables.h"

namespace runnel {
namespace {

constexpr const char* kStyle = R"(:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 68em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: .2em .6em; text-align: right; border-bottom: 1px solid #8884; white-space: nowrap; }
th:first-child, td:first-child { text-align: left; white-space: normal; }
pre { background: #8881; padding: .8em; overflow-x: auto; }
pre.advice { white-space: pre-wrap; }
section { margin-top: 2.5em; })";

std::string paragraph(const std::string& text) {
  return text.empty() ? "" : "<p>" + escaped_html(text) + "</p>\n";
}

std::string task_row(const SessionState& state, size_t index) {
  const Task& task = state.tasks()[index];
  const TaskProgress& progress = state.progress(index);
  const std::optional<RooflinePoint> point =
      roofline_point(state, index, work_of(task, state.header().target));
  const std::optional<Timing> before = default_timing(state, index);
  const std::optional<Timing> after = best_timing(state, index);
  return fmt::format(
      R"(<tr><td><a href="#task{}">{}</a></td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>)"
      "\n",
      index, escaped_html(task.label), task.count, progress.trials.size(), timing_text(before),
      timing_text(after), gain_text(before, after), roofline_text(point));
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
      fmt::format("<section id=\"task{}\"><h3>{}</h3>\n", index, escaped_html(task.label)) +
      paragraph("The task " + task.name + layers + (count > kMaxNamed ? " and others." : ".")) +
      figure_html(convergence_chart(state, index, std::nullopt, {}));
  if (const std::optional<size_t> best = state.progress(index).best) {
    const Subject subject = subject_of(state, state.trials()[*best], predictor);
    if (!subject.why_adapted.empty())
      html += paragraph("Its best schedule is adapted: " + subject.why_adapted + ".");
    html += fmt::format(
        "<pre class=\"advice\">{}</pre>\n<details><summary>The best schedule's loop nest: "
        "{}</summary><pre>{}</pre></details>\n",
        escaped_html(advice_text(advise(subject, evidence_for(state, *best)))),
        escaped_html(schedule_text(subject.named())), escaped_html(to_string(subject.nest())));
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
  std::string html = fmt::format("{2}{0}</title>\n<style>\n{1}\n</style>\n<h1>{0}</h1>\n",
                                 escaped_html(header.workload.text), kStyle + figure_style(), kStart);
  html += paragraph("On " + header.target.description() + ": " + summary_text(state) + ".") +
          paragraph(accuracy_text(header)) + paragraph(warnings_text(state)) +
          paragraph(confirmation_text(state)) + paragraph(comparison_text(state));
  html += figure_html(total_chart(state));
  if (const Choice* choice = header.workload.choice.get())
    html += figure_html(accuracy_chart(*choice, choice->tolerance));
  html +=
      "<h2>Tasks, the slowest first</h2>\n<table><tr><th>Task</th><th>Count</th><th>Trials</th>"
      "<th>Default</th><th>Best</th><th>Speed-up</th><th>Of roofline</th></tr>\n";
  for (const size_t index : order) html += task_row(state, index);
  html += "</table>\n" + paragraph("Predictions are by " + predictor->name + ".");
  write_file(destination, std::accumulate(sections.begin(), sections.end(), html) + "</html>\n");
}

}  // namespace runnel
