#include "sessions/log/log.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

/// Installs the build, and then moves the installation.
class InstallTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;

  QString installed(const QString& path) const { return scratch_.filePath("déplacé ici/" + path); }
  Outcome runnel(const QStringList& arguments) const {
    return run_in(scratch_.path(), installed("bin/runnel"), arguments);
  }

  QString completions(const QString& line) const {
    return run_in(
               {}, "bash",
               QStringList{
                   "-c",
                   R"(. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _runnel; echo -n "${COMPREPLY[*]}")",
                   installed("share/bash-completion/completions/runnel")} +
                   line.split(' '))
        .output;
  }

 private slots:
  void initTestCase() {
    const Outcome outcome =
        run_in({}, RUNNEL_CMAKE, {"--install", RUNNEL_BUILD_DIR, "--prefix", scratch_.filePath("first")});
    QVERIFY2(outcome.status == 0, qPrintable(outcome.errors));
    QVERIFY(QDir().rename(scratch_.filePath("first"), installed({}).chopped(1)));
  }

  // With more than 40 timings the model is refitted, which takes the trainer.
  void the_programs_find_their_parts() {
    const Outcome tuned = runnel(
        {"tune", "dense:m=37,n=48,k=67", "--target", "cpu", "--session", "s", "--trials", "70", "--json"});
    QVERIFY2(tuned.json()["trials"] == 70, qPrintable(tuned.errors));
    QVERIFY2(read_session(path_in(scratch_, "s")).model().refitted, qPrintable(tuned.errors));
    QCOMPARE(runnel({"export", "s", "--format", "library", "--strict", "--output", "net"}).status, 0);
    VERIFY_CONTAINS(run_in({}, installed("bin/runnel-gui"), {"--version"}).output, "runnel-gui");
    VERIFY_CONTAINS(run_in({}, installed("bin/runnel-worker"), {"--version"}).output, "protocol");
    QVERIFY(QFileInfo::exists(installed("lib/runnel/examples/min_plus.rnl")));
  }

  void the_manual_page_has_each_flag() {
    const QString page = read_file(installed("share/man/man1/runnel.1").toStdString()).c_str();
    static const QRegularExpression flag("--[a-z-]+");
    int count = 0;
    for (const QRegularExpressionMatch& match : flag.globalMatch(runnel({"tune", "--help"}).output)) {
      VERIFY_CONTAINS(page, match.captured().replace("-", "\\-"));
      ++count;
    }
    QVERIFY(count > 20);
  }

  void bash_completes_commands_flags_and_choices() {
    QCOMPARE(completions("runnel t"), "tasks tune try");
    QCOMPARE(completions("runnel model tr"), "train");
    QCOMPARE(completions("runnel tune show --wor"), "--worker");
    QCOMPARE(completions("runnel tune x --search gr"), "gradient grid");
    QCOMPARE(completions("runnel tune x --target cpu : avx2"), "avx2 avx2+avx_vnni");
    QCOMPARE(completions("runnel show "), "");
  }
};

QTEST_GUILESS_MAIN(InstallTest)
#include "install_test.moc"
