#include "ui/views/manual_window.h"

#include <QRegularExpression>
#include <QScrollBar>
#include <QTextBlock>
#include <QVBoxLayout>

#include "ui/widgets/layouts.h"

#include <QEvent>

namespace runnel::ui {
namespace {

class ManualBrowser : public QTextBrowser {
 public:
  QVariant loadResource(int type, const QUrl& name) override {
    constexpr int kPictureWidth = 860;
    QVariant content = QTextBrowser::loadResource(type, name);
    if (type != QTextDocument::ImageResource) return content;
    return QImage::fromData(content.toByteArray()).scaledToWidth(kPictureWidth, Qt::SmoothTransformation);
  }

 protected:
  // Links get their colour when a page is read.
  void changeEvent(QEvent* event) override {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) reload();
  }
  // Qt gives the headings of Markdown no anchors.
  void doSetSource(const QUrl& name, QTextDocument::ResourceType type) override {
    static const QRegularExpression punctuation(R"([^\w -])");
    QTextBrowser::doSetSource(name, type);
    for (QTextBlock block = document()->begin(); block.isValid() && name.hasFragment();
         block = block.next()) {
      if (block.blockFormat().headingLevel() == 0 ||
          block.text().toLower().remove(punctuation).replace(' ', '-') != name.fragment())
        continue;
      verticalScrollBar()->setValue(verticalScrollBar()->value() + cursorRect(QTextCursor(block)).top());
      return;
    }
  }
};

}  // namespace

ManualWindow::ManualWindow(QWidget* parent) : QDialog(parent), browser_(named<ManualBrowser>("manual_text")) {
  setWindowTitle(tr("Manual"));
  resize(940, 680);
  browser_->setOpenExternalLinks(true);
  browser_->document()->setDocumentMargin(16);
  QPushButton* back =
      button("back", tr("&Back"), tr("Goes to the page before."), [this] { browser_->backward(); });
  back->setEnabled(false);
  connect(browser_, &QTextBrowser::backwardAvailable, back, &QPushButton::setEnabled);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(row({back,
                         button("contents", tr("&Contents"), tr("Lists the manual's pages."),
                                [this] { show_page("README.md#manual"); }),
                         nullptr}));
  layout->addWidget(browser_);
}

void ManualWindow::show_page(const QString& page) {
  show();
  raise();
  browser_->setSource(QUrl("qrc:/manual/" + page));
}

}  // namespace runnel::ui
