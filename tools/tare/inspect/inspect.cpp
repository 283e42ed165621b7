#include "tare/inspect/inspect.h"

#include <tare/data/audio.h>
#include <tare/data/image.h>

#include <iostream>

#include "base/fail.h"
#include "files/input_file.h"
#include "formats/npy/header.h"
#include "formats/tfrecord/frames.h"
#include "media/signature.h"
#include "text/line_reader.h"

namespace tare::tool {
namespace {

using data::has_at;
using data::Media;
using Start = std::vector<std::byte>;
using namespace std::string_view_literals;

Start stored_start(const std::string& path) {
  const SourceFile file(path);
  Start start(std::min(data::signature_bytes, file.size()));
  file.read(0, start);
  return start;
}

bool is_tfrecord(const std::string& path) {
  Start header(data::frame_header_bytes);
  try {
    return data::FrameStream(path).read(header) == header.size() && data::is_frame_header(header);
  } catch (const ValueError&) {
    return false;  // The first bytes only looked like a compressed stream.
  }
}

bool is_idx(const std::string& path) {
  Start magic(3);
  data::InputFile(path).read(magic);
  const std::uint64_t code = data::number_at(magic, 0, magic.size());
  return code >= 0x08 && code <= 0x0E;
}

void require_text(const std::string& path, const Start& start, const std::string& encoding) {
  try {
    const data::LineReader lines(path, {.encoding = encoding});
  } catch (const FileError& error) {
    fail<FileError>("{}: no reader supports this file, which is {}\n  as text: {}", path,
                    data::describe_content(start), error.what());
  }
}

Report inspect_image(const std::string& path, const std::string& format) {
  const Tensor pixels = data::read_image(path, {.channels = data::as_stored, .full_depth = true});
  return {format, 1, {FieldReport::of("pixels", pixels)}};
}

Report inspect_audio(const std::string& path, const std::string& format) {
  const data::Audio audio = data::read_audio(path);
  return {format, 1, {FieldReport::of("samples", audio.samples)}, text("{} Hz", audio.rate)};
}

Report report_on(const std::string& path, const data::CsvOptions& options) {
  // Checked first: a TFRecord file starts with a length, which can look like any signature.
  if (is_tfrecord(path)) return inspect_tfrecord(path);
  const Start start = stored_start(path);
  if (has_at(start, 4, "\0\0\0\0{"sv)) return inspect_safetensors(path);
  if (path.ends_with(".safetensors.index.json")) return inspect_safetensors(path);
  if (has_at(start, 0, data::npy_magic)) return inspect_npy(path);
  if (has_at(start, 0, "PK\3\4") || has_at(start, 0, "PK\5\6")) return inspect_npz(path);
  switch (data::media_of(start)) {
    case Media::png: return inspect_image(path, "png");
    case Media::jpeg: return inspect_image(path, "jpeg");
    case Media::webp: return inspect_image(path, "webp");
    case Media::gif: return inspect_image(path, "gif");
    case Media::bmp: return inspect_image(path, "bmp");
    case Media::wav: return inspect_audio(path, "wav");
    case Media::aiff: return inspect_audio(path, "aiff");
    case Media::flac: return inspect_audio(path, "flac");
    case Media::ogg: return inspect_audio(path, "ogg");
    case Media::mp3: return inspect_audio(path, "mp3");
    case Media::other: break;
  }
  if (is_idx(path)) return inspect_idx(path);
  require_text(path, start, options.encoding);
  return inspect_text(path, options);
}

}  // namespace

bool inspect(const std::string& path, const data::CsvOptions& options, bool json) {
  const Report report = report_on(path, options);
  json ? print_json(report) : print_table(report);
  for (const std::string& doubt : report.doubts) std::cerr << "tare: " << doubt << '\n';
  for (const std::string& problem : report.problems) std::cerr << "tare: " << problem << '\n';
  return report.problems.empty();
}

}  // namespace tare::tool
