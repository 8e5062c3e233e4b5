#pragma once

#include <QString>
#include <functional>

class QDialog;
class QWidget;

/// These return at once, so a session keeps updating behind them.
namespace runnel::ui {

using PathHandler = std::function<void(const QString&)>;

struct MessageParts {
  QString summary;  ///< What comes before a blank line, as far as it fits a small screen.
  QString details;  ///< For a box in which they can be scrolled and copied.
};
MessageParts parts_of_message(const QString& message);

void ask_for_folder(QWidget* parent, const QString& title, const PathHandler& chosen);
void ask_to_open(QWidget* parent, const QString& title, const QString& filter, const PathHandler& chosen);
/// The suffix of `suggestion` is added to a name that has none.
void ask_to_save(QWidget* parent, const QString& title, const QString& suggestion, const PathHandler& chosen);
/// Enter and Escape both decline.
void ask_to_confirm(QWidget* parent, const QString& title, const QString& question, const QString& yes,
                    const std::function<void()>& confirmed);
QDialog* show_error(QWidget* parent, const QString& title, const QString& message);
void show_news(QWidget* parent, const QString& title, const QString& message);

}  // namespace runnel::ui
