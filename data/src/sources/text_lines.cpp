// The data set of the lines of text files.
#include "base/fail.h"
#include "pipeline/records.h"
#include "text/line_reader.h"

namespace tare::data {
namespace {

class LineRecords final : public RecordReader {
 public:
  LineRecords(const std::string& path, const TextOptions& options) : lines_(path, options) {}

  std::optional<Sample> next() override {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) return {};
    return Sample{from_text(*line)};
  }
  std::int64_t place() const override { return lines_.line(); }

 private:
  LineReader lines_;
};

}  // namespace

Dataset text_lines(const Files& files, const TextOptions& options) {
  return record_source(files, {text("text lines, encoding '{}', skip_blank {}, max_line {}", options.encoding,
                                    options.skip_blank, options.max_line.count()),
                               "line", [options](const std::string& path) {
                                 return std::make_unique<LineRecords>(path, options);
                               }});
}

}  // namespace tare::data
