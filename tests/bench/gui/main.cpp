#include <fmt/format.h>

#include <QApplication>

#include "tests/bench/gui/commands.h"

int main(int argc, char** argv) {
  using namespace runnel::bench;
  const QApplication app(argc, argv);
  const QStringList words = QApplication::arguments().mid(1);
  const auto is = [&](const char* command, int operands) {
    return words.value(0) == command && words.size() == operands + 1;
  };
  try {
    if (is("show", 0)) {
      show_window();
    } else if (is("open", 1)) {
      time_opening(words[1]);
    } else if (is("steer", 1)) {
      time_steering(words[1]);
    } else if (is("tune", 3)) {
      tune_in_window(words[1], words[2], words[3].toInt());
    } else if (is("photograph", 4)) {
      photograph(words[1], words[2], words[3].toInt(), words[4]);
    } else if (is("look", 3)) {
      look_at(words[1], words[2], words[3]);
    } else {
      fmt::print(
          stderr,
          "usage: runnel-gui-bench show | open SESSION | steer WORKLOAD | tune WORKLOAD SESSION TRIALS |\n"
          "                        photograph WORKLOAD TARGET TRIALS FOLDER | look SESSION PANEL STEM\n");
      return 2;
    }
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
  return 0;
}
