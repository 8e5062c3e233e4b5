#include "ui/widgets/icons.h"

#include <QApplication>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>

namespace runnel::ui {
namespace {

/// A drawing lies on a grid of 16 by 16. A word is one stroke, and two hexadecimal digits are one of its
/// points.
const QMap<QString, QString>& drawings() {
  static const QMap<QString, QString> table{
      {"new", "3191d5de3e31 59b9 868c"},
      {"open", "1d136375d5d7 1d47f7cd1d"},
      {"reload", "e5a26234273b6eaedb e1e5a5"},
      {"start", "42d84e42"},
      {"pause", "525e 626e a2ae b2be"},
      {"stop", "33d3dd3d33"},
      {"descend", "1236699bed ede9 edae"},
      {"measure", "64a4d7dbae6e3b3764 8986 61a1"},
      {"undo", "411447 14a4d6e9dcae5e"},
      {"redo", "c1f4c7 f46436293c6ebe"},
      {"reset", "81a6f6badf8c3f5a166681"},
      {"copy", "55e5ee5e55 2b22b2"},
      {"paste", "52222eeee2b2 51b1b45451 58b8 5bbb"},
      {"pin", "51b1 61663adaa6a1 8a8f"},
      {"lock", "37d7de3e37 57546292a2b4b7 8a8c"},
      {"sweep", "18f8 35183b d5f8db 6769 a7a9"},
      {"tune_now", "9139897fd78791"},
      {"leave_out", "62a2e6eaae6e2a2662 44cc"},
      {"extend", "18b8 85b88b e2ee"},
      {"manual", "8462121c6c8e84a2f2fcac8e"},
      {"write", "2e3ab2e56d2e 94c7"},
      {"start_workspace", "1881f8 373ede d7de 6e6aaaae"},
      {"model_workspace", "121efe 5b57 9b93 dbd8"},
      {"search_workspace", "12374b7d9dcbf4 818a 688aa8"},
      {"workbench_workspace", "14f4 18f8 1cfc 5256 b6ba 7a7e"},
      {"compare_workspace", "12626e1e12 a2f2feaea2 68a8"},
  };
  return table;
}

class StrokeIcon : public QIconEngine {
 public:
  explicit StrokeIcon(QString strokes) : strokes_(std::move(strokes)) {}

  QIconEngine* clone() const override { return new StrokeIcon(strokes_); }

  void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State /*state*/) override {
    const QPalette palette = QApplication::palette();
    const QColor ink =
        mode == QIcon::Selected
            ? palette.highlightedText().color()
            : palette.color(mode == QIcon::Disabled ? QPalette::Disabled : QPalette::Active, QPalette::Text);
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->translate(rect.topLeft());
    painter->scale(rect.width() / 16.0, rect.height() / 16.0);
    painter->setPen(QPen(ink, 1.2, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
    for (const QString& stroke : strokes_.split(' ')) {
      QPolygonF line;
      for (const char point : QByteArray::fromHex(stroke.toLatin1()))
        line << QPointF(static_cast<uchar>(point) >> 4U, static_cast<uchar>(point) & 15U);
      painter->drawPolyline(line.translated(0.25, 0.25));
    }
    painter->restore();
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap picture(size);
    picture.fill(Qt::transparent);
    QPainter painter(&picture);
    paint(&painter, picture.rect(), mode, state);
    return picture;
  }

 private:
  QString strokes_;
};

}  // namespace

QIcon icon_named(const QString& name) {
  return drawings().contains(name) ? QIcon(new StrokeIcon(drawings()[name])) : QIcon();
}

}  // namespace runnel::ui
