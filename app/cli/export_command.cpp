#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/deploy/export_library.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log.h"

namespace runnel::cli {
namespace {

Json export_model(const Options& options, const SessionState& session) {
  const LibraryReport report = export_session_library(
      session, {options.output, options.name, options.strict, options.inputs, options.workload,
                options.dimensions, options.chosen_workload().precision, options.other_sessions});
  Workload workload = options.chosen_workload();
  GivenInputs none;
  workload.follow(session.header().workload, none);
  report_precision(workload, session.header().target, session.tasks());
  fmt::print(stderr, "{}", report.untuned);
  if (!report.warning.empty()) fmt::print(options.json ? stderr : stdout, "{}\n", report.warning);
  if (!options.json) {
    fmt::print("Wrote {} for {}\n{}\n{}\n", options.output, session.header().target.description(),
               needs_text(options.output), kernel_counts_text(report.kernels));
  }
  return report.kernels;
}

}  // namespace

int export_command(const Options& options) {
  const bool is_library = options.format == "library";
  if (!options.task.empty() && (is_library || options.format == "jsonl")) {
    throw InputError("--task goes with the formats csv, t4 and html");
  }
  if (!options.other_sessions.empty() && !is_library)
    throw InputError("--session goes with the format library");
  Json json{{"format", options.format}, {"output", options.output}};
  const bool copies_log = options.format == "jsonl";
  const SessionState session =
      copies_log ? export_jsonl(options.session, options.output) : read_session(options.session);
  report_damage(session);
  if (is_library) json.update(export_model(options, session));

  if (options.format == "csv") export_csv(options.session, session, options.output, options.task);
  if (options.format == "html") export_html(options.session, session, options.output, options.task);
  if (options.format == "t4")
    json["files"] = export_t4(options.session, session, options.output, options.task);
  if (options.json) print_json(json);
  return 0;
}

}  // namespace runnel::cli
