#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "app/cli/commands.h"
#include "engine/support/error.h"
#include "engine/support/front_end.h"

namespace runnel::cli {
namespace {

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("Runnel finds fast loop schedules for neural networks by gradient descent.", "runnel");
  app.set_version_flag("--version", "runnel " RUNNEL_VERSION);
  app.add_flag("--json", options.json, "Prints one JSON object");
  // The build makes the manual page and the completion with this.
  std::string description;
  app.add_option("--describe", description)->check(CLI::IsMember({"man", "bash"}))->group("");
  app.add_flag_callback("--for-window", [] { speak_for(FrontEnd::Window); })->group("");
  app.require_subcommand(0, 1);
  const Actions actions = declare_commands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadInput;
  }
  if (!description.empty()) {
    fmt::print("{}", description == "man" ? manual_page(app) : bash_completion(app));
    return 0;
  }
  for (const auto& [chosen, action] : actions) {
    if (chosen->parsed()) return action(options);
  }
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

int report(const std::exception& error, int status) {
  std::fprintf(stderr, "runnel: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace runnel::cli

int main(int argc, char** argv) {
  // A file that hits its size limit should give an error like a full disk's.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = runnel::cli::dispatch(argc, argv);
    if (std::fflush(stdout) != 0) runnel::throw_errno("cannot write to standard output");
    return status;
  } catch (const runnel::Interrupted&) {
    return runnel::cli::kExitInterrupted;
  } catch (const runnel::InputError& error) {
    return runnel::cli::report(error, runnel::cli::kExitBadInput);
  } catch (const std::exception& error) {
    return runnel::cli::report(error, runnel::cli::kExitFailure);
  }
}
