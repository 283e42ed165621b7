// Turns a file format's RecordReader into a stream.
#include "pipeline/records.h"

#include "pipeline/workers.h"

namespace tare::data {

Dataset record_source(const Files& files, RecordFormat format) {
  Stage stage{format.description};
  stage.categories = format.categories;
  stage.sign = [files](Provenance& provenance) {
    std::ranges::copy(files.paths(), std::back_inserter(provenance.files));
  };
  stage.stream = [files, format = std::move(format)](const Context&, std::int64_t first) {
    return without_first(first,
                         [=, opened = std::size_t{0}, path = std::shared_ptr<const std::string>(),
                          reader = std::shared_ptr<RecordReader>()]() mutable -> std::optional<Element> {
                           for (;; reader = nullptr) {
                             stop_if_cancelled();
                             if (reader == nullptr) {
                               if (opened == files.paths().size()) return std::nullopt;
                               path = std::make_shared<const std::string>(files.paths()[opened++]);
                               reader = format.open(*path);
                             }
                             if (std::optional<Sample> sample = reader->next())
                               return Element{std::move(*sample), {path, format.unit, reader->place()}};
                           }
                         });
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
