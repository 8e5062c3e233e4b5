#include <sched.h>

#include <QJsonArray>
#include <atomic>
#include <cmath>
#include <csignal>
#include <latch>
#include <thread>

#include "engine/cost/network.h"
#include "engine/deploy/model_plan.h"
#include "engine/features/features.h"
#include "engine/runtime/c/pool.h"
#include "engine/support/usable_cores.h"
#include "engine/target/host_cpu.h"
#include "sessions/exports/apply.h"
#include "sessions/log/log.h"
#include "tests/support/leftovers.h"
#include "tests/support/programs.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

using Pool = std::unique_ptr<pool, void (*)(pool*)>;

void run_on(const Pool& threads, int64_t tasks, const std::function<void(int64_t, int)>& job) {
  pool_run(
      threads.get(), tasks,
      [](const void* context, int64_t task, int thread) {
        (*static_cast<const std::function<void(int64_t, int)>*>(context))(task, thread);
      },
      &job);
}

// A signal's handler holds a helper up, as a system that does not schedule it would.
std::atomic<bool> helper_is_held;
void hold_helper(int) {
  for (helper_is_held = true; helper_is_held;) sched_yield();
}

}  // namespace

/// Runnel with fewer cores or less memory than it would like.
class ResourcesTest : public QObject {
  Q_OBJECT

  std::unique_ptr<QTemporaryDir> scratch_;
  const QStringList tune_{"tune", "dense:m=64,n=64,k=64", "--target", "cpu", "--session", "session"};

  /// `limit` is a line of shell that runs its arguments.
  Outcome runnel_under(const QString& limit, const QStringList& arguments) const {
    return run_in(scratch_->path(), "sh",
                  QStringList{"-c", limit + R"( "$@")", "sh", program("runnel")} + arguments);
  }
  Outcome runnel_on_one_core(const QStringList& arguments) const {
    return runnel_under(QString("taskset -c %1").arg(sched_getcpu()), arguments);
  }
  double quota_with(const std::string& membership, const std::map<std::string, std::string>& files) const {
    const QTemporaryDir root;
    write_file(path_in(root, "membership"), membership);
    for (const auto& [name, text] : files) write_file(path_in(root, name.c_str()), text);
    return quota_of_cpus(path_in(root, "membership").c_str(), qPrintable(root.path()));
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }

  void a_crowded_pool_runs_each_task_once() {
    for (const int size : {1, 2, 5, 33}) {
      const Pool threads(pool_create(size), pool_destroy);
      for (int launch = 0; launch < 3000; ++launch) {
        std::vector<int> runs(launch % 70);
        run_on(threads, std::ssize(runs),
               [&](int64_t task, int thread) { runs[task] += thread < size ? 1 : 2; });
        QCOMPARE(runs, std::vector<int>(runs.size(), 1));
      }
    }
  }

  void a_launch_waits_for_no_idle_helper() {
    const Pool threads(pool_create(2), pool_destroy);
    std::latch both(2);
    pthread_t helper{};
    run_on(threads, 2, [&](int64_t, int thread) {
      if (thread == 1) helper = pthread_self();
      both.arrive_and_wait();
    });
    std::signal(SIGUSR1, hold_helper);
    pthread_kill(helper, SIGUSR1);
    while (!helper_is_held) std::this_thread::yield();
    std::vector<int> runners(8, -1);
    run_on(threads, 8, [&](int64_t task, int thread) { runners[task] = thread; });
    helper_is_held = false;
    QCOMPARE(runners, std::vector<int>(8, 0));
  }

