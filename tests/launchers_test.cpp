#include <netinet/in.h>
#include <pwd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <QSysInfo>
#include <QUuid>
#include <csignal>
#include <list>

#include "engine/io/npy.h"
#include "engine/support/process.h"
#include "sessions/log/log.h"
#include "sessions/tuning/settings.h"
#include "tests/support/programs.h"
#include "tests/support/workloads.h"

using namespace runnel;
using namespace runnel::testing;

namespace {

QString free_port() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ensure(bind(probe.get(), generic, size) == 0 && getsockname(probe.get(), generic, &size) == 0,
         "no free port");
  return QString::number(ntohs(address.sin_port));
}

QString in_quotes(const QString& word) { return for_shell(word.toStdString()).c_str(); }

}  // namespace

/// Real launchers. Each server is started here, for this user alone, with its files in a scratch folder.
class LaunchersTest : public QObject {
  Q_OBJECT

  static constexpr const char* kDense = "dense:m=37,n=48,k=67";
  std::unique_ptr<QTemporaryDir> scratch_;
  std::list<ChildProcess> servers_;
  const QString worker_ = in_quotes(program("runnel-worker"));

  QString path(const QString& name) const { return scratch_->filePath(name); }
  SessionState session() const { return read_session(path("session").toStdString()); }

  QStringList tune(const QString& workload, int trials, const QStringList& workers) const {
    QStringList words{"tune",         workload,  "--session", path("session"),
                      "--target",     "cpu",     "--trials",  QString::number(trials),
                      "--cost-model", "analytic"};
    for (const QString& command : workers) words << "--worker" << command;
    return words;
  }

  void expect_all_measured(const Outcome& outcome, int trials) const {
    QVERIFY2(outcome.status == 0, qPrintable(outcome.errors));
    const SessionState state = session();
    QCOMPARE(state.trials().size(), trials);
    for (const Trial& trial : state.trials())
      QVERIFY2(trial.result.latency_ms(), trial.result.message.c_str());
  }

  /// Gives the start of a command that logs in with the key of that name.
  std::function<QString(const char* key)> start_sshd() {
    for (const char* key : {"host", "user", "stranger"}) {
      run_tool({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path(key).toStdString()});
    }
    const QString port = free_port();
    write_file(
        path("sshd_config").toStdString(),
        QString(
            "ListenAddress 127.0.0.1:%1\nHostKey %2\nAuthorizedKeysFile %3\nPidFile none\nStrictModes no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n")
            .arg(port, path("host"), path("user.pub"))
            .toStdString());
    write_file(path("known_hosts").toStdString(),
               "[127.0.0.1]:" + port.toStdString() + " " + read_file(path("host.pub").toStdString()));
    // As root, sshd wants the empty folder that its service would have made.
    if (geteuid() == 0) QDir().mkpath("/run/sshd");
    const ChildProcess& server = servers_.emplace_back(
        std::vector<std::string>{"/usr/sbin/sshd", "-D", "-e", "-f", path("sshd_config").toStdString()});
    const bool listens =
        QTest::qWaitFor([&] { return server.errors().find("listening") != std::string::npos; }, 30000);
    ensure(listens, server.errors());
    return [this, port](const char* key) {
      return QString(
                 "ssh -F none -p %1 -i %2 -o IdentitiesOnly=yes -o IdentityAgent=none -o "
                 "UserKnownHostsFile=%3 127.0.0.1 ")
          .arg(port, path(key), path("known_hosts"));
    };
  }

  /// Gives the start of a command that uses this cluster.
  QString start_slurm() {
    const QString node = QSysInfo::machineHostName().section('.', 0, 0);
    const QString user = getpwuid(geteuid())->pw_name;
    const std::string settings = path("slurm.conf").toStdString();
    write_file(path("munge.key").toStdString(), QUuid::createUuid().toString().toStdString());
    QFile::setPermissions(path("munge.key"), QFile::ReadOwner);
    const std::string folder = scratch_->path().toStdString();
    servers_.emplace_back(std::vector<std::string>{
        "/usr/sbin/munged", "--foreground", "--force", "--key-file=" + folder + "/munge.key",
        "--socket=" + folder + "/munge", "--pid-file=" + folder + "/munge.pid",
        "--seed-file=" + folder + "/munge.seed"});
    write_file(settings,
               QString("ClusterName=test\nSlurmctldHost=%1(127.0.0.1)\nSlurmctldPort=%2\nSlurmdPort=%3\n"
                       "SlurmUser=%4\nSlurmdUser=%4\nAuthInfo=socket=%5/munge\nStateSaveLocation=%5\n"
                       "SlurmdSpoolDir=%5\nSlurmctldPidFile=%5/control.pid\nSlurmdPidFile=%5/node.pid\n"
                       "ProctrackType=proctrack/pgid\nMpiDefault=none\nReturnToService=2\n"
                       "NodeName=%1 NodeAddr=127.0.0.1\nPartitionName=all Nodes=%1 Default=YES\n")
                   .arg(node, free_port(), free_port(), user, scratch_->path())
                   .toStdString());
    ensure(QTest::qWaitFor([&] { return QFileInfo::exists(path("munge")); }, 30000),
           servers_.back().errors());
    for (const char* daemon : {"/usr/sbin/slurmctld", "/usr/sbin/slurmd"}) {
      servers_.emplace_back(std::vector<std::string>{daemon, "-D", "-f", settings});
    }
    return "SLURM_CONF=" + path("slurm.conf") + " ";
  }

