#pragma once

#include <string>
#include <string_view>

namespace runnel {

/// Without a byte-order mark, and without white space at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// A name that was typed, trimmed and in small letters, whatever the locale.
std::string as_keyword(std::string_view text);

/// With `\xNN` for each control character but newline and tab, so that text from elsewhere cannot steer a
/// terminal.
std::string printable(std::string_view text);

/// Such as "48 KiB".
std::string bytes_text(double bytes);

}  // namespace runnel
