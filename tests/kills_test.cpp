#include <csignal>
#include <random>
#include <sstream>

#include "sessions/tuning/session.h"
#include "tests/support/leftovers.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

constexpr const char* kDense = "dense:m=67,n=96,k=131";
constexpr const char* kTuneFlag = "--tune-and-report";

/// Prints each trial at the moment at which the command line or the window would hear of it.
int tune_and_report(const char* folder) {
  Control control;
  Session({folder, Workload{kDense}, {"cpu", 2}})
      .tune({.seconds = 3600, .search = "random", .cost_model = "analytic"}, control,
            [](const Record& record) {
              if (!std::holds_alternative<Trial>(record)) return;
              std::puts(to_line(record).c_str());
              std::fflush(stdout);
            });
  return 1;
}

}  // namespace

class KillsTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;
  Family family_;

  QString session() const { return scratch_->filePath("session"); }

  void kill_alone(QProcess& process) {
    process.kill();
    QVERIFY(process.waitForFinished(kPatienceMs));
    QVERIFY2(process.exitStatus() == QProcess::CrashExit, process.readAllStandardError());
    QTRY_COMPARE_WITH_TIMEOUT(family_.members(), QStringList(), 20000);
  }

  void kill_while_running(const QStringList& arguments, const QString& helper) {
    QProcess process;
    family_.adopt(process);
    process.start(program("runnel"), arguments);
    QTRY_VERIFY_WITH_TIMEOUT(family_.members().join('\n').contains(helper), kPatienceMs);
    kill_alone(process);
  }

  // Every second kill comes at any moment from the start on, and the others wait for a first trial.
  void kill_at_random(int kills) {
    const uint64_t seed = std::random_device()();
    qInfo() << "seed" << seed;
    std::mt19937_64 random(seed);
    QByteArrayList reported;
    for (int kill = 0; kill < kills && !QTest::currentTestFailed(); ++kill) {
      if (kill % 20 == 0) {
        init();
        reported.clear();
      }
      QProcess process;
      family_.adopt(process);
      process.start(QCoreApplication::applicationFilePath(), {kTuneFlag, session()});
      if (kill % 2 == 1) QVERIFY2(process.waitForReadyRead(kPatienceMs), process.readAllStandardError());
      QTest::qSleep(static_cast<int>(random() % (kill % 20 == 0 ? 100 : 600)));
      kill_alone(process);
      reported += process.readAllStandardOutput().split('\n');
      reported.removeAll({});
      if (reported.isEmpty()) continue;
      const SessionState state = read_session(session().toStdString());
      QCOMPARE(state.damaged_lines(), 0);
      for (const QByteArray& line : reported) {
        const int id = QJsonDocument::fromJson(line)["id"].toInt();
        QCOMPARE(to_line(state.trial_numbered(id)), line.toStdString());
      }
      QCOMPARE(QDir(session()).entryList(QDir::Files | QDir::Hidden), QStringList{"log.jsonl"});
    }
    const size_t before = read_session(session().toStdString()).trials().size();
    const Outcome resumed = runnel_with({"tune", kDense, "--session", session(), "--trials", "2", "--json"});
    QCOMPARE(resumed.json()["trials"].toInteger(), before + 2);
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void ten_kills_lose_nothing() { kill_at_random(10); }

  void two_hundred_kills_lose_nothing() {
    if (!QCoreApplication::arguments().contains(QTest::currentTestFunction()))
      QSKIP("it runs only when named");
    kill_at_random(200);
  }

  void a_stubborn_launcher_ends_with_runnel() {
    kill_while_running(
        {"tune", kDense, "--session", session(), "--worker", "trap '' TERM; sleep 86$((400)); :"},
        "sleep 86400");
  }

  void a_hung_compiler_ends_with_runnel() {
    QProcess process;
    family_.adopt(process);
    process.start(QCoreApplication::applicationFilePath(), {kTuneFlag, session()});
    // A builder that is stopped in the instant of its start is not yet known to the janitor.
    QVERIFY2(process.waitForReadyRead(kPatienceMs), process.readAllStandardError());
    QTRY_VERIFY_WITH_TIMEOUT(family_.signal_one("runnel-builder", SIGSTOP), kPatienceMs);
    kill_alone(process);
  }

  void the_janitor_removes_only_what_a_whole_message_lists() {
    const std::filesystem::path folder = scratch_->path().toStdString();
    const std::string listed = folder / "listed", struck = folder / "struck";
    write_file(listed, "");
    write_file(struck, "");
    std::stringstream messages;
    messages << '+' << listed << '\0' << '+' << struck << '\0' << '-' << struck << '\0';
    messages << '+' << folder.string();
    clean_up_after(messages);
    QVERIFY(!std::filesystem::exists(listed));
    QVERIFY(std::filesystem::exists(struck));
  }

  void a_killed_export_leaves_no_file() {
    QCOMPARE(runnel_with({"tune", kDense, "--target", "cpu", "--session", session(), "--trials", "1"}).status,
             0);
    const FakeTool compiler(*scratch_, "cc", "sleep 86400");
    kill_while_running(
        {"export", session(), "--format", "library", "--output", scratch_->filePath("out/net")},
        "sleep 86400");
    QCOMPARE(
        QDir(scratch_->filePath("out")).entryList(QDir::AllEntries | QDir::Hidden | QDir::NoDotAndDotDot),
        QStringList());
  }
};

int main(int argc, char** argv) {
  if (argc == 3 && argv[1] == std::string_view(kTuneFlag)) return tune_and_report(argv[2]);
  // Two hundred kills can outlast Qt's five minutes.
  qputenv("QTEST_FUNCTION_TIMEOUT", "1800000");
  const QCoreApplication app(argc, argv);
  KillsTest test;
  return QTest::qExec(&test, argc, argv);
}

#include "kills_test.moc"