 private slots:
  void init() { scratch_ = std::make_unique<QTemporaryDir>(); }
  void cleanup() {
    for (ChildProcess& server : servers_) server.end(0.5);
    servers_.clear();
  }

  void through_ssh() {
    if (!QFileInfo::exists("/usr/sbin/sshd")) QSKIP("openssh-server is not installed");
    const auto ssh = start_sshd();
    const Outcome refused = runnel_with(tune(kDense, 8, {ssh("stranger") + in_quotes(worker_)}));
    VERIFY_CONTAINS(refused.errors, "Permission denied (publickey)");
    QCOMPARE(refused.status, 2);
    expect_all_measured(runnel_with(tune(kDense, 8, {ssh("user") + in_quotes(worker_)})), 8);
  }

  void through_ssh_with_one_of_two_workers_killed() {
    if (!QFileInfo::exists("/usr/sbin/sshd")) QSKIP("openssh-server is not installed");
    const QString ssh = start_sshd()("user");
    QProcess process;
    process.start(program("runnel"), tune(kDense, 60,
                                          {ssh + in_quotes("echo $$ > " + path("id") + "; exec " + worker_),
                                           ssh + in_quotes(worker_)}));
    QTRY_VERIFY_WITH_TIMEOUT(is_session(path("session").toStdString()) && session().trials().size() >= 4,
                             kPatienceMs);
    QCOMPARE(kill(std::stoi(read_file(path("id").toStdString())), SIGKILL), 0);
    const Outcome outcome = finish(process);
    expect_all_measured(outcome, 60);
    VERIFY_CONTAINS(outcome.errors, "ended with status 255");
  }

  void through_srun() {
    if (!QFileInfo::exists("/usr/sbin/slurmctld") || geteuid() != 0) QSKIP("it needs slurm-wlm, and root");
    const QString cluster = start_slurm();
    expect_all_measured(runnel_with(tune(kDense, 20, {cluster + "srun --unbuffered --ntasks 1 " + worker_})),
                        20);
    QTRY_COMPARE_WITH_TIMEOUT(run_in({}, "sh", {"-c", cluster + "squeue --noheader"}).output, "", 30000);
  }

  // Under an emulator the timings mean nothing, but each trial's output is checked.
  void for_aarch64_under_qemu() {
    const QString worker = RUNNEL_AARCH64_WORKER;
    if (!is_installed("qemu-aarch64") || !QFileInfo::exists(worker))
      QSKIP("it needs qemu-user and ./dev worker aarch64");
    const QStringList emulator{"-L", "/usr/aarch64-linux-gnu"};
    const std::filesystem::path model = model_folder("resnet50_dynamo");
    const QString command = "qemu-aarch64 " + emulator.join(' ') + " " + in_quotes(worker);
    VERIFY_CONTAINS(runnel_with(tune(kDense, 1, {worker_, command})).errors, "only workers of one kind");
    expect_all_measured(runnel_with(tune((model / "model.onnx").c_str(), 40, {command})), 40);
    QCOMPARE(session().header().target.cpu.isa, "neon");

    const Outcome exported =
        runnel_with({"export", path("session"), "--format", "library", "--strict", "--output", path("net")});
    QVERIFY2(exported.status == 0, qPrintable(exported.errors));
    QCOMPARE(
        run_in(path("net"), "aarch64-linux-gnu-gcc", {"example.c", "libmodel.a", "-pthread", "-ldl"}).errors,
        "");
    QCOMPARE(run_in(path("net"), "qemu-aarch64",
                    emulator + QStringList{"a.out", "model.weights", (model / "input.npy").c_str()})
                 .errors,
             "");
    const HostTensor expected = read_tensor(model / "expected.npy");
    const HostTensor actual{expected.shape, expected.type, read_file(path("net/output_0.bin").toStdString())};
    QVERIFY(relative_error(actual.floats(), expected.doubles()) < 1e-4);
  }
};

QTEST_GUILESS_MAIN(LaunchersTest)
#include "launchers_test.moc"
