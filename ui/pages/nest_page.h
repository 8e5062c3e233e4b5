#pragma once

#include "ui/pages/page.h"

class QCheckBox;
class QComboBox;

namespace runnel::ui {

class CodeView;
class NestTree;
class TilePicture;

/// The selected trial's loops, what they touch, and the code that they become.
class NestPage : public Page {
 public:
  explicit NestPage(Workbench& bench);
  bool busy() const override { return Page::busy() || compiler_.busy(); }

 private:
  void refresh(Changes changes) override;
  void load_outline();
  void load_code();
  void show_selection();

  QCheckBox* symbolic_;
  QComboBox* language_;
  NestTree* tree_;
  TilePicture* tiles_;
  CodeView* code_;
  Jobs compiler_;
};

}  // namespace runnel::ui
