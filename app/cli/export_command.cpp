#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log.h"

namespace runnel::cli {
namespace {

Json export_model(const Options& options, const SessionState& session) {
  const SessionHeader& header = session.header();
  Workload workload = options.workload.empty()
                          ? workload_of(header)
                          : Workload{options.workload, {}, header.workload.graph_revision};
  for (const auto& [name, size] : parse_dimensions(options.dimensions)) workload.dimensions[name] = size;
  GivenInputs given = read_given_inputs(options.inputs);
  const Partition partition = load_workload(workload, header.target, given);
  const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, header.target, &session);
  report_defaults(partition.tasks, schedules, options.strict);
  export_library(partition, schedules, header.target, options.name, options.output);
  Json json = schedules_json(partition.tasks, schedules);
  json["seeded_constants"] = partition.graph.seeded_constants();
  const std::string warning = seeded_weights_warning(partition.graph);
  if (!warning.empty()) fmt::print(options.json ? stderr : stdout, "{}\n", warning);
  if (!options.json) {
    fmt::print("Wrote {} for {}\n{}\n", options.output, header.target.description(),
               kernel_counts_text(json));
  }
  return json;
}

}  // namespace

int export_command(const Options& options) {
  const bool is_library = options.format == "library";
  if (!options.task.empty() && (is_library || options.format == "jsonl")) {
    throw InputError("--task goes with the formats csv and t4");
  }
  Json json{{"format", options.format}, {"output", options.output}};
  const bool copies_log = options.format == "jsonl";
  const SessionState session =
      copies_log ? export_jsonl(options.session, options.output) : read_session(options.session);
  report_damage(session);
  if (is_library) json.update(export_model(options, session));

  if (options.format == "csv") export_csv(options.session, session, options.output, options.task);
  if (options.format == "t4")
    json["files"] = export_t4(options.session, session, options.output, options.task);
  if (options.json) print_json(json);
  return 0;
}

}  // namespace runnel::cli