  void the_tightest_quota_counts() {
    QCOMPARE(quota_with("0::/\n", {{"cpu.max", "150000 100000\n"}}), 1.5);
    QCOMPARE(quota_with("0::/a/b\n", {{"a/b/cpu.max", "max 100000\n"}, {"a/cpu.max", "400000 100000\n"}}),
             4.0);
    QCOMPARE(quota_with("5:memory:/x\n4:cpu,cpuacct:/docker/id\n",
                        {{"cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
                         {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}}),
             2.0);
    QVERIFY(std::isinf(
        quota_with("4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}})));
  }

  void hyperthreads_and_efficiency_cores_get_no_thread() {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (!CPU_ISSET(0, &allowed) || !CPU_ISSET(1, &allowed) || usable_threads() < 2)
      QSKIP("this needs the CPUs 0 and 1");
    const auto default_with = [&](const QString& machine) {
      return runnel_under("env " + machine, {"devices"}).output;
    };
    VERIFY_CONTAINS(default_with("HWLOC_SYNTHETIC='core:2 pu:1'"), "2 threads");
    VERIFY_CONTAINS(default_with("HWLOC_SYNTHETIC='core:1 pu:2'"), "1 thread");
    const QString core = R"(<object type="Core" %1><object type="PU" os_index="%2" %1/></object>)";
    const auto sets = [](int mask) {
      return QString(R"(cpuset="0x%1" complete_cpuset="0x%1" nodeset="0x1" complete_nodeset="0x1")")
          .arg(mask);
    };
    write_file(path_in(*scratch_, "hybrid.xml"),
               QString(R"(<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0"><object type="Machine" os_index="0" %1><object type="NUMANode" os_index="0" %1/>%2</object>
<cpukind cpuset="0x1"><info name="CoreType" value="IntelCore"/></cpukind>
<cpukind cpuset="0x2"><info name="CoreType" value="IntelAtom"/></cpukind></topology>)")
                   .arg(sets(3), core.arg(sets(1), "0") + core.arg(sets(2), "1"))
                   .toStdString());
    VERIFY_CONTAINS(default_with("HWLOC_XMLFILE=hybrid.xml"), "1 thread");
  }

  void a_session_of_two_threads_is_not_timed_on_one_core() {
    if (usable_threads() < 2) QSKIP("this needs two cores");
    QCOMPARE(runnel_under("", tune_ + QStringList{"--trials", "2", "--threads", "2"}).status, 0);
    const Outcome ran =
        runnel_on_one_core({"run", tune_[1], "--session", "session", "--strict", "--repeat", "1"});
    VERIFY_CONTAINS(ran.errors, "only 1 of the 2 threads can run at once");
    QCOMPARE(ran.status, 0);
    const Outcome resumed = runnel_on_one_core(tune_ + QStringList{"--trials", "1"});
    VERIFY_CONTAINS(resumed.errors, "only 1 of the 2 threads can run at once");
    QCOMPARE(read_session(path_in(*scratch_, "session")).trials().size(), 2);
  }

  void a_new_session_takes_the_threads_that_can_run() {
    VERIFY_CONTAINS(runnel_on_one_core(tune_ + QStringList{"--trials", "1", "--threads", "2"}).errors,
                    "only 1 of the 2 threads");
    QCOMPARE(read_header(path_in(*scratch_, "session")).target.cpu.threads, 1);
  }

  void each_command_asks_for_its_own_memory() {
    const double memory = static_cast<double>(host_memory_bytes());
    // A trial of a softmax needs 36 bytes for each element, and a run needs 8.
    const QString softmax =
        QString("softmax:m=%1,n=32768").arg(std::llround(std::min(memory / 30, 2e9) / 32768));
    QCOMPARE(runnel_with({"tasks", softmax, "--json"}).json()["tasks"].toArray().size(), 1);
    if (memory > 6e10) QSKIP("no one task is too large for this machine");
    VERIFY_CONTAINS(runnel_under("", {"tune", softmax, "--target", "cpu", "--session", "large"}).errors,
                    "a trial of softmax");
    const Target cpu = probe_host_cpu(1);
    const Partition partition = load_workload({softmax.toStdString()}, cpu);
    ModelPlan plan = plan_model(partition, apply_schedules(partition.tasks, cpu, nullptr));
    QCOMPARE(refusal_of([&] { check_plan_fits(plan, cpu); }), "(nothing was refused)");
    plan.space_bytes.front() += static_cast<size_t>(host_memory_bytes());
    VERIFY_CONTAINS(refusal_of([&] { check_plan_fits(plan, cpu); }), "the model is too large");
  }

  void a_trainer_that_crashes_or_hangs_is_reported_and_replaced() {
    const Family family;
    const Family::Membership membership(family);
    const std::vector<NetworkExample> examples{{std::vector<float>(feature_list().size(), 0.5), 1, 1}};
    const TrainingPlan plan{.steps = 5, .level_weight = 1, .rate = 1e-3};
    Trainer trainer(0);
    const std::vector<float> first = trainer.train(examples, plan);
    QCOMPARE(first.size(), Network::weight_count());
    QVERIFY(trainer.train(examples, plan) != first);
    for (const auto& [signal, words] :
         {std::pair(SIGKILL, "signal 9"), std::pair(SIGSTOP, "hung for 10 s")}) {
      QVERIFY(family.signal_one("runnel-trainer", signal));
      QString failure;
      try {
        trainer.train(examples, plan);
      } catch (const TrainerFailure& error) {
        failure = error.what();
      }
      VERIFY_CONTAINS(failure, words);
      QCOMPARE(trainer.train(examples, plan), first);
    }
    QVERIFY(
        trainer.train(examples, {.steps = 5, .level_weight = 1, .rate = 1e-3, .is_late = [] { return true; }})
            .empty());
    QCOMPARE(trainer.train(examples, plan), first);
  }

  void tuning_outlives_a_trainer_that_is_short_of_memory() {
    const Outcome tuned = runnel_under("ulimit -v 1048576;", tune_ + QStringList{"--trials", "40"});
    QVERIFY2(tuned.status == 0, qPrintable(tuned.errors));
    QCOMPARE(read_session(path_in(*scratch_, "session")).trials().size(), 40);
  }
};

QTEST_GUILESS_MAIN(ResourcesTest)
#include "resources_test.moc"
