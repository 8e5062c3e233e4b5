#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/cli/commands.h"
#include "engine/target/matrix_instructions.h"

namespace runnel::cli {
namespace {

bool is_listed(const CLI::App* command) { return !command->get_group().empty(); }

/// By the words that lead to each, such as "model train". The program itself is "".
using Commands = std::vector<std::pair<std::string, const CLI::App*>>;

Commands commands_of(const CLI::App& app) {
  Commands commands{{"", &app}};
  for (size_t at = 0; at < commands.size(); ++at) {
    const auto [words, parent] = commands[at];
    for (const CLI::App* child : parent->get_subcommands(is_listed)) {
      commands.emplace_back(words + (words.empty() ? "" : " ") + child->get_name(), child);
    }
  }
  return commands;
}

std::vector<const CLI::Option*> shown_options(const CLI::App& command) {
  return command.get_options([](const CLI::Option* option) { return !option->get_group().empty(); });
}

std::vector<std::string> spellings(const CLI::Option& option) {
  std::vector<std::string> names;
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  return names;
}

/// A check against a list shows in the type's name, as in TEXT:{a,b}.
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t start = type.find('{');
  if (start == std::string::npos) return {};
  std::string choices = type.substr(start + 1, type.find('}') - start - 1);
  std::ranges::replace(choices, ',', ' ');
  return choices;
}

std::string roff(const std::string& text) {
  std::string escaped = "\\&";
  for (const char letter : text)
    escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : std::string(1, letter);
  return escaped;
}

std::string option_entry(const CLI::Option& option) {
  const std::string type = option.get_type_name().substr(0, option.get_type_name().find(':'));
  const std::string choices = choices_of(option);
  const std::string name =
      option.get_positional() ? option.get_name() : fmt::format("{}", fmt::join(spellings(option), ", "));
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}{}{}\n", roff(name),
                     roff(option.get_positional() ? "" : type), roff(option.get_description()),
                     choices.empty() ? "" : ". One of: " + choices,
                     option.get_required() ? " (required)" : "");
}

/// For any machine, since the completion is made once: each instruction set, alone and with each extension.
std::string target_names() {
  std::set<std::string> names{"auto", "cpu", "cuda"};
  for (const InstructionSet& isa : instruction_sets()) names.insert("cpu:" + isa.name);
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (!row.extension.empty()) names.insert(fmt::format("cpu:{}+{}", row.isa, row.extension));
  }
  return fmt::format("{}", fmt::join(names, " "));
}

}  // namespace

std::string manual_page(const CLI::App& app) {
  std::string page = fmt::format(R"(.TH RUNNEL 1 "" "Runnel {}"
.SH NAME
runnel \- tune neural networks for the chip at hand
.SH SYNOPSIS
.B runnel
.I command
.RI [ argument ...]
.SH DESCRIPTION
{}
Every command takes \fB\-\-help\fR, and \fB\-\-json\fR to print one JSON object.
.SH COMMANDS
)",
                                 RUNNEL_VERSION, roff(app.get_description()));
  for (const auto& [words, command] : commands_of(app)) {
    if (!command->get_subcommands({}).empty()) continue;
    page += fmt::format(".SS runnel {}\n{}.\n", words, roff(command->get_description()));
    for (const CLI::Option* option : shown_options(*command)) {
      if (!option->check_lname("help") && !option->check_lname("json")) page += option_entry(*option);
    }
  }
  return page + R"(.SH EXIT STATUS
0 when done, 2 for bad or unsupported input, 130 when interrupted with every trial saved, and otherwise 1.
.SH EXAMPLES
.nf
runnel tune model.onnx \-\-session tuned \-\-time 300
runnel show tuned \-\-loops
runnel export tuned \-\-format library \-\-output net
.fi
.SH SEE ALSO
.BR runnel\-gui (1),
.BR runnel\-worker (1),
and the manual in share/doc/runnel.
)";
}

std::string bash_completion(const CLI::App& app) {
  std::string cases;
  std::vector<std::string> paths;
  for (const auto& [words, command] : commands_of(app)) {
    const std::string path = words.empty() ? "" : " " + words;
    paths.push_back(fmt::format("'{}'", path));
    std::vector<std::string> flags;
    std::vector<std::string> children;
    for (const CLI::App* child : command->get_subcommands(is_listed)) children.push_back(child->get_name());
    for (const CLI::Option* option : shown_options(*command)) {
      for (const std::string& flag : spellings(*option)) {
        flags.push_back(flag);
        const std::string choices = flag == "--target" ? target_names() : choices_of(*option);
        if (!choices.empty()) cases += fmt::format("    '{}|{}') words='{}' ;;\n", path, flag, choices);
      }
    }
    cases += fmt::format("    '{}|'*) words='{}' flags='{}' ;;\n", path, fmt::join(children, " "),
                         fmt::join(flags, " "));
  }
  return fmt::format(R"(_runnel() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} stem= path= word words= flags=
  # Bash cuts a target such as cpu:avx2 into three words.
  if [[ $current == : ]]; then
    stem=$previous: current= previous=${{COMP_WORDS[COMP_CWORD-2]}}
  elif [[ $previous == : ]]; then
    stem=${{COMP_WORDS[COMP_CWORD-2]}}: previous=${{COMP_WORDS[COMP_CWORD-3]}}
  fi
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$path $word" in {}) path="$path $word" ;; esac
  done
  case "$path|$previous" in
{}  esac
  [[ $current == -* ]] && words=$flags
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$stem$current")
  COMPREPLY=("${{COMPREPLY[@]#"$stem"}}")
}}
complete -o default -F _runnel runnel
)",
                     fmt::join(paths, "|"), cases);
}

}  // namespace runnel::cli
