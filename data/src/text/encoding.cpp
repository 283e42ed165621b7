#include "text/encoding.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

using namespace std::string_view_literals;

struct EncodingSignature {
  std::string_view start, name;
};

// UTF-32LE must come before UTF-16LE, whose mark is a prefix of the UTF-32LE mark.
constexpr auto marks = std::to_array<EncodingSignature>({{"\xEF\xBB\xBF", "UTF-8"},
                                                         {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                         {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                         {"\xFF\xFE", "UTF-16LE"},
                                                         {"\xFE\xFF", "UTF-16BE"}});

constexpr auto other_formats =
    std::to_array<EncodingSignature>({{"PK\3\4", "a ZIP archive; unpack it first"},
                                      {"\x1F\x8B", "gzipped twice; unpack it first"},
                                      {"\xFD\x37zXZ", "an xz archive; unpack it first"},
                                      {"\x28\xB5\x2F\xFD", "a zstd archive; unpack it first"},
                                      {"BZh91AY&SY", "a bzip2 archive; unpack it first"},
                                      {"PAR1\x15", "a Parquet file; export it as CSV"},
                                      {"%PDF-", "a PDF document"},
                                      {"{\\rtf1", "an RTF document; save it as plain text"}});

bool is_workbook(std::string_view start) {
  const auto has = [&](std::string_view part) { return start.find(part) != std::string_view::npos; };
  if (start.starts_with("PK\3\4")) return has("xl/w") || has("xl/_rels") || has("opendocument.spreadsheet");
  if (start.starts_with("<?xml")) return has("office:spreadsheet");
  return start.starts_with("\xD0\xCF\x11\xE0");
}

/// Requires many control characters, so that one stray NUL fails only its own line rather than the file.
bool is_binary(std::string_view start) {
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  return start.find('\0') != std::string_view::npos &&
         std::ranges::count_if(start, is_control) > 1 + std::ssize(start) / 50;
}

/// Python and the web write "latin-1", which iconv knows only without the hyphen.
std::string plain_name(const std::string& name) {
  std::string plain = folded(name);
  std::erase(plain, '-');
  return plain.starts_with("latin") || plain.starts_with("utf") ? plain : name;
}

}  // namespace

std::string encoding_of(std::string_view start, const std::string& stated, const std::string& path) {
  if (is_workbook(start)) {
    fail<FileError>("{}: this is a spreadsheet workbook, not text; export the sheet as CSV", path);
  }
  for (const EncodingSignature& format : other_formats) {
    if (start.starts_with(format.start)) fail<FileError>("{}: this is not text, but {}", path, format.name);
  }
  for (const EncodingSignature& mark : marks) {
    if (start.starts_with(mark.start)) return std::string(mark.name);
  }
  if (!stated.empty()) return plain_name(stated) == "utf8" ? "UTF-8" : stated;
  if (is_binary(start)) {
    fail<FileError>(
        "{}: this is a binary file, not text; if it is UTF-16 or UTF-32 without a byte-order mark, say "
        "which with the option `encoding`",
        path);
  }
  return "UTF-8";
}

Decoder::Decoder(const std::string& encoding) {
  const std::string name = plain_name(encoding);
  converter_ = iconv_open("UTF-8", name.c_str());
  if (std::bit_cast<std::intptr_t>(converter_) == -1)
    fail<ValueError>("got '{}' as the encoding, expected one that `iconv --list` shows", encoding);
  unit_bytes_ = name.starts_with("utf16") ? 2 : name.starts_with("utf32") ? 4 : 1;
}

Decoder::~Decoder() { iconv_close(converter_); }

void Decoder::decode(std::string_view bytes, bool is_last, std::string& text) {
  pending_ += bytes;
  char* from = pending_.data();
  std::size_t unread = pending_.size();
  std::array<char, 4096> piece;
  while (unread > 0) {
    char* to = piece.data();
    std::size_t room = piece.size();
    const int error = iconv(converter_, &from, &unread, &to, &room) == SIZE_MAX ? errno : 0;
    text.append(piece.data(), to);
    if (error == EINVAL && !is_last) break;
    if (error == 0 || error == E2BIG) continue;
    text += '\xFF';
    const std::size_t skipped = std::min(unit_bytes_, unread);
    from += skipped;
    unread -= skipped;
  }
  pending_.erase(0, pending_.size() - unread);
  if (!is_last) return;
  // Some encodings hold a letter back, in case an accent follows.
  char* to = piece.data();
  std::size_t room = piece.size();
  iconv(converter_, nullptr, nullptr, &to, &room);
  text.append(piece.data(), to);
}

}  // namespace tare::data
