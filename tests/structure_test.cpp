// What docs/architecture.md promises of the source.

#include <QRegularExpression>
#include <set>

#include "engine/support/files.h"
#include "tests/support/testing.h"

using namespace runnel;
namespace fs = std::filesystem;

namespace {

/// For each folder, the other folders whose headers it includes. Qt counts as a folder.
using Includes = std::map<std::string, std::set<std::string>>;

Includes read_includes() {
  const fs::path root = fs::path(RUNNEL_TEST_DIR).parent_path();
  const QRegularExpression include(R"(#include (?:"([^"]+)/[^"/]+"|<Q))");
  Includes includes;
  for (const char* top : {"app", "engine", "sessions", "ui"}) {
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(root / top)) {
      if (!file.is_regular_file()) continue;
      const std::string folder = file.path().parent_path().lexically_relative(root);
      for (const QRegularExpressionMatch& match :
           include.globalMatch(QString::fromStdString(read_file(file)))) {
        includes[folder].insert(match.hasCaptured(1) ? match.captured(1).toStdString() : "Qt");
      }
      includes[folder].erase(folder);
    }
  }
  return includes;
}

/// Every folder that `start` includes, directly or through others.
std::set<std::string> reached_from(const std::string& start, const Includes& includes) {
  std::set<std::string> reached;
  for (std::vector<std::string> open{start}; !open.empty();) {
    const auto next = includes.find(open.back());
    open.pop_back();
    if (next == includes.end()) continue;
    for (const std::string& folder : next->second) {
      if (reached.insert(folder).second) open.push_back(folder);
    }
  }
  return reached;
}

/// The first text in quotes that names a flag or a command, and has no other wording for the window.
QString flag_in_message(QString source) {
  source.remove(
      QRegularExpression(R"(\.command_line =.*?\.window =)", QRegularExpression::DotMatchesEverythingOption));
  const QRegularExpression names_flag(R"(\s--[a-z]|"--[a-z-]+\s|[Rr]un `runnel |`runnel tune)");
  for (const QRegularExpressionMatch& text : QRegularExpression(R"("([^"\\\n]|\\.)*")").globalMatch(source)) {
    if (text.captured().contains(names_flag)) return text.captured();
  }
  return {};
}

}  // namespace

class StructureTest : public QObject {
  Q_OBJECT

  const Includes includes_ = read_includes();

 private slots:
  void the_scan_finds_includes_and_circles() {
    QVERIFY(reached_from("ui/views", includes_).contains("engine/support"));
    QVERIFY(includes_.at("ui/views").contains("Qt"));
    Includes circular = includes_;
    circular["engine/formula"].insert("engine/search");
    QVERIFY(reached_from("engine/formula", circular).contains("engine/formula"));
  }

  void no_folder_includes_itself_through_others() {
    for (const auto& [folder, others] : includes_)
      QVERIFY2(!reached_from(folder, includes_).contains(folder), folder.c_str());
  }

  void a_message_names_a_flag_only_on_the_command_line() {
    QCOMPARE(flag_in_message(R"(--count; fail("add --strict");)"), R"("add --strict")");
    for (const char* top : {"engine", "sessions", "ui"}) {
      for (const fs::path& file :
           fs::recursive_directory_iterator(fs::path(RUNNEL_TEST_DIR).parent_path() / top)) {
        if (file.extension() == ".cpp" && file.filename() != "command_line.cpp")
          QCOMPARE(flag_in_message(QString::fromStdString(read_file(file))), "");
      }
    }
  }

  void includes_point_down_the_layers() {
    const auto layer_of = [](const std::string& folder) {
      const std::array layers{"engine/support", "engine", "sessions", "Qt", "ui", "app"};
      return std::ranges::find_if(layers, [&](const char* layer) { return folder.starts_with(layer); }) -
             layers.begin();
    };
    for (const auto& [folder, others] : includes_) {
      for (const std::string& other : others)
        QVERIFY2(layer_of(other) <= layer_of(folder),
                 qPrintable(QString("%1 includes %2").arg(folder.c_str(), other.c_str())));
    }
  }
};

QTEST_GUILESS_MAIN(StructureTest)
#include "structure_test.moc"
