#include <clocale>

#include "sessions/exports/tables.h"
#include "sessions/log/log_text.h"
#include "sessions/tuning/session.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;

namespace {

constexpr const char* kFile = "input a[8, 24]\nb[i] = sum(j; a[i, j] * 0.5)\ny[i] = b[i] + 1.25e-1\n";

/// As other editors and systems save it.
std::vector<std::string> variants_of(const std::string& clean) {
  const auto with = [&](const char* line_end) {
    return QByteArray::fromStdString(clean).replace("\n", line_end).toStdString();
  };
  return {"\xEF\xBB\xBF" + clean,           with("\r\n"),          with("\r"),
          "\n \n" + with("\n\n"),           " " + with(" \t\n  "), "\xEF\xBB\xBF\r\n" + with(" \r\n\r\n"),
          clean.substr(0, clean.size() - 1)};
}

}  // namespace

class InputTest : public QObject {
  Q_OBJECT

  QTemporaryDir scratch_;
  const fs::path sample_ = fs::path(RUNNEL_TEST_DIR) / "formats" / "session_1";

  static std::string keys_of(const std::string& workload) {
    std::string keys;
    for (const Task& task : load_workload({workload}, choose_target({"cpu"})).tasks) keys += task.key;
    return keys;
  }

  std::string keys_of_file(const std::string& content) const {
    write_file(path_in(scratch_, "mon opérateur.rnl"), content);
    return keys_of(path_in(scratch_, "mon opérateur.rnl"));
  }

  std::string table_of(const std::string& log) const {
    const fs::path folder = path_in(scratch_, "données d'été");
    write_file(log_path(folder), log);
    ensure(read_header(folder).tasks.size() == 1 && read_session(folder).damaged_lines() == 0,
           "the log is damaged");
    export_csv(folder, read_session(folder), folder / "table.csv", "");
    return read_file(folder / "table.csv");
  }

 private slots:
  void expression_files_read_alike() {
    for (const std::string& variant : variants_of(kFile))
      QCOMPARE(keys_of_file(variant), keys_of_file(kFile));
  }

  void logs_read_alike() {
    const std::string log = read_file(log_path(sample_));
    for (const std::string& variant : variants_of(log)) QCOMPARE(table_of(variant), table_of(log));
    QCOMPARE(table_of(QByteArray::fromStdString(log).replace(",\"", ", \"").toStdString()), table_of(log));
  }

  void operators_read_alike() {
    for (const char* variant :
         {"DENSE:M=3,N=4,K=5", " Dense : m = 3, n = 4, k = 5\r\n", "dense:k=5,\xC2\xA0n=4,m=3"}) {
      QCOMPARE(keys_of(variant), keys_of("dense:m=3,n=4,k=5"));
    }
  }

  void flags_read_alike() {
    write_file(path_in(scratch_, "open.rnl"), "size N\ninput a[N, 24]\ny[i] = sum(j; a[i, j])\n");
    const Outcome outcome = runnel_with(
        {"tune", scratch_.filePath("open.rnl"), "--dim", " N = 40 ", "--target", " CPU\r", "--search",
         "Random ", "--cost-model", "ANALYTIC", "--trials", "2", "--session", scratch_.filePath("flags")});
    QVERIFY2(outcome.status == 0, qPrintable(outcome.errors));
    QCOMPARE(read_session(path_in(scratch_, "flags")).trials().back().origin, "random");
    VERIFY_CONTAINS(runnel_with({"tune", "x", "--session", "y", "--time", "1,5"}).errors,
                    "decimals take a point");
  }

  void decimal_commas_change_nothing() {
    if (!QFileInfo::exists("/usr/share/i18n/locales/de_DE")) QSKIP("the package locales is not installed");
    const auto results = [&] {
      const std::string log = read_file(log_path(sample_));
      return keys_of_file(kFile) + table_of(log) + to_line(parse_log(log, "log").trials().back());
    };
    const std::string usual = results();
    QCOMPARE(run_in({}, "localedef", {"-i", "de_DE", "-f", "UTF-8", scratch_.filePath("de_DE.UTF-8")}).status,
             0);
    qputenv("LOCPATH", scratch_.path().toUtf8());
    const auto restore = qScopeGuard([before = std::string(std::setlocale(LC_ALL, nullptr))] {
      qunsetenv("LOCPATH");
      std::setlocale(LC_ALL, before.c_str());
    });
    QVERIFY(std::setlocale(LC_ALL, "de_DE.UTF-8") != nullptr);
    QCOMPARE(std::localeconv()->decimal_point, ",");
    QCOMPARE(results(), usual);
  }

  void deep_nesting_is_refused() {
    const std::string deep = std::string(1000000, '[') + std::string(1000000, ']');
    VERIFY_CONTAINS(refusal_of([&] { parse_header(deep); }), "nests more than 2048");
    VERIFY_CONTAINS(refusal_of([&] { parse_record(deep); }), "nests more than 2048");
  }

  // A seed must be accepted, or its fuzzer would start from nowhere. The other inputs once were bugs.
  void the_fuzzers_inputs_are_read_or_refused() {
    for (const auto& [name, parser] : parsers()) {
      int seeds = 0;
      for (const fs::path& input :
           fs::directory_iterator(fs::path(RUNNEL_TEST_DIR) / "fuzz" / "inputs" / name)) {
        const bool is_seed = input.filename().string().starts_with("seed");
        const bool accepted = parser(read_file(input));
        QVERIFY2(accepted || !is_seed, input.c_str());
        seeds += is_seed ? 1 : 0;
      }
      QVERIFY2(seeds > 0, name.c_str());
    }
  }
};

QTEST_GUILESS_MAIN(InputTest)
#include "input_test.moc"
