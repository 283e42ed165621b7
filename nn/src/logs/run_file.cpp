#include "logs/run_file.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "files/files.h"
#include "logs/csv.h"
#include "text/printable.h"

namespace tare::nn {
namespace {

using OrderedJson = nlohmann::ordered_json;
constexpr int run_version = 1;
constexpr std::uint64_t largest_file = 16'000'000;

double score_from(const OrderedJson& number) { return number.is_null() ? NAN : number.get<double>(); }

RunRecord run_from(const OrderedJson& json) {
  RunRecord run{.status = json.at("status"),
                .error = json.at("error"),
                .epochs = json.at("epochs"),
                .steps = json.at("steps"),
                .seconds = json.at("seconds")};
  for (const auto& [name, value] : json.at("hyperparameters").get_ref<const OrderedJson::object_t&>()) {
    run.hyperparameters.emplace(name, value.is_string() ? Hyperparameter(value.get<std::string>())
                                                        : Hyperparameter(score_from(value)));
  }
  for (const auto& [name, score] : json.at("scores").get_ref<const OrderedJson::object_t&>()) {
    run.last.entries.emplace_back(name, score_from(score.at("last")));
    run.lowest.entries.emplace_back(name, score_from(score.at("lowest")));
    run.highest.entries.emplace_back(name, score_from(score.at("highest")));
  }
  return run;
}

}  // namespace

void write_run(const std::string& folder, const RunRecord& run) {
  OrderedJson json = {{"format_version", run_version},
                      {"status", run.status},
                      {"error", valid_utf8(run.error)},
                      {"epochs", run.epochs},
                      {"steps", run.steps},
                      {"seconds", run.seconds},
                      {"hyperparameters", OrderedJson::object()},
                      {"scores", OrderedJson::object()}};
  for (const auto& [name, given] : run.hyperparameters) {
    const auto* number = std::get_if<double>(&given.value);
    json["hyperparameters"][valid_utf8(name)] = number != nullptr && std::isfinite(*number)
                                                    ? OrderedJson(*number)
                                                    : OrderedJson(valid_utf8(to_string(given)));
  }
  for (const auto& [name, last] : run.last.entries)
    json["scores"][valid_utf8(name)] = {
        {"last", last}, {"lowest", run.lowest[name]}, {"highest", run.highest[name]}};
  replace_file(text("{}/{}", folder, run_file_name), json.dump(2) + '\n');
}

RunRecord read_run(const std::string& folder) {
  const std::string path = text("{}/{}", folder, run_file_name);
  if (SourceFile(path).size() > largest_file)
    fail<FileError>("{}: the file is too large to be the record of a run", path);
  try {
    const OrderedJson json = OrderedJson::parse(read_file(path));
    if (const std::int64_t version = json.at("format_version"); version > run_version) {
      fail<FileError>("{}: the file has format version {}, and this Tare reads up to {}; use a newer Tare",
                      path, version, run_version);
    }
    return run_from(json);
  } catch (const OrderedJson::exception& error) {
    fail<FileError>("{}: the file is damaged, or was not written by Tare: {}", path,
                    data::printable(error.what()));
  }
}

}  // namespace tare::nn
