#include <sys/stat.h>

#include <fstream>

#include "engine/cost/network.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/support/draft_folder.h"
#include "sessions/exports/tables.h"
#include "sessions/log/log_text.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/session.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;
namespace fs = std::filesystem;

namespace {

/// The linker sends Runnel's calls that change a file through this.
struct Disk {
  int calls_left = -1;  ///< Until one fails. Negative: none does.
  bool stays_full = false;
  bool has_failed = false;
  bool has_unsynced_data = false;

  bool fails() {
    const bool now = (has_failed && stays_full) || calls_left == 0;
    if (calls_left >= 0) --calls_left;
    has_failed |= now;
    if (now) errno = ENOSPC;
    return now;
  }
} disk;

/// Memory files have no name.
bool is_on_disk(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_nlink > 0;
}

const fs::path& samples() {
  static const fs::path folder = fs::path(RUNNEL_TEST_DIR) / "formats";
  return folder;
}

std::string sample_log() { return read_file(log_path(samples() / "session_1")); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names.
extern "C" {
ssize_t __real_write(int, const void*, size_t);
int __real_fdatasync(int);
int __real_ftruncate(int, off_t);
int __real_rename(const char*, const char*);

// Writes are short, so that a failure also comes in the middle of a line.
ssize_t __wrap_write(int file, const void* bytes, size_t count) {
  if (!is_on_disk(file)) return __real_write(file, bytes, count);
  disk.has_unsynced_data = true;
  return disk.fails() ? -1 : __real_write(file, bytes, std::min(count, std::max<size_t>(count / 2, 100)));
}
int __wrap_fdatasync(int file) {
  if (disk.fails()) return -1;
  disk.has_unsynced_data = false;
  return __real_fdatasync(file);
}
int __wrap_ftruncate(int file, off_t size) {
  return is_on_disk(file) && disk.fails() ? -1 : __real_ftruncate(file, size);
}
int __wrap_rename(const char* from, const char* to) { return disk.fails() ? -1 : __real_rename(from, to); }
}
// NOLINTEND(bugprone-reserved-identifier)

class StorageTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;
  fs::path folder_;

  SessionRequest request() const { return {folder_, Workload{"dense:m=37,n=48,k=67"}, {"cpu", 2}}; }

  void tune(int trials, const RecordObserver& observer = {}) const {
    Control control;
    Session(request()).tune({.trials = trials, .cost_model = "analytic"}, control, observer);
  }

  /// Fails the first call of `change`, then the second, and so on, on a disk that recovers and on one that
  /// does not.
  void sweep(const std::function<void()>& prepare, const std::function<void()>& change,
             const std::function<void(bool succeeded)>& check) {
    for (const bool stays_full : {false, true}) {
      int failures = 0;
      for (bool succeeded = false; !succeeded && !QTest::currentTestFailed();) {
        init();
        prepare();
        disk = {failures, stays_full};
        try {
          change();
          succeeded = true;
          QVERIFY(!disk.has_failed && !disk.has_unsynced_data);
        } catch (const SystemError& error) {
          VERIFY_CONTAINS(error.what(), "No space left on device");
          ++failures;
        }
        disk = {};
        check(succeeded);
      }
      QVERIFY(failures >= 3);
    }
  }

  QStringList names_in_folder() const {
    return QDir(folder_.c_str()).entryList(QDir::AllEntries | QDir::Hidden | QDir::NoDotAndDotDot);
  }

 private slots:
  void init() {
    disk = {};
    scratch_ = std::make_unique<QTemporaryDir>();
    folder_ = path_in(*scratch_, "séance one");
  }

  void a_log_opens_when_cut_at_any_byte() {
    const std::string log = sample_log();
    const size_t header_size = log.find('\n');
    size_t whole_trials = 0;
    for (size_t size = 0; size <= log.size(); ++size) {
      const std::string_view cut = std::string_view(log).substr(0, size);
      QCOMPARE(ends_in_header(cut), size < header_size);
      if (size < header_size) continue;
      if (log[size] == '\n' &&
          cut.substr(cut.rfind('\n') + 1).find(R"("kind":"trial")") != std::string::npos) {
        ++whole_trials;
      }
      const SessionState state = parse_log(intact_part(cut), "log");
      QCOMPARE(state.trials().size(), whole_trials);
      QCOMPARE(state.damaged_lines(), 0);
    }
    QVERIFY(whole_trials > 3);
  }

  void a_cut_log_resumes() {
    tune(2);
    const std::string log = read_file(log_path(folder_));
    const size_t header_end = log.find('\n');
    const size_t trial_end = log.find('\n', log.find(R"("id":1,)"));
    for (const size_t size :
         {size_t{0}, size_t{5}, header_end - 1, header_end, trial_end - 1, trial_end, trial_end + 9}) {
      write_file(log_path(folder_), log.substr(0, size));
      tune(1);
      QCOMPARE(read_session(folder_).trials().size(), size < trial_end ? 1 : 2);
      QCOMPARE(read_session(folder_).damaged_lines(), 0);
    }
  }

  void a_changed_byte_never_gives_another_trial() {
    const std::string log = sample_log();
    const SessionState whole = parse_log(log, "log");
    const size_t start = log.rfind('\n', log.find(R"("id":3,)")) + 1;
    for (size_t at = start; log[at] != '\n'; ++at) {
      std::string changed = log;
      changed[at] = static_cast<char>(changed[at] ^ 1);
      const SessionState state = parse_log(changed, "log");
      QCOMPARE(state.trials().size() + state.damaged_lines(), whole.trials().size());
      QVERIFY(state.damaged_lines() <= 1 && state.best_trial(0) != nullptr);
      for (const Trial& trial : state.trials())
        QCOMPARE(to_line(trial), to_line(whole.trial_numbered(trial.id)));
    }
  }

  void a_trial_is_read_as_it_was_written() {
    const SessionState state =
        parse_log(QByteArray::fromStdString(sample_log()).replace(",\"", ", \"").toStdString(), "log");
    QVERIFY(state.trials().size() > 3);
    for (Trial trial : state.trials()) {
      QCOMPARE(to_line(parse_record(to_line(trial)).value()), to_line(trial));
      trial.result.message = "a \"quoted\" word";
      QCOMPARE(to_line(parse_record(to_line(trial)).value()), to_line(trial));
    }
  }

  void damage_is_reported_and_the_rest_goes_on() {
    tune(8);
    std::string log = read_file(log_path(folder_));
    const size_t place = log.find(R"("id":1,)");
    log.replace(place, 40, std::string(40, '\0'));
    write_file(log_path(folder_), log);
    const Outcome shown = runnel_with({"show", folder_.c_str(), "--json"});
    VERIFY_CONTAINS(
        shown.errors,
        QString("line %1: it is not JSON").arg(std::ranges::count(log.substr(0, place), '\n') + 1));
    QCOMPARE(shown.json()["trials"].toInt(), 7);
    QCOMPARE(shown.json()["damaged_lines"].toInt(), 1);
    tune(2);
    QVERIFY(read_file(log_path(folder_)).starts_with(log));
    QVERIFY(read_session(folder_).progress(0).default_ms.has_value());
    export_jsonl(folder_, log_path(path_in(*scratch_, "copy")));
    QCOMPARE(read_session(path_in(*scratch_, "copy")).trials().size(), 9);
  }

  void a_log_is_shortened_only_by_a_line_that_was_cut() {
    tune(3);
    const std::string log = read_file(log_path(folder_));
    const std::string with_returns = QByteArray::fromStdString(log).replace('\n', '\r').toStdString();
    for (const std::string& content :
         {with_returns, log + "my own note", log + R"({"kind":"trial"} and more)"}) {
      write_file(log_path(folder_), content);
      tune(1);
      QVERIFY(read_file(log_path(folder_)).starts_with(content));
      QCOMPARE(read_session(folder_).trials().size(), 4);
    }
  }

  void a_foreign_file_is_not_taken_for_a_torn_log() {
    write_file(log_path(folder_), R"({"loss": 0.5)");
    VERIFY_CONTAINS(refusal_of([&] { tune(1); }), "line 1");
    QCOMPARE(read_file(log_path(folder_)), R"({"loss": 0.5)");
  }

  void failing_writes_keep_each_reported_record() {
    const SessionState sample = parse_log(sample_log(), "log");
    size_t reported = 0;
    sweep([&] { reported = 0; },
          [&] {
            LogWriter log(folder_, sample.header());
            for (; reported < 3; ++reported) {
              log.append(sample.trials()[reported]);
              QVERIFY(!disk.has_unsynced_data);
            }
          },
          [&](bool) {
            LogWriter log(folder_, sample.header());
            const size_t kept = log.state().trials().size();
            QVERIFY(kept == reported || kept == reported + 1);
            log.append(sample.trials()[kept]);
            QCOMPARE(read_session(folder_).trials().size(), kept + 1);
            QCOMPARE(read_session(folder_).damaged_lines(), 0);
          });
  }

  void failing_writes_leave_the_old_file_or_the_new() {
    const std::string fresh(500, 'n');
    sweep([&] { write_file(folder_ / "file", "old"); }, [&] { write_file(folder_ / "file", fresh); },
          [&](bool succeeded) {
            const std::string content = read_file(folder_ / "file");
            QVERIFY(content == fresh || (content == "old" && !succeeded));
            QCOMPARE(names_in_folder(), QStringList{"file"});
          });
  }

  void failing_writes_leave_the_old_export_or_the_new() {
    sweep(
        [&] {
          for (const char* name : {"a", "src/b", "own"}) write_file(folder_ / name, "old");
        },
        [&] {
          const DraftFolder draft(folder_);
          for (const char* name : {"a", "src/b", "c"}) write_file(draft / name, "new");
          draft.move_into_place();
        },
        [&](bool succeeded) {
          const bool is_new = read_file(folder_ / "a") == "new";
          QVERIFY(is_new || !succeeded);
          QCOMPARE(read_file(folder_ / "src/b"), is_new ? "new" : "old");
          QCOMPARE(names_in_folder().join(' '), is_new ? "a c own src" : "a own src");
        });
  }

  void a_full_disk_stops_the_run() {
    const auto fill_disk = [](const Record& record) {
      if (const auto* trial = std::get_if<Trial>(&record); trial != nullptr && trial->id == 3)
        disk = {1, true};
    };
    QVERIFY_THROWS_EXCEPTION(SystemError, tune(20, fill_disk));
    disk = {};
    tune(2);
    QCOMPARE(read_session(folder_).trials().size(), 5);
  }

  void a_folder_can_move_while_it_is_tuned_and_followed() {
    const fs::path moved = path_in(*scratch_, "moved");
    std::optional<LogFollower> follower;
    tune(4, [&](const Record&) {
      if (follower) return;
      follower.emplace(folder_);
      fs::rename(folder_, moved);
    });
    follower.value().read_on();
    QCOMPARE(follower.value().state().trials().size(), 4);
    folder_ = moved;
    tune(1);
    QCOMPARE(read_session(moved).trials().size(), 5);
  }

  void a_changed_model_is_named() {
    const fs::path model = path_in(*scratch_, "sum.rnl");
    const SessionRequest wanted{folder_, Workload{model}, {"cpu"}};
    write_file(model, "input a[8, 24]\ny[i] = sum(j; a[i, j])\n");
    QCOMPARE(Session(wanted).state().tasks().size(), 1);
    write_file(model, "input a[8, 25]\ny[i] = sum(j; a[i, j])\n");
    VERIFY_CONTAINS(refusal_of([&] { Session{wanted}; }), "sum.rnl' has changed");
  }

  void the_stored_session_opens_with_every_kind_of_record() {
    std::set<size_t> kinds;
    const auto note_kind = [&](std::string_view, const Record* record) {
      if (record != nullptr) kinds.insert(record->index());
    };
    const SessionState state = parse_log(sample_log(), "log", note_kind);
    const SessionState compared =
        parse_log(read_file(log_path(samples() / "session_1_compared")), "log", note_kind);
    QCOMPARE(compared.comparison().value().race.peer, "onnxruntime 1.32.0");
    QCOMPARE(compared.model().networks, "none");
    const SessionState ranges =
        parse_log(read_file(log_path(samples() / "session_1_ranges")), "log", note_kind);
    QCOMPARE(ranges.header().workload.dimensions.at("m"), SizeRange(1, 64));
    QCOMPARE(ranges.parts_of(0).by_size_ms.size(), 2);
    const SessionState confirmed =
        parse_log(read_file(log_path(samples() / "session_1_confirmed")), "log", note_kind);
    QVERIFY(confirmed.confirmation().value().ended_ms > 0);
    const SessionState renewed =
        parse_log(read_file(log_path(samples() / "session_1_renewed")), "log", note_kind);
    QVERIFY(renewed.tasks().front().is_superseded() && renewed.total_ms(&TaskProgress::best_ms));
    const Trial& last = renewed.trials().back();
    const Task& task = renewed.tasks()[renewed.task_named(last.task)];
    QVERIFY(!sketch_from_json(*renewed.sketch_of(last)->form).steps.empty());
    QVERIFY(resolve(renewed, last, space_of(task, renewed.header().target)).is_as_timed);
    const SessionState steered =
        parse_log(read_file(log_path(samples() / "session_1_steered")), "log", note_kind);
    QCOMPARE(steered.best_trial(0)->id, 2);
    QCOMPARE(kinds.size(), std::variant_size_v<Record>);
    QCOMPARE(state.damaged_lines(), 0);
    QCOMPARE(state.header().workers.size(), 1);
  }

  void exports_keep_their_stored_form() {
    const QString session = (samples() / "session_1").c_str();
    for (const std::string format : {"csv", "t4"}) {
      const fs::path output = folder_ / format;
      QCOMPARE(
          runnel_with({"export", session, "--format", format.c_str(), "--output", output.c_str()}).status, 0);
      QCOMPARE(read_file(output), read_file(samples() / ("trials." + format)));
    }
  }

  void library_weights_keep_their_stored_form() {
    const SessionRequest wanted{path_in(*scratch_, "tiny"), Workload{"dense:m=2,n=3,k=4"}, {"cpu"}};
    QCOMPARE(Session(wanted).state().tasks().size(), 1);
    QCOMPARE(
        runnel_with({"export", wanted.folder.c_str(), "--format", "library", "--output", folder_.c_str()})
            .status,
        0);
    QCOMPARE(read_file(folder_ / "model.weights"), read_file(samples() / "library_1.weights"));
  }

  void stored_network_weights_open_and_newer_ones_are_named() {
    const std::string stored = read_file(samples() / "network_1.weights");
    save_ensemble(load_ensemble(samples() / "network_1.weights"), folder_ / "copy");
    QVERIFY(read_file(folder_ / "copy") == stored);
    write_file(folder_ / "newer", "runnel weights 2" + stored.substr(stored.find(',')));
    VERIFY_CONTAINS(refusal_of([&] { load_ensemble(folder_ / "newer"); }), "says 'runnel weights 2");
  }
};

QTEST_GUILESS_MAIN(StorageTest)
#include "storage_test.moc"
