#include <QApplication>
#include <QCommandLineParser>
#include <QIcon>
#include <clocale>
#include <csignal>

#include "ui/views/main_window.h"
#include "ui/widgets/icons.h"
#include "ui/widgets/theme.h"

int main(int argc, char** argv) {
  const QApplication app(argc, argv);
  // Qt has taken the user's locale over, and the C libraries that Runnel loads expect decimal points.
  std::setlocale(LC_NUMERIC, "C");
  std::signal(SIGXFSZ, SIG_IGN);
  QApplication::setDesktopFileName("runnel-gui");
  QApplication::setWindowIcon(QIcon::fromTheme("runnel", runnel::ui::icon_named("search_workspace")));
  QApplication::setOrganizationName("Runnel");
  QApplication::setApplicationName("runnel-gui");
  QApplication::setApplicationDisplayName("Runnel");
  QApplication::setApplicationVersion(RUNNEL_VERSION);

  QCommandLineParser parser;
  parser.setApplicationDescription("Tunes neural networks, and shows the search.");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addPositionalArgument("workload", "An ONNX file, an operator, or a session's folder.",
                               "[WORKLOAD | SESSION_DIR]");
  parser.process(app);
  if (parser.positionalArguments().size() > 1) parser.showHelp(2);

  runnel::ui::apply_theme(runnel::ui::saved_theme());
  runnel::ui::MainWindow window;
  window.show();
  if (!parser.positionalArguments().isEmpty()) window.open_argument(parser.positionalArguments().front());
  return QApplication::exec();
}
